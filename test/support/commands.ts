import { execFile } from "node:child_process";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { TENURE } from "../../harness/servers.js";
import { until } from "../../harness/until.js";
import { connect } from "../../src/client/index.js";
import { prepared, statusOf } from "./members.js";

export const urlsOf = (members) => [members].flat().map(({ url }) => url);

/** Resolves whether or not the program fails. */
export function run(program, args, options = {}) {
  return new Promise((resolve) => {
    execFile(program, args, { timeout: 40_000, ...options }, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
  });
}

export function tenure(members, ...args) {
  return run(process.execPath, [TENURE, ...args, "--endpoints", urlsOf(members).join()]);
}

export function etcdctl({ url }, ...args) {
  const flags = ["--endpoints", url, "--dial-timeout=20s", "--command-timeout=20s"];
  return run("etcdctl", [...flags, ...args], { env: { ...process.env, ETCDCTL_API: "3" } });
}

/** The stdout of a command that must succeed. */
export async function ok(command) {
  const { code, stdout, stderr } = await command;
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

/** The stderr of a command that must fail, with no stack. */
export async function refused(command, expectedCode = 1) {
  const { code, stdout, stderr } = await command;
  expect(code, stdout + stderr).toBe(expectedCode);
  expect(stderr).not.toMatch(/^\s+at /m);
  return stderr;
}

/** Takes members, or their URLs. */
export async function clientOf(members, options = {}) {
  const client = await connect(
    [members]
      .flat()
      .map((each) => each.url ?? each)
      .join(),
    options,
  );
  onTestFinished(() => client.close());
  return client;
}

export async function joined(name, members, flags = []) {
  const member = await prepared(name, ["--join", urlsOf(members).join(), ...flags]);
  await start(member);
  return member;
}

/** Starts a member, and waits until the cluster has its present name, addresses and level. */
export async function start(member) {
  member.output = "";
  await member.start();
  await until(() => member.output.includes("Tenure is serving"));
}

/** Starts a member that is expected to give up. */
export function respawn(member) {
  member.output = "";
  member.spawn();
  return member;
}

export function wipe({ directory }) {
  for (const name of readdirSync(directory.path)) rmSync(join(directory.path, name), { recursive: true });
}

export async function rolesAt(member) {
  return Object.fromEntries((await statusOf(member)).members.map(({ name, role }) => [name, role]));
}

/** Waits until the leader of these members finds so many healthy, and all of them have told their URLs. */
export function settled(members, healthy = members.length) {
  return until(async () => {
    const status = (await Promise.all(members.map(statusOf))).find(({ survey }) => survey);
    const well = status?.members.filter(
      ({ id, clientUrls }) => status.survey.members[id]?.healthy && clientUrls.length > 0,
    );
    return well?.length === healthy;
  });
}

/** The log records of these members that have this message. */
export function logged(members, message) {
  const lines = [members].flat().flatMap(({ output }) => output.split("\n").slice(0, -1));
  return lines
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line))
    .filter(({ msg }) => msg.startsWith(message));
}
