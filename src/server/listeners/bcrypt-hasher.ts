import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import type { Hasher } from "../../api/auth/authenticator.js";

/** A thread costs memory, and most members seldom see a login. */
const IDLE_MAX_MS = 30_000;

// Not a file of its own, so that it runs the same from the sources and from the build.
const WORKER = `
  const { parentPort, workerData } = require("node:worker_threads");
  const bcrypt = require(workerData);
  parentPort.on("message", ({ password, cost, hash }) =>
    parentPort.postMessage(hash === undefined ? bcrypt.hashSync(password, cost) : bcrypt.compareSync(password, hash)),
  );`;

/** bcrypt, as in etcd. It has its own thread, because in Node's pool it would hold up the log's writes. */
export class BcryptHasher implements Hasher {
  readonly #cost: number;
  /** The thread answers in order. */
  readonly #pending: { resolve(answer: unknown): void; reject(error: unknown): void }[] = [];
  #worker: Worker | undefined;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(cost: number) {
    this.#cost = cost;
  }

  async hash(password: string): Promise<string> {
    return String(await this.#ask({ password, cost: this.#cost }));
  }

  async matches(password: string, hash: string): Promise<boolean> {
    return (await this.#ask({ password, hash })) === true;
  }

  #ask(question: object): Promise<unknown> {
    clearTimeout(this.#idleTimer);
    this.#worker ??= this.#start();
    this.#worker.postMessage(question);
    return new Promise((resolve, reject) => this.#pending.push({ resolve, reject }));
  }

  #start(): Worker {
    const workerData = createRequire(import.meta.url).resolve("bcryptjs");
    const worker = new Worker(WORKER, { eval: true, workerData, execArgv: [] });
    const forget = (): void => {
      this.#worker = undefined;
      void worker.terminate();
    };
    worker.on("message", (answer) => {
      this.#pending.shift()?.resolve(answer);
      if (this.#pending.length === 0) this.#idleTimer = setTimeout(forget, IDLE_MAX_MS).unref();
    });
    worker.on("error", (error) => {
      forget();
      for (const { reject } of this.#pending.splice(0)) reject(error);
    });
    worker.unref();
    return worker;
  }
}
