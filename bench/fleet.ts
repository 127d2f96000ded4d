// Curators in processes of their own, and agents in this one.
// An agent is the real one, but for its key file and its HTTP client.
import { type ChildProcess, spawn } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { TENURE } from "../harness/servers.js";
import { systemClock } from "../src/base/clock.js";
import { silentLogger } from "../src/base/logger.js";
import { HeartbeatLoop } from "../src/curator/agent/heartbeat-loop.js";
import { Log } from "../src/curator/log.js";
import { LeanRemote } from "./lean-remote.js";

export interface LogLine {
  readonly time: string;
  readonly kind?: string;
  readonly count?: number;
  readonly leader?: { readonly id: string };
}

export class CuratorProcess {
  readonly lines: LogLine[] = [];
  readonly #child: ChildProcess;
  readonly #closed: Promise<unknown>;

  constructor(
    readonly id: string,
    readonly url: string,
    flags: readonly string[],
  ) {
    const command = [TENURE, "curator", "--id", id, "--listen", url, "--auto-approve", ...flags];
    const child = spawn(process.execPath, command, { stdio: ["ignore", "ignore", "pipe"] });
    const kill = (): void => void child.kill("SIGKILL");
    process.on("exit", kill);
    this.#child = child;
    this.#closed = once(child, "close").finally(() => process.off("exit", kill));
    createInterface(child.stderr).on("line", (line) => {
      if (line.startsWith("{")) this.lines.push(JSON.parse(line));
      else console.error(line);
    });
  }

  /** When it first led, by the wall clock. */
  get wonAtMs(): number | undefined {
    const line = this.lines.find(({ leader }) => leader?.id === this.id);
    return line && Date.parse(line.time);
  }

  /** Reads its metrics. The result gives NaN for a series that is not there. */
  async scrape(): Promise<(series: string) => number> {
    const lines = (await (await fetch(`${this.url}/metrics`)).text()).split("\n");
    return (series) => Number(lines.find((line) => line.startsWith(`${series} `))?.slice(series.length));
  }

  async kill(): Promise<void> {
    this.#child.kill("SIGKILL");
    await this.#closed;
  }
}

export class Fleet {
  /** Why agents have given up. */
  readonly failures: unknown[] = [];
  readonly #loops: HeartbeatLoop[] = [];
  readonly #log = new Log(systemClock, silentLogger);

  constructor(private readonly urls: readonly string[]) {}

  get size(): number {
    return this.#loops.length;
  }

  get up(): number {
    return this.#loops.filter(({ state }) => state === "UP").length;
  }

  add(): void {
    const loop = new HeartbeatLoop({
      name: `node-${this.size}`,
      identity: generateKeyPairSync("x25519").privateKey,
      status: { address: `10.0.${this.size >> 8}.${this.size & 255}`, version: "1.0.0" },
      remote: new LeanRemote(this.urls),
      clock: systemClock,
      random: Math.random,
      log: this.#log,
    });
    this.#loops.push(loop);
    loop.run().catch((error) => this.failures.push(error));
  }

  stop(): void {
    for (const loop of this.#loops) loop.stop();
    this.#log.close();
  }
}
