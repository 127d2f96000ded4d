import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";
import { Etcd3 } from "etcd3";
import { afterAll, beforeAll, test } from "vitest";
import { makeDirectory } from "../../harness/directory.js";
import { startServer } from "../../harness/servers.js";
import { until } from "../../harness/until.js";
import { systemClock } from "../../src/base/clock.js";
import { Agent } from "../../src/curator/index.js";
import { Log } from "../../src/curator/log.js";
import { Prover, publicKeyOf } from "../../src/curator/proof.js";
import { startCuratorOn } from "../../src/curator/registry/curator.js";
import { startCopy } from "../../src/curator/service/service.js";
import { LONG, Scene } from "../engine-suite/scene.js";

export const STATUS = { address: "10.0.0.1", version: "1" };

/** A clock on which no limit runs out, however slow the machine is. Short pauses still end. */
const PATIENT = {
  ...systemClock,
  monotonicMs: () => 0,
  after: (delayMs, callback) => (delayMs <= 1000 ? systemClock.after(delayMs, callback) : { cancel() {} }),
};
/** Only catches a hang. Some scenarios start twenty processes. */
const SCENARIO_LIMIT = { timeout: 180_000 };

/** Opens a request on a connection of its own. `answer` resolves when the response begins. */
export function open(url, { method = "GET", headers = {} } = {}) {
  const request = http.request(url, { method, headers, agent: false });
  request.on("error", () => {});
  const answer = once(request, "response").then(([response]) => response.on("error", () => {}));
  answer.catch(() => {});
  return { request, answer };
}

export async function read(response) {
  const body = await text(response);
  const json = response.headers["content-type"] === "application/json" ? JSON.parse(body) : undefined;
  return { status: response.statusCode, headers: response.headers, body, json, kind: json?.error?.kind };
}

export async function send(url, { body, ...options } = {}) {
  const { request, answer } = open(url, options);
  request.end(typeof body === "object" ? JSON.stringify(body) : body);
  return read(await answer);
}

/** Fills an array with a stream's lines. Its `ended` turns true when the stream does. */
export async function follow(url) {
  const { request, answer } = open(url);
  request.end();
  const lines = Object.defineProperty([], "ended", { value: false, writable: true });
  let rest = "";
  (await answer)
    .on("data", (chunk) => {
      const parts = (rest + chunk).split("\n");
      rest = parts.pop();
      lines.push(...parts.map((line) => JSON.parse(line)));
    })
    .on("close", () => (lines.ended = true));
  return lines;
}

/** A node whose every request the test makes. */
export class ManualNode {
  identity = generateKeyPairSync("x25519").privateKey;

  constructor(name) {
    this.name = name;
  }

  /** A proved request, not yet sent. */
  proved(action, fields = { status: STATUS }, name = this.name) {
    const message = { method: "POST", path: `/v1/nodes/${name}/${action}`, body: JSON.stringify(fields) };
    return { ...message, headers: this.prover ? { authorization: this.prover.prove(message) } : {} };
  }

  /** Answers a challenge, and keeps the request as `last`. */
  async call(copy, ...what) {
    for (let tries = 1; ; tries++) {
      this.last = this.proved(...what);
      const answer = await send(copy.address + this.last.path, this.last);
      if (answer.kind !== "challenge" || tries === 2) return answer;
      this.prover = new Prover(this.identity, answer.headers["www-authenticate"].split(" ")[1]);
    }
  }

  register(copy, more = {}) {
    return this.call(copy, "register", { publicKey: publicKeyOf(this.identity), status: STATUS, ...more });
  }
}

/** One test's election, with its copies and agents. */
export class Stage extends Scene {
  lines = [];
  logger = Object.fromEntries(
    ["info", "warn", "error"].map((level) => [
      level,
      (fields, message) => this.lines.push({ level, ...fields, message }),
    ]),
  );
  #undo = [];

  atEnd(undo) {
    this.#undo.push(undo);
  }

  async service(id, handler, { clock = PATIENT, client, ...options } = {}) {
    const all = { name: this.name, id, listen: "http://127.0.0.1:0", ...LONG, handler, ...options };
    const copy = await startCopy(client ?? (await this.connect()), all, {
      clock,
      log: new Log(clock, this.logger),
    });
    return this.#queued(copy);
  }

  async curator(id, { clock = PATIENT, client, ...options } = {}) {
    const all = {
      name: this.name,
      id,
      listen: "http://127.0.0.1:0",
      ...LONG,
      logger: this.logger,
      ...options,
    };
    const copy = await this.#queued(await startCuratorOn(clock, client ?? (await this.connect()), all));
    const headers = options.operatorToken ? { authorization: `Bearer ${options.operatorToken}` } : {};
    copy.ask = (method, path, body) => send(`${copy.address}/v1/${path}`, { method, body, headers });
    copy.node = async (name) => (await copy.ask("GET", `nodes/${name}`)).json;
    return copy;
  }

  agent(name, copies, options = {}) {
    const directory = makeDirectory();
    const dataDir = options.dataDir ?? directory.path;
    const curator = copies.map(({ address }) => address);
    const agent = new Agent({ name, dataDir, curator, logger: this.logger, ...options });
    const stop = new AbortController();
    const ended = agent.run({ signal: stop.signal }).catch((error) => error);
    const halt = () => {
      stop.abort();
      return ended;
    };
    this.atEnd(() => halt().then(directory.remove));
    return Object.assign(agent, { dataDir, ended, stop: halt });
  }

  /** A client that is no copy's. */
  outsider() {
    this.client ??= this.connect();
    return this.client;
  }

  /** Deletes the leader's key, and waits until all these copies name a later tenure. */
  async depose(...copies) {
    const client = await this.outsider();
    const { token } = await client.election(this.name).leader();
    const [key] = await this.queue(client);
    await client.kv.delete(key);
    await until(() => copies.every(({ leader }) => leader?.token > token));
    return { key, token };
  }

  async leases() {
    const operator = new Etcd3({ hosts: this.server.url });
    return (await operator.leaseClient.leaseLeases().finally(() => operator.close())).leases.length;
  }

  async end() {
    await Promise.all(this.#undo.map((undo) => undo()));
    await super.end();
  }

  /** So that copies lead in the order in which they were started. */
  async #queued(copy) {
    this.atEnd(() => copy.close());
    const client = await this.outsider();
    const queued = async () =>
      (await client.kv.list(`${this.name}/`)).entries.some(({ value }) => value.includes(copy.address));
    await (client.capabilities.fairQueue ? until(queued) : this.contending(client, 1));
    return copy;
  }
}

/** Starts one server of "tenure" or "etcd" for the calling file, and gives each part a maker of scenarios. */
export function playOn(program, parts, driver = { start: (flags) => startServer(program, flags) }) {
  let server: Awaited<ReturnType<typeof startServer>>;
  let stages = 0;
  beforeAll(async () => {
    server = await driver.start();
  });
  afterAll(() => server?.remove());
  const maker = (kind) => (title, play) =>
    kind(`${program}: ${title}`, SCENARIO_LIMIT, async (context) => {
      const stage = new Stage(driver, server, `stage-${++stages}`);
      context.onTestFinished(() => stage.end());
      await play(stage, context);
    });
  for (const part of parts) part(Object.assign(maker(test.concurrent), { alone: maker(test) }));
}
