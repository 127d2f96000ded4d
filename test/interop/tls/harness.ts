import { onTestFinished } from "vitest";
import { clientFlags, LOOPBACK, makePki, serverFlags } from "../../../harness/pki.js";
import { reserveAddress, ServerProcess, secured, startCluster } from "../../../harness/servers.js";
import { until } from "../../../harness/until.js";
import { openTarget } from "../../../src/client/engines/etcd/target.js";
import { STATUS_PATH } from "../../../src/protocol/admin.js";
import { tenure } from "../../support/commands.js";
import { scratchDirectory } from "../../support/scratch.js";

/** A CA, a member's files and the client root's. */
export async function setting() {
  const directory = scratchDirectory();
  const pki = await makePki(directory);
  const [own, root] = [await pki.issue("member", LOOPBACK), await pki.issue("root")];
  const command = (members, ...args) => tenure(members, ...args, ...clientFlags(root));
  return { directory, pki, own, root, command };
}

export const mutual = (files) => [...serverFlags(files), ...serverFlags(files, "peer-")];

export async function secureCluster(program, size, flags, tls) {
  const cluster = await startCluster(program, size, flags, tls);
  onTestFinished(cluster.remove);
  return cluster.members;
}

export const secureAddress = async (name, tls) => secured(await reserveAddress(name), tls);

export function spawned(address, flags) {
  const member = new ServerProcess("tenure", address, flags);
  onTestFinished(() => member.remove());
  member.spawn();
  return member;
}

export async function leaderAmong(members, tls) {
  const target = await openTarget([], { tls });
  const { leader } = await target.admin(members[0].url, STATUS_PATH, { timeoutMs: 30_000 });
  return members.find(({ name }) => name === leader);
}

/** Waits for a line of the log, whose quotes are escaped. */
export async function says(member, pattern) {
  await until(() => pattern.test(member.output.replaceAll('\\"', '"'))).catch(() => {
    throw new Error(`${member.name} never said ${pattern}:\n${member.output}`);
  });
}
