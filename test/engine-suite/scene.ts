import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { vi } from "vitest";
import { connect } from "../../src/client/index.js";
import { startRelay } from "../support/relay.js";

/** For a lease that the test lets run out. */
export const SHORT = { ttl: 4000 };
/** Longer than a test may take, so that nothing passes by waiting for an expiry. */
export const LONG = { ttl: 300_000 };

const CONTENDER = fileURLToPath(new URL("contender.js", import.meta.url));

export const until = (condition) => vi.waitUntil(condition, { timeout: 50_000, interval: 10 });

/** Resolves to the reason of a tenure's signal. */
export async function ended({ signal }) {
  if (!signal.aborted) await once(signal, "abort");
  return signal.reason;
}

/** Fills an array in the background. Its `done` resolves to the error that ended it, if any. */
export function collect(iterable) {
  const items = [];
  const done = (async () => {
    for await (const item of iterable) items.push(item);
  })().catch((error) => error);
  return Object.defineProperty(items, "done", { value: done });
}

/** Runs an election, and records all that it is told. */
export function campaign(client, name, options = LONG) {
  const election = client.election(name, options);
  const record = { election, tenures: [], followed: [], errors: [] };
  record.run = election.run({
    leader: (tenure) => record.tenures.push(tenure),
    follower: (leader, signal) => record.followed.push({ ...leader, signal }),
    onError: (error) => record.errors.push(error),
  });
  record.tenure = (index = 0) => until(() => record.tenures[index]);
  return record;
}

/** Starts to wait for a lock, and resolves once it is in the queue. */
export async function queueUp(client, name, options = LONG) {
  const waiter = {};
  waiter.outcome = client.lock(name, { ...options, onWait: (holder) => (waiter.holder = holder) });
  waiter.outcome.then(
    (tenure) => (waiter.tenure = tenure),
    () => {},
  );
  await until(() => waiter.holder);
  return waiter;
}

/** One test's name, clients, relays and processes, all of which end with it. */
export class Scene {
  #undo = [];

  constructor(driver, server, name) {
    Object.assign(this, { driver, server, name });
  }

  /** Moves to a server that this test may stop or compact. */
  async ownServer(flags) {
    const server = await this.driver.start(flags);
    this.#undo.push(() => server.remove());
    this.server = server;
    return server;
  }

  async connect(endpoints = this.server.url, options = { timeout: 30_000 }) {
    const client = await connect(endpoints, options);
    this.#undo.push(() => client.close());
    return client;
  }

  async relay() {
    const relay = await startRelay(this.server.url);
    this.#undo.push(() => relay.close());
    return relay;
  }

  /** A client whose network can fail. */
  async remote(options) {
    const relay = await this.relay();
    return { relay, client: await this.connect(relay.url, options) };
  }

  /** The keys in this scene's queue, oldest first. */
  async queue(client) {
    const { entries } = await client.kv.list(`${this.name}/`);
    return entries.sort((a, b) => Number(a.createRevision - b.createRevision)).map(({ key }) => key);
  }

  /** Runs contender.js in a process of its own. */
  spawn(role, url = this.server.url) {
    const child = spawn(process.execPath, [CONTENDER, role, url, this.name], {
      stdio: ["pipe", "pipe", "inherit"],
    });
    const exited = once(child, "close");
    this.#undo.push(() => child.kill("SIGKILL") && exited);
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    return { child, exited, line: async () => (await lines.next()).value };
  }

  async end() {
    for (const undo of this.#undo.reverse()) await undo();
  }
}
