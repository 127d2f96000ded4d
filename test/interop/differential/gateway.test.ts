import { create, toJson } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { Dice } from "../../../sim/random.js";
import { GATEWAY_ROUTES } from "../../../src/api/etcd/gateway/routes.js";
import { base64 } from "../../support/gateway.js";
import { freeUrl } from "../../support/members.js";
import { JsonComparison } from "./json.js";
import { againstEachEtcd, freshComparison, seeds } from "./pair.js";
import { Requests } from "./requests.js";
import { Difference } from "./run.js";

const STEPS_A_SEED = 50;
/** etcd has these from 3.5 on. */
const LATER_ROUTES = ["auth/status", "maintenance/hashkv"];
const [a, b, c] = ["a", "b", "c"].map(base64);

againstEachEtcd(import.meta.url, (release) => {
  const visited = new Set(release === "etcd" ? LATER_ROUTES : []);
  const fresh = async () => Object.assign(new JsonComparison(await freshComparison(release)), { visited });

  test("random requests get the same JSON, however they are spelt", { timeout: 600_000 }, async () => {
    const json = await fresh();
    const { store } = json.comparison;
    const statuses = new Set();
    for (const seed of seeds) {
      const dice = new Dice(seed);
      const requests = new Requests(dice, store);
      json.comparison.title = `seed ${seed}`;
      for (let step = 0; step < STEPS_A_SEED; step++) {
        const [rpc, request] = requests.unary();
        const paths = [...GATEWAY_ROUTES].filter(([, each]) => each === rpc).map(([path]) => path);
        const [useProtoFieldName, enumAsInteger, alwaysEmitImplicit, bare] = [0.7, 0.3, 0.2, 0.5].map(
          (odds) => dice.chance(odds),
        );
        const text = JSON.stringify(
          toJson(rpc.input, create(rpc.input, request), {
            useProtoFieldName,
            enumAsInteger,
            alwaysEmitImplicit,
          }),
        );
        const { status, body } = await json.post(
          dice.pick(paths),
          bare ? text.replace(/"(-?\d+)"/g, "$1") : text,
        );
        statuses.add(status);
        if (body.header) store.revision = BigInt(body.header.revision);
      }
    }
    expect([...statuses].sort()).toEqual([200, 400, 404]);
  });

  test("the comparison notices a different answer or line", async () => {
    const json = await fresh();
    const watch = json.open("watch", { create_request: { key: a } });
    await watch.next();
    await json.post("kv/put", (index) => ({ key: a, value: [b, c][index] }));
    await expect(json.post("kv/range", { key: a })).rejects.toThrow(Difference);
    await expect(watch.next()).rejects.toThrow(Difference);
  });

  test("large bodies are refused alike", async () => {
    const json = await fresh();
    const put = (size) => json.post("kv/put", { key: a, value: base64("x".repeat(size)) });
    expect((await put(1_500_000)).status).toBe(200);
    expect((await put(1_600_000)).status).toBe(400);
    expect((await put(2_100_000)).status).toBe(429);
  });

  // Debian builds 3.5 with a later gateway library than etcd's own releases have, which reads bodies otherwise.
  if (release === "etcd") {
    test("odd bodies are taken or refused alike, though the reasons are worded differently", async () => {
      const json = await fresh();
      await json.post("kv/put", { key: a, value: b });
      const fields = [
        ...['"unknown":{"a":[1]}', '"limit":null', '"limit":"1"', '"keys_only":true,"keysOnly":false'],
        ...[
          '"limit":1.5',
          '"limit":"x"',
          '"limit":9223372036854775808',
          '"keys_only":"true"',
          '"range_end":5',
        ],
        ...['"range_end":"Yg"', '"range_end":"-_-_"', '"range_end":[98]', '"range_end":"Yg\\n=="'],
        ...['"sort_order":"descend"', '"sort_order":"1"', '"sort_order":2'],
      ];
      const bodies = ["", "null", "[]", "{", "x", `{"Key":"${a}"}`, `{"key":"${a}"} more`];
      const statuses = [];
      for (const body of [...bodies, ...fields.map((field) => `{"key":"${a}",${field}}`)]) {
        statuses.push((await json.post("kv/range", body, { own: ["error", "message"] })).status);
      }
      expect(statuses.filter((status) => status === 200)).toHaveLength(8);

      for (const [method, path] of [
        ["GET", "/v3/kv/range"],
        ["POST", "/v3/kv/none"],
        ["POST", "/v3/kv/range/"],
        ["POST", "/v3beta/kv/range"],
      ]) {
        await json.comparison.both(path, { method }, async ({ url }) => {
          const response = await fetch(url + path, { method });
          return [response.status, response.headers.get("content-type"), await response.text()];
        });
      }
    });
  }

  test("watches and renewals stream alike", async () => {
    const json = await fresh();
    await json.post("lease/grant", { ID: 7, TTL: 600 });
    const renewals = json.open("lease/keepalive", '{"ID":7}{"ID":8}\n{"ID":"7"}');
    for (const TTL of ["600", undefined, "600"]) expect((await renewals.next()).result.TTL).toBe(TTL);
    expect(await renewals.next()).toBeUndefined();

    const watch = json.open("watch", {
      create_request: { key: a, range_end: c, prev_kv: true, watch_id: 5 },
    });
    expect((await watch.next()).result.created).toBe(true);
    for (const [path, body] of [
      ["kv/put", { key: a, lease: 7 }],
      ["kv/put", { key: a, value: b }],
      ["kv/deleterange", { key: a }],
    ]) {
      await json.post(path, body);
      expect((await watch.next()).result.events).toHaveLength(1);
    }
    await json.post("kv/compaction", { revision: 4 });
    const late = json.open("watch", { create_request: { key: a, start_revision: 2, filters: ["NOPUT"] } });
    await late.next();
    expect((await late.next()).result.compact_revision).toBe("4");

    // In 3.5 the answer to a progress request may overtake that to the create.
    if (!json.comparison.isCurrent) {
      const several = json.open("watch", `{"create_request":{"key":"${a}"}}{"progress_request":{}}`);
      for (const line of [{ created: true }, { watch_id: "-1" }]) {
        expect((await several.next()).result).toMatchObject(line);
      }
    }
    const cancelled = json.open("watch", `{"create_request":{"key":"${a}"}}{"cancel_request":{}}`);
    for (const line of [{ created: true }, { canceled: true }]) {
      expect((await cancelled.next()).result).toMatchObject(line);
    }
  });

  test("elections and locks answer alike", async () => {
    const json = await fresh();
    for (const ID of [7, -26]) await json.post("lease/grant", { ID, TTL: 600 });
    const observer = json.open("election/observe", { name: a });
    for (const path of ["election/leader", "election/proclaim", "election/resign", "lock/unlock"]) {
      expect((await json.post(path)).status).toBe(500);
    }
    for (const path of ["election/campaign", "lock/lock"]) await json.post(path, { name: a, lease: 99 });
    const { leader } = (await json.post("election/campaign", { name: a, lease: 7, value: a })).body;
    await observer.next();
    await json.post("election/campaign", { name: a, lease: 7, value: b });
    await observer.next();
    await json.post("election/proclaim", { leader, value: c });
    expect((await observer.next()).result.kv.value).toBe(c);
    await json.post("election/leader", { name: a });
    for (const path of ["election/proclaim", "election/resign"])
      await json.post(path, { leader: { ...leader, rev: 99 } });

    /** Starts a call that must wait, and resolves once it is in the queue. */
    const queue = async (path, name) => {
      const joined = json.open("watch", { create_request: { key: base64(`${name}/-1a`) } });
      await joined.next();
      const waiter = json.open(path, { name: base64(name), lease: -26 });
      await joined.next();
      return waiter;
    };
    const candidate = await queue("election/campaign", "a");
    await json.post("election/resign", { leader });
    expect((await candidate.next()).leader.lease).toBe("-26");
    expect((await observer.next()).result.kv.lease).toBe("-26");

    await json.post("lock/lock", { name: b, lease: 7 });
    const { key } = (await json.post("lock/lock", { name: b, lease: 7 })).body;
    const waiter = await queue("lock/lock", "b");
    await json.post("lock/unlock", { key });
    expect((await waiter.next()).key).toBe(base64("b/-1a"));
  });

  test("the cluster and its upkeep answer in the same shape", async () => {
    const json = await fresh();
    // etcd 3.4 sends these with no header, or one with no revision. The order of members follows their ids.
    const pick = ({ header: _, members, ...rest }) => ({
      ...rest,
      members: members?.toSorted((x, y) => !x.name - !y.name),
    });
    const member = (verb, body) =>
      json.post(`cluster/member/${verb}`, body, { own: ["ID", "peerURLs", "clientURLs"], pick });
    await member("list", {});
    await member("add", { peerURLs: [await freeUrl()], isLearner: true });
    const ids = json.last.map((answer) => answer.member.ID);
    const peerURLs = [await freeUrl()];
    expect((await member("promote", (index) => `{"ID":${ids[index]}}`)).status).toBe(400);
    expect((await member("remove", (index) => ({ ID: ids[index] }))).status).toBe(200);
    expect((await member("remove", { ID: 1 })).status).toBe(404);
    // Not the learner: an update makes it a voter in etcd 3.4.
    await member("list", {});
    const own = json.last.map(({ members }) => members[0].ID);
    expect((await member("update", (index) => ({ ID: own[index], peerURLs }))).status).toBe(200);

    await json.post("kv/put", { key: a });
    const figures = [
      "version",
      "leader",
      "dbSize",
      "dbSizeInUse",
      "raftIndex",
      "raftTerm",
      "raftAppliedIndex",
    ];
    await json.post("maintenance/status", {}, { own: figures });
    await json.post("maintenance/hash", {}, { own: ["hash"] });
    // The field `hash_revision` is from 3.6.
    const hashed = { own: ["hash"], pick: ({ hash_revision: _, ...rest }) => rest };
    if (json.comparison.isCurrent) await json.post("maintenance/hashkv", {}, hashed);
    await json.post("maintenance/transfer-leadership", { targetID: 1 });
    for (const path of ["maintenance/alarm", "maintenance/defragment"]) await json.post(path, {}, { pick });
    await json.post("maintenance/snapshot", {}, { pick: ({ result }) => typeof result.blob });
  });

  test("users, roles and tokens work alike", async () => {
    const json = await fresh();
    const logIn = async (name, password) => {
      json.headers = [{}, {}];
      await json.post("auth/authenticate", { name, password });
      json.headers = json.last.map(({ token }) => ({ authorization: token }));
    };
    await json.post("auth/enable");
    await json.post("auth/authenticate", { name: "root", password: "root" });
    for (const name of ["root", "ann"]) {
      await json.post("auth/user/add", { name, password: name });
      await json.post("auth/role/add", { name });
      await json.post("auth/user/grant", { user: name, role: name });
    }
    const range = { key: base64("a/"), range_end: base64("a0") };
    await json.post("auth/role/grant", { name: "ann", perm: { permType: "READWRITE", ...range } });
    await json.post("lease/grant", { ID: 7, TTL: 600 });
    await json.post("auth/enable");
    expect((await json.post("kv/range", range)).status).toBe(400);
    await json.post("auth/authenticate", { name: "ann", password: "wrong" });
    json.headers = [{ authorization: "junk" }, { authorization: "junk" }];
    expect((await json.post("kv/range", range)).status).toBe(401);

    await logIn("ann", "ann");
    expect((await json.post("kv/range", range)).status).toBe(200);
    expect((await json.post("kv/put", { key: b })).status).toBe(403);
    expect((await json.post("auth/user/list")).status).toBe(403);
    expect((await json.post("watch", { create_request: { key: b } })).body.result.canceled).toBe(true);
    for (const path of ["lock/lock", "election/campaign"]) {
      expect((await json.post(path, { name: a, lease: 7 })).status).toBe(200);
      expect((await json.post(path, { name: b, lease: 7 })).body.error).toBe("etcdserver: permission denied");
    }
    expect((await json.post("election/leader", { name: b })).body.error).toBe(
      "etcdserver: permission denied",
    );
    expect((await json.post("lock/unlock", { key: b })).body.error).toBe("etcdserver: permission denied");

    await logIn("root", "root");
    if (json.comparison.isCurrent) await json.post("auth/status", {}, { own: ["authRevision"] });
    for (const [path, body] of Object.entries({
      "auth/user/list": {},
      "auth/role/list": {},
      "auth/user/get": { name: "ann" },
      "auth/role/get": { role: "ann" },
      "auth/user/changepw": { name: "ann", password: "new" },
      "auth/role/revoke": { role: "ann", ...range },
      "auth/user/revoke": { name: "ann", role: "ann" },
      "auth/role/delete": { role: "ann" },
      "auth/user/delete": { name: "ann" },
      "auth/disable": {},
    })) {
      expect((await json.post(path, body)).status).toBe(200);
    }
  });

  test("the tests above compared every route", () => {
    expect([...visited].sort()).toEqual([...GATEWAY_ROUTES.keys()].sort());
  });
});
