import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { startRelay } from "../../harness/relay.js";
import { until } from "../../harness/until.js";
import { connect } from "../../src/client/index.js";

/** For a lease that the test lets run out. */
export const SHORT = { ttl: 4000 };
/** Longer than a test may take, so that nothing passes by waiting for an expiry. */
export const LONG = { ttl: 300_000 };

const CONTENDER = fileURLToPath(new URL("contender.js", import.meta.url));

/** Resolves to the reason of a tenure's signal. */
export async function ended({ signal }) {
  if (!signal.aborted) await once(signal, "abort");
  return signal.reason;
}

/** Rejects with the reason if the tenure ends first, as it would then never be renewed. */
export const renewal = (tenure) =>
  new Promise((resolve, reject) => {
    tenure.onRenew(resolve);
    ended(tenure).then(reject);
  });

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

  async connectAsIs(urls = this.server.url, options = { timeout: 30_000 }) {
    const address = await this.#address(urls);
    const client = await connect(address.endpoints, { ...address.options, ...options });
    this.#undo.push(() => client.close());
    return client;
  }

  /** A client that fits each TTL to the engine. */
  async connect(urls, options) {
    const client = await this.connectAsIs(urls, options);
    const fitted = (method) => (name, given) =>
      client[method](name, given?.ttl ? { ...given, ttl: this.#fit(given.ttl) } : given);
    return { ...client, election: fitted("election"), lock: fitted("lock"), tryLock: fitted("tryLock") };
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

  /** Waits until so many contend, as far as that shows: with no queue, only the holder does. */
  contending(client, count) {
    return until(async () =>
      client.capabilities.fairQueue
        ? (await this.queue(client)).length === count
        : Boolean(await client.election(this.name).leader()) === count > 0,
    );
  }

  /** Deletes a contender's key, as an operator would. */
  remove(client, key) {
    return client.capabilities.kv ? client.kv.delete(key) : this.driver.remove(this.server, key);
  }

  overwrite(client, key) {
    return client.capabilities.kv ? client.kv.put(key, "taken") : this.driver.overwrite(this.server, key);
  }

  /** Shows that a tenure stands, by a fenced write if there are any. */
  async use(client, tenure) {
    if (client.capabilities.kv) await tenure.kv.put(`${this.name}-data`, "mine");
    expect(tenure.held).toBe(true);
  }

  /** Runs contender.js in a process of its own. */
  async spawn(role, url = this.server.url) {
    const ttls = { short: this.#fit(SHORT.ttl), long: this.#fit(LONG.ttl) };
    const plan = JSON.stringify({ role, name: this.name, ...ttls, ...(await this.#address(url)) });
    const child = spawn(process.execPath, [CONTENDER, plan], { stdio: ["pipe", "pipe", "inherit"] });
    const exited = once(child, "close");
    this.#undo.push(() => child.kill("SIGKILL") && exited);
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    return { child, exited, line: async () => (await lines.next()).value };
  }

  async end() {
    for (const undo of this.#undo.reverse()) await undo();
  }

  #address(urls) {
    return this.driver.address?.([urls].flat(), this.server) ?? { endpoints: urls };
  }

  #fit(ttlMs) {
    return this.driver.fitTtl?.(ttlMs) ?? ttlMs;
  }
}
