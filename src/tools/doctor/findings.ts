// The findings that are the same for every kind of cluster.
import { counted, listOf } from "./judge/words.js";
import type { Finding } from "./report.js";

export function foreignEndpoint(message: string): Finding {
  const next = "Take it out of every client's endpoints, or they will see two different stores.";
  return { code: "foreign-endpoint", severity: "problem", members: [], message, next };
}

export function noTolerance(voters: number): Finding {
  const message = `With ${counted(voters, "voter")}, the cluster can take no failure.`;
  const next = "Run three if it must survive one.";
  return { code: "no-tolerance", severity: "note", members: [], message, next };
}

export function electionsOmitted(count: number, next: string): Finding {
  const message = `${counted(count, "more election or lock is", "more elections and locks are")} not listed.`;
  return { code: "elections-omitted", severity: "note", members: [], message, next };
}

/** `who` is what this kind of cluster calls its members. */
export function* mixedVersions(
  who: string,
  members: readonly { readonly name: string; readonly version: string | undefined }[],
  next: string,
): Generator<Finding> {
  const versions = [...new Set(members.flatMap(({ version }) => version ?? []))];
  if (versions.length < 2) return;
  const on = (version: string): string =>
    listOf(members.filter((each) => each.version === version).map(({ name }) => name));
  const message = `The ${who} run different versions: ${versions.map((each) => `${each} on ${on(each)}`).join("; ")}.`;
  yield { code: "mixed-versions", severity: "problem", members: [], message, next };
}
