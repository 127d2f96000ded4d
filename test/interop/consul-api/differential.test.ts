// The same requests go to Tenure and to real Consul. TENURE_DIFFERENTIAL_SEEDS chooses the seeds.
import { afterAll, beforeAll, expect, test } from "vitest";
import { startCluster } from "../../../harness/servers.js";
import { Dice } from "../../../sim/random.js";
import { startConsul } from "../../support/consul.js";
import { isolated } from "../../support/isolated.js";
import { chosen, seeds } from "../differential/pair.js";
import { ask } from "./harness.js";
import { ODD, randomRequest } from "./random-requests.js";

const SEEDS = chosen ? seeds : [1, 2, 3];
const REQUESTS = 250;

/** One server, and what its answers have shown. */
class Side {
  sessions = [];
  /** Each key's ModifyIndex. */
  indexes = new Map();

  constructor(server) {
    this.server = server;
  }

  /** Resolves to the answer and all that is then stored, with ids and indexes left out. */
  async play(request) {
    const [method, path, body] = request(this);
    const { status, headers, json, text } = await this.#ask(method, path, body);
    if (path === "session/create") this.sessions.push(json.ID);
    const stored = await this.#ask("GET", "kv/?recurse");
    const pairs = stored.json ?? [];
    const written = pairs.filter((pair) => pair.ModifyIndex !== this.indexes.get(pair.Key));
    this.indexes = new Map(pairs.map(({ Key, ModifyIndex }) => [Key, ModifyIndex]));
    const lists = path.startsWith("session/") && Array.isArray(json);
    return {
      status,
      headers: [...headers.keys()].filter((name) => name.startsWith("x-consul-")),
      text: lists ? json.map((each) => this.#plain(JSON.stringify(each))).sort() : this.#plain(text),
      stored: this.#plain(stored.text),
      written: written.map(({ Key, CreateIndex, ModifyIndex }) => [Key, CreateIndex === ModifyIndex]),
    };
  }

  #ask(...request) {
    return ask(this.server, ...request).catch(async (cause) => {
      const { output } = this.server.program ?? this.server;
      throw new Error(`${request.join(" ")} was not answered:\n${output.slice(-4000)}`, { cause });
    });
  }

  #plain(text) {
    return text
      .replace(/[\da-f]{8}-[\da-f-]{27}/g, (id) => `session ${this.sessions.indexOf(id)}`)
      .replace(/((?:Create|Modify)Index": ?|modify index | != )\d+/g, "$1N");
  }
}

isolated(import.meta.url, () => {
  const start = async () => {
    const clusters = await Promise.all([startCluster("tenure", 1), startConsul(1)]);
    return {
      servers: clusters.map(({ members }) => members[0]),
      remove: () => Promise.all(clusters.map((each) => each.remove())),
    };
  };
  let pair: Awaited<ReturnType<typeof start>>;
  beforeAll(async () => {
    pair = await start();
  });
  afterAll(() => pair?.remove());

  test("mistakes get the same status", async () => {
    for (const request of ODD) {
      const [ours, theirs] = await Promise.all(pair.servers.map((server) => ask(server, ...request)));
      const facts = ({ status, headers }) => [status, headers.get("allow"), headers.get("location")];
      expect(facts(ours), `${JSON.stringify(request).slice(0, 200)}: ${ours.text}`).toEqual(facts(theirs));
    }
  });

  test("the cluster's routes have Consul's fields, with its types", async () => {
    const shape = (value) => {
      if (typeof value !== "object" || value === null) return typeof value;
      return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, shape(field)]));
    };
    await expect
      .poll(async () => (await ask(pair.servers[1], "GET", "operator/autopilot/health")).status, {
        timeout: 30_000,
      })
      .toBe(200);
    const operator = ["raft/configuration", "autopilot/configuration", "autopilot/health"];
    for (const path of [
      "status/leader",
      "status/peers",
      "agent/members",
      "agent/self",
      ...operator.map((each) => `operator/${each}`),
    ]) {
      const [ours, theirs] = await Promise.all(
        pair.servers.map(async (each) => (await ask(each, "GET", path)).json),
      );
      delete ours.Meta;
      expect({ answer: shape(theirs) }, path).toMatchObject({ answer: shape(ours) });
    }
  });

  test.each(SEEDS)("random requests get the same answers (seed %i)", async (seed) => {
    // Lock delays outlast a test, so each has servers of its own.
    const { servers, remove } = await start();
    try {
      const dice = new Dice(seed);
      const sides = servers.map((server) => new Side(server));
      const statuses = new Set();
      for (let count = 0; count < REQUESTS; count++) {
        const request = randomRequest(dice, sides[0].sessions.length);
        const [ours, theirs] = await Promise.all(sides.map((side) => side.play(request)));
        expect(ours, `request ${count}: ${JSON.stringify(request(sides[0]))}`).toEqual(theirs);
        statuses.add(ours.status);
      }
      expect([...statuses].sort()).toEqual([200, 404, 409, 500]);
    } finally {
      await remove();
    }
  });

  test("the comparison sees a difference in the flags' last bit", async () => {
    const [ours, theirs] = await Promise.all(
      pair.servers.map((server, at) =>
        new Side(server).play(() => ["PUT", `kv/k?flags=${2n ** 63n + BigInt(at)}`]),
      ),
    );
    expect(ours.stored).not.toEqual(theirs.stored);
    expect({ ...ours, stored: "" }).toEqual({ ...theirs, stored: "" });
  });
});
