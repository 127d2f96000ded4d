// Real servers in processes of their own. Tenure and etcd take the same flags, so one class runs both.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { join } from "node:path";
import { Certificates } from "../src/net/tls/certificates.js";
import type { TlsOptions } from "../src/protocol/access.js";
import { callAdmin } from "../src/protocol/admin-call.js";
import { makeDirectory } from "./directory.js";
import { etcd35 } from "./installed.js";
import { reservePort } from "./ports.js";

// Found through the package, because the benchmark and the demo run a copy of this file in build/.
export const TENURE = join(createRequire(import.meta.url).resolve("tenure"), "../../cli/main.js");

const PROGRAMS = {
  tenure: [process.execPath, TENURE, "serve"],
  etcd: ["etcd"],
  "etcd-3.5": [etcd35("etcd")],
} as const;
const START_LIMIT_MS = 30_000;

export type Program = "tenure" | "etcd";
/** "etcd" is the one on the PATH, and "etcd-3.5" the one that .ci/install unpacks. */
export type Release = keyof typeof PROGRAMS;

export interface Address {
  readonly name: string;
  readonly url: string;
  readonly peerUrl: string;
  /** Where the other members reach it, if that is through a relay. */
  readonly advertisedPeerUrl?: string;
  /** What a client of an https:// URL needs. */
  readonly certificates?: Certificates | undefined;
}

export interface Cluster {
  readonly members: ServerProcess[];
  /** The client URLs, with commas between. */
  readonly endpoints: string;
  remove(): Promise<unknown>;
}

const alive = new Set<ChildProcess>();
process.on("exit", () => {
  for (const child of alive) child.kill("SIGKILL");
});

/** Has a child killed when this process exits. */
export function endOnExit(child: ChildProcess): void {
  alive.add(child);
}

export class ServerProcess {
  /** All that it has printed, over every start. */
  output = "";
  /** What the benchmark sends with each call, such as a token. */
  metadata: Readonly<Record<string, string>> = {};
  readonly program: Program;
  readonly name: string;
  readonly url: string;
  readonly peerUrl: string;
  readonly certificates: Certificates | undefined;
  readonly directory = makeDirectory();
  readonly command: [string, ...string[]];
  // These two are set by `spawn`, which comes before any other use.
  child!: ChildProcess;
  exited!: Promise<unknown[]>;

  constructor(release: Release, address: Address, flags: readonly string[]) {
    const { name, url, peerUrl, advertisedPeerUrl = peerUrl, certificates } = address;
    this.program = release === "tenure" ? "tenure" : "etcd";
    this.name = name;
    this.url = url;
    this.peerUrl = peerUrl;
    this.certificates = certificates;
    this.command = [
      ...PROGRAMS[release],
      ...["--name", name, "--data-dir", this.directory.path],
      ...["--listen-client-urls", url, "--advertise-client-urls", url],
      ...["--listen-peer-urls", peerUrl, "--initial-advertise-peer-urls", advertisedPeerUrl],
      ...flags,
    ];
  }

  spawn(): void {
    const child = spawn(this.command[0], this.command.slice(1), { stdio: ["ignore", "pipe", "pipe"] });
    this.child = child;
    endOnExit(child);
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (this.output += text));
    this.exited = once(child, "close")
      .catch((error) => [`${error.message}; is it installed?`])
      .finally(() => alive.delete(child));
  }

  /** Starts it, or starts it again on the same data, and waits until it serves. */
  async start(): Promise<void> {
    this.spawn();
    await this.healthy();
  }

  async healthy(limitMs = START_LIMIT_MS): Promise<void> {
    for (const endMs = Date.now() + limitMs; Date.now() < endMs; ) {
      if (!alive.has(this.child))
        throw new Error(`${this.name} exited (${await this.exited}):\n${this.output}`);
      const options = { text: true, timeoutMs: 2000, certificates: this.certificates };
      if (await callAdmin(this.url, "/health", options).catch(() => false)) return;
      await new Promise((resolve) => setTimeout(resolve, 25));
    }
    throw new Error(`${this.name} was not healthy within ${limitMs} ms:\n${this.output}`);
  }

  freeze(): void {
    this.child.kill("SIGSTOP");
  }

  thaw(): void {
    this.child.kill("SIGCONT");
  }

  /** Resolves to `[exit code, signal]`. */
  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<unknown[]> {
    this.child.kill(signal);
    return this.exited;
  }

  async remove(): Promise<void> {
    await this.kill();
    this.directory.remove();
  }
}

/** Two loopback ports for a member. */
export async function reserveAddress(name: string): Promise<Address> {
  const reserveUrl = async () => `http://127.0.0.1:${await reservePort()}`;
  return { name, url: await reserveUrl(), peerUrl: await reserveUrl() };
}

/** The same ports with https://, for a client that has these certificates. */
export async function secured({ name, url, peerUrl }: Address, tls: TlsOptions): Promise<Address> {
  const secure = (plain: string): string => plain.replace("http:", "https:");
  return { name, url: secure(url), peerUrl: secure(peerUrl), certificates: await Certificates.open(tls) };
}

/** Starts `size` members of a release. The caller must `remove()` the result. */
export async function startCluster(
  release: Release,
  size: number,
  flags: readonly string[] = [],
  tls?: TlsOptions,
): Promise<Cluster> {
  const plain = await Promise.all([..."abcde".slice(0, size)].map(reserveAddress));
  const addresses = tls ? await Promise.all(plain.map((each) => secured(each, tls))) : plain;
  const initial = addresses.map(({ name, peerUrl }) => `${name}=${peerUrl}`).join(",");
  const members = addresses.map(
    (each) => new ServerProcess(release, each, ["--initial-cluster", initial, ...flags]),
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

/** Starts one member of a release. The caller must `remove()` the result. */
export async function startServer(release: Release, flags: readonly string[] = []): Promise<ServerProcess> {
  return (await startCluster(release, 1, flags)).members[0] as ServerProcess;
}
