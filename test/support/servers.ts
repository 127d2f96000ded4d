// Real servers in processes of their own. Tenure and etcd take the same flags, so one class runs both.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { reservePort } from "./ports.js";
import { makeDirectory } from "./scratch.js";

export const TENURE = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

const PROGRAMS = { tenure: [process.execPath, TENURE, "serve"], etcd: ["etcd"] };
const START_LIMIT_MS = 30_000;

const alive = new Set();
process.on("exit", () => {
  for (const child of alive) child.kill("SIGKILL");
});

export class ServerProcess {
  /** All that it has printed, over every start. */
  output = "";

  constructor(program, { name, url, peerUrl }, flags) {
    this.name = name;
    this.url = url;
    this.peerUrl = peerUrl;
    this.directory = makeDirectory();
    this.command = [
      ...PROGRAMS[program],
      ...["--name", name, "--data-dir", this.directory.path],
      ...["--listen-client-urls", url, "--advertise-client-urls", url],
      ...["--listen-peer-urls", peerUrl, "--initial-advertise-peer-urls", peerUrl],
      ...flags,
    ];
  }

  spawn() {
    const child = spawn(this.command[0], this.command.slice(1), { stdio: ["ignore", "pipe", "pipe"] });
    this.child = child;
    alive.add(child);
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (this.output += text));
    this.exited = once(child, "close")
      .catch((error) => [`${error.message}; is it installed?`])
      .finally(() => alive.delete(child));
  }

  /** Starts it, or starts it again on the same data, and waits until it serves. */
  async start() {
    this.spawn();
    await this.healthy();
  }

  async healthy() {
    for (const endMs = Date.now() + START_LIMIT_MS; Date.now() < endMs; ) {
      if (!alive.has(this.child))
        throw new Error(`${this.name} exited (${await this.exited}):\n${this.output}`);
      const response = await fetch(`${this.url}/health`, { signal: AbortSignal.timeout(2000) }).catch(
        () => {},
      );
      await response?.arrayBuffer();
      if (response?.ok) return;
      await new Promise((resolve) => setTimeout(resolve, 25));
    }
    throw new Error(`${this.name} was not healthy within ${START_LIMIT_MS} ms:\n${this.output}`);
  }

  freeze() {
    this.child.kill("SIGSTOP");
  }

  thaw() {
    this.child.kill("SIGCONT");
  }

  /** Resolves to `[exit code, signal]`. */
  async kill(signal = "SIGKILL") {
    this.child.kill(signal);
    return this.exited;
  }

  async remove() {
    await this.kill();
    this.directory.remove();
  }
}

/** Starts `size` members of "tenure" or "etcd". The caller must `remove()` the result. */
export async function startCluster(program, size, flags = []) {
  const addresses = [];
  for (const name of "abcde".slice(0, size)) {
    const [url, peerUrl] = [await reservePort(), await reservePort()].map(
      (port) => `http://127.0.0.1:${port}`,
    );
    addresses.push({ name, url, peerUrl });
  }
  const initial = addresses.map(({ name, peerUrl }) => `${name}=${peerUrl}`).join(",");
  const members = addresses.map(
    (each) => new ServerProcess(program, each, ["--initial-cluster", initial, ...flags]),
  );
  const remove = () => Promise.all(members.map((member) => member.remove()));
  try {
    await Promise.all(members.map((member) => member.start()));
  } catch (error) {
    await remove();
    throw error;
  }
  return { members, endpoints: members.map(({ url }) => url).join(","), remove };
}

/** Starts one member of "tenure" or "etcd". The caller must `remove()` the result. */
export async function startServer(program, flags = []) {
  return (await startCluster(program, 1, flags)).members[0];
}
