// Clients on virtual time, before one Lease that is kept as the API server keeps it. What the real server
// does is tested in test/interop/engine-kubernetes.test.ts.

import { Dice } from "../../../../sim/random.js";
import { SimulatedClock, VirtualTime } from "../../../../sim/time.js";
import { createClient } from "../../client.js";
import { abortable } from "../../signals.js";
import { openKubernetes } from "./engine.js";
import { TransportError } from "./transport.js";

export class World {
  time = new VirtualTime();
  lease = undefined;
  /** Every state that the Lease has had. */
  history = [];
  #version = 10;
  #watchers = new Set();

  constructor(seed = 1) {
    this.random = new Dice(seed).random;
  }

  /** Writes with no condition, or deletes. */
  set(lease) {
    const resourceVersion = String(++this.#version);
    const uid = this.lease?.metadata.uid ?? `uid-${resourceVersion}`;
    this.lease =
      lease &&
      JSON.parse(JSON.stringify({ ...lease, metadata: { ...lease.metadata, uid, resourceVersion } }));
    this.history.push(this.lease);
    for (const watcher of this.#watchers) watcher();
    return { status: 200, body: this.lease };
  }

  /**
   * `link.fate(request)` may give `{ thereMs, backMs }` for delays, `{ lose: "request" | "answer" }` for a
   * reset, or `{ status, retryAfter, date }` for a refusal. With `link.deaf`, open watches carry nothing.
   */
  async join(rate = 1) {
    const clock = new SimulatedClock(this.time, rate);
    const link = { clock, fate: () => ({}), deaf: false, sent: [], warnings: [] };
    const send = (request, signal) =>
      abortable(signal, (resolve, reject) => {
        link.sent.push(request);
        const { thereMs = 1, backMs = 1, lose, status, ...headers } = link.fate(request) ?? {};
        const back = (callback) =>
          backMs < Infinity && this.time.after(backMs, () => clock.deliver(callback));
        const watcher = () => link.deaf || back(() => signal.aborted || request.onActivity());
        // Giving up on a request does not call it back.
        const arrive = () => {
          if (status) return back(() => resolve({ status, ...headers, body: { message: "not now" } }));
          if (request.onActivity && !lose)
            return signal.aborted || (this.#watchers.add(watcher) && watcher());
          const answer = lose === "request" || this.#serve(request);
          back(() => (lose ? reject(new TransportError("reset")) : resolve(answer)));
        };
        if (thereMs < Infinity) this.time.after(thereMs, arrive);
        return () => this.#watchers.delete(watcher);
      });
    const transport = { server: "https://simulated", silence: "it does not answer", send, close() {} };
    const settings = {
      options: {},
      clock,
      random: this.random,
      processName: "test",
      warn: (error) => link.warnings.push(error),
    };
    return Object.assign(link, {
      client: createClient(await this.time.settle(openKubernetes(transport, "default", settings)), settings),
    });
  }

  #serve({ method, path, body }) {
    if (!path.includes("leases")) return { status: 200, body: { kind: "APIResourceList" } };
    if (method === "GET")
      return this.lease ? { status: 200, body: this.lease } : { status: 404, body: { reason: "NotFound" } };
    return body.metadata.resourceVersion === this.lease?.metadata.resourceVersion
      ? this.set(body)
      : { status: 409 };
  }
}

/** A fate for the nth write from now on, counted from 1. */
export function onWrite(nth, fate) {
  let writes = 0;
  return ({ method }) => (method !== "GET" && ++writes === nth ? fate : undefined);
}
