import { fork } from "node:child_process";
import { until } from "../build/harness/until.js";
import { openRoute } from "./route.js";

/** A contender's process, and all that it has reported. */
export class Contender {
  #reports = [];

  static async start(id, members, ttlMs) {
    return new Contender(id, await openRoute(members), ttlMs);
  }

  constructor(id, route, ttlMs) {
    this.id = id;
    this.route = route;
    this.child = fork(new URL("contender.js", import.meta.url), [id, route.endpoints, ttlMs], {
      serialization: "advanced",
    });
    this.child.on("message", (report) => this.#reports.push({ ...report, atMs: performance.now() }));
    process.on("exit", () => this.child.kill("SIGKILL"));
  }

  /** Its first report of one of these types since then, if there is one. */
  reported(types, sinceMs = 0) {
    return this.#reports.find(({ type, atMs }) => types.includes(type) && atMs > sinceMs);
  }

  awaitReport(types, sinceMs) {
    return until(() => this.reported(types, sinceMs), { what: `${this.id} to report ${types.join(" or ")}` });
  }

  /** Has it put the key "report" through its latest tenure. Resolves to its report of the outcome. */
  write(value) {
    this.child.send(value);
    return this.awaitReport(["written", "failed"], performance.now());
  }
}
