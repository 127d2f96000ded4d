import { performance } from "node:perf_hooks";
import type { Clock } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import type { Tenure } from "../../client/index.js";
import { CuratorError } from "../errors.js";
import { Streams } from "../http/streams.js";
import type { Log } from "../log.js";
import { isActive } from "../service/leadership.js";
import { by, existing, hasStatus, report } from "./edits.js";
import { HealthTracker } from "./health.js";
import { type Change, Journal } from "./journal.js";
import { type Health, type NodeRecord, type NodeStatus, type NodeView, viewOf } from "./node.js";
import { Records } from "./records.js";
import { Sessions } from "./sessions.js";
import { Watches } from "./watches.js";
import { Writer } from "./writer.js";

/** The registry as one tenure holds it. The next tenure, in this process too, makes its own from the store. */
export class Registry {
  readonly writer: Writer;
  readonly sessions: Sessions;
  readonly watches: Watches;
  readonly streams: Streams;
  readonly #health: HealthTracker;
  /** Nodes whose status is being written. */
  readonly #reporting = new Set<string>();

  private constructor(
    clock: Clock,
    private readonly log: Log,
    readonly tenure: Tenure,
    journal: Journal,
    readonly records: Records,
  ) {
    this.writer = new Writer(clock, tenure.signal, records, journal, (change, before) =>
      this.#changed(change, before),
    );
    this.sessions = new Sessions(clock);
    this.watches = new Watches(clock, records, (name) => this.#health.of(name));
    this.streams = new Streams(clock);
    this.#health = new HealthTracker(
      clock,
      () => isActive(tenure),
      (name, health) => this.#healthChanged(name, health),
      () => performance.eventLoopUtilization().idle,
    );
    for (const { name } of records.after()) this.#health.add(name, "UNKNOWN");
    tenure.defer(() => this.#health.stop());
  }

  static async open(clock: Clock, log: Log, tenure: Tenure): Promise<Registry> {
    const journal = new Journal(clock, log, tenure);
    const contents = await journal.load();
    for (const name of contents.unreadable) {
      log.warn("unreadable", `the record at ${journal.keyOf(name)} cannot be read, and is left out`);
    }
    return new Registry(clock, log, tenure, journal, new Records(contents));
  }

  /** A node whose record is unreadable is not said to be gone, which would make its agent exit. */
  find(name: string): NodeRecord {
    this.writer.checkReadable(name);
    return existing(name, this.records.get(name));
  }

  healthOf(name: string): Health {
    return this.#health.of(name);
  }

  view(record: NodeRecord): NodeView {
    return viewOf(record, this.#health.of(record.name));
  }

  /** Reads the clock. A request is checked again once its body is in, which may be much later. */
  checkStanding(): void {
    const { tenure } = this;
    if (!isActive(tenure))
      throw new CuratorError("no-leader", `tenure ${tenure.token} (key ${tenure.key}) has ended`);
  }

  /** Never waits for the store. A new status that cannot be written comes again with the next heartbeat. */
  heartbeat(record: NodeRecord, status: NodeStatus): void {
    const { name, publicKey, state } = record;
    this.#health.heard(name);
    if (hasStatus(record, status) || state === "DECOMMISSIONED" || this.#reporting.has(name)) return;
    this.#reporting.add(name);
    this.writer
      .edit(name, by(publicKey, report(status)))
      .catch((error) => this.log.warn("status", `the status of ${name} is not stored: ${messageOf(error)}`))
      .finally(() => this.#reporting.delete(name));
  }

  #changed({ name, record }: Change, before: NodeRecord | undefined): void {
    if (!before) this.#health.add(name, "HEALTHY");
    if (!record) {
      this.#health.remove(name);
      this.sessions.forget(name);
    }
    if (record?.state !== before?.state)
      this.log.info({ node: name }, `node ${name} is ${record?.state ?? "deleted"}`);
    this.watches.recordChanged(name);
  }

  #healthChanged(name: string, health: Health): void {
    if (health === "HEARTBEAT_TIMEOUT" && this.records.get(name)?.state !== "DECOMMISSIONED") {
      this.log.warn("heartbeat-timeout", `node ${name} has timed out`, { node: name });
    }
    if (health === "UNKNOWN") this.log.warn("overloaded", `this leader is too busy to tell if ${name} works`);
    this.watches.healthChanged(name);
  }
}
