// A client on virtual time, for rules about time. Its agents keep one key, as a test sets it. What Consul does
// with keys is tested on real servers, in test/interop/engine-consul.

import { SimulatedClock, VirtualTime } from "../../../../sim/time.js";
import { createClient } from "../../client.js";
import { abortable } from "../../signals.js";
import { openConsul } from "./engine.js";
import { Failure } from "./transport.js";

export function lockKey(index, Session, claim = { id: "old", value: "", ttl: 30_000 }) {
  const Value = btoa(JSON.stringify(claim));
  return { Key: "job/.lock", Value, Session, CreateIndex: 5, ModifyIndex: index, LockIndex: 1 };
}

/** Each returns `{ status, json, text, delayMs }`, all optional, or a `Failure`, or nothing for no answer. */
function scriptedAnswers(cluster) {
  const read = () => (cluster.key ? { json: [cluster.key] } : { status: 404 });
  return {
    create: () => ({ json: { ID: "mine" } }),
    renew: () => ({}),
    info: () => ({ json: [{}] }),
    destroy: () => ({}),
    read,
    block: (waitMs) => ({ ...read(), delayMs: waitMs }),
    acquire() {
      cluster.key = { ...lockKey(20, "mine"), CreateIndex: 20 };
      return { json: { Results: [{ KV: cluster.key }] } };
    },
    write: () => ({ json: { Results: [{ KV: lockKey(30) }] } }),
  };
}

function kindOf({ path, body }) {
  if (path.startsWith("session/")) return path.split("/")[1];
  if (path.startsWith("txn")) return body.includes('"lock"') ? "acquire" : "write";
  return path.includes("wait=") ? "block" : "read";
}

export async function connected(origins = ["a"]) {
  const time = new VirtualTime();
  const clock = new SimulatedClock(time);
  const cluster = { key: undefined, silent: new Set(), sent: [] };
  const answers = scriptedAnswers(cluster);
  const send = (origin, request, signal) => {
    const kind = kindOf(request);
    cluster.sent.push({ kind, origin, atMs: time.nowMs });
    const answer = cluster.silent.has(origin)
      ? undefined
      : answers[kind](Number(/wait=(\d+)/.exec(request.path)?.[1]));
    const index = BigInt(cluster.key?.ModifyIndex ?? 1);
    return abortable(signal, (resolve, reject) => {
      const { status = 200, json = null, text = JSON.stringify(json), delayMs = 1 } = answer ?? {};
      const deliver = () =>
        answer instanceof Failure ? reject(answer) : resolve({ status, index, body: text });
      const timer = answer && clock.after(delayMs, deliver);
      return () => timer?.cancel();
    }).catch((error) =>
      Promise.reject(error instanceof Failure ? error : new Failure("unanswered", "no answer")),
    );
  };
  const settings = { origins, clock, random: () => 0, timeoutMs: 10_000, processName: "test", warn() {} };
  const engine = await time.settle(openConsul({ ...settings, transport: { send, close() {} } }));
  const client = createClient(engine, settings);
  const sent = (kind) => cluster.sent.filter((each) => each.kind === kind);
  return { time, clock, cluster, answers, client, sent };
}
