// Consul may probe the network as it starts, so it runs only where there is nothing but loopback.

import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { homedir, networkInterfaces } from "node:os";
import { join } from "node:path";
import { makeDirectory } from "../../harness/directory.js";
import { reservePort } from "../../harness/ports.js";
import { until } from "../../harness/until.js";
import { check } from "../measure.js";

const { TEST_TENURE_PROGRAMS, XDG_CACHE_HOME, PATH } = process.env;
/** Where .ci/install puts it. */
const PREFIX =
  TEST_TENURE_PROGRAMS || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "tenure-test-programs");
const ENV = { ...process.env, CHECKPOINT_DISABLE: "1", PATH: `${join(PREFIX, "bin")}:${PATH}` };

export interface Server {
  readonly url: string;
  readonly child: ChildProcess;
}

export interface Servers {
  readonly members: readonly Server[];
  remove(): Promise<unknown>;
}

export function isIsolated(): boolean {
  return process.env.TEST_TENURE_ISOLATED === "1" && Object.keys(networkInterfaces()).join() === "lo";
}

/** Runs this command again in namespaces of its own, which nothing outlives. Returns its exit code. */
export function rerunIsolated(): number {
  check(!process.env.TEST_TENURE_ISOLATED, "the network namespace has more than loopback");
  const asUser = process.getuid?.() === 0 ? [] : ["--map-current-user", "--keep-caps"];
  const script = 'PATH="$PATH:/usr/sbin" ip link set lo up && "$@"; exit $?';
  const flags = [...asUser, "--net", "--pid", "--mount-proc", "--kill-child", "bash", "-c", script, "bench"];
  const env = { ...process.env, TEST_TENURE_ISOLATED: "1" };
  const { status, error } = spawnSync("unshare", [...flags, ...process.argv], { stdio: "inherit", env });
  check(!error, "this benchmark needs Linux's `unshare`");
  return status ?? 1;
}

export function consulVersion(): string {
  check(isIsolated(), "Consul runs only in a network namespace");
  const { stdout, error } = spawnSync("consul", ["version"], { env: ENV, encoding: "utf8" });
  check(!error, "consul is not installed; run .ci/install");
  return stdout.split("\n")[0] ?? "";
}

export async function startConsul(size: number): Promise<Servers> {
  check(isIsolated(), "Consul runs only in a network namespace");
  const directory = makeDirectory();
  const ports: Record<"http" | "server" | "serf_lan", number>[] = [];
  while (ports.length < size)
    ports.push({ http: await reservePort(), server: await reservePort(), serf_lan: await reservePort() });
  const members = ports.map((own, at) => {
    const config = {
      ...{
        server: true,
        bootstrap_expect: size,
        node_name: `n${at}`,
        data_dir: join(directory.path, `${at}`),
      },
      ...{ bind_addr: "127.0.0.1", disable_update_check: true, ports: { ...own, dns: -1, serf_wan: -1 } },
      retry_join: size > 1 ? ports.map(({ serf_lan }) => `127.0.0.1:${serf_lan}`) : [],
      retry_interval: "200ms",
      // What its makers advise for production, and room for the clients, which all have one address.
      performance: { raft_multiplier: 1 },
      limits: { http_max_conns_per_client: 16_384 },
    };
    const file = join(directory.path, `${at}.json`);
    writeFileSync(file, JSON.stringify(config));
    const child = spawn("consul", ["agent", "-config-file", file], { env: ENV, stdio: "ignore" });
    return { url: `http://127.0.0.1:${own.http}`, child, exited: once(child, "exit") };
  });
  const remove = async (): Promise<void> => {
    for (const { child } of members) child.kill("SIGKILL");
    await Promise.all(members.map(({ exited }) => exited));
    directory.remove();
  };
  return { members, remove };
}

/** Waits until all vote and one leads, and gives that one. */
export function leaderAmong({ members }: Servers): Promise<Server> {
  const read = (url: string, path: string): Promise<string> =>
    fetch(`${url}/v1/${path}`)
      .then((response) => response.text())
      .catch(() => "");
  return until(
    async () => {
      for (const member of members) {
        if (!(await read(member.url, "agent/self")).includes('"leader":"true"')) continue;
        const voters = (await read(member.url, "operator/raft/configuration")).match(/"Voter":true/g);
        if (voters?.length === members.length) return member;
      }
      return undefined;
    },
    { what: "a leader of all" },
  );
}
