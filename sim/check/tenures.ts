import type { Tenure } from "../../src/client/api.js";
import type { ClientHost } from "../client-host.js";
import { seconds } from "../timeline.js";
import type { World } from "../world.js";
import { checkExclusion, checkTokens, type TenureRecord } from "./history.js";

interface Won {
  readonly host: ClientHost;
  readonly tenure: Tenure;
  readonly record: TenureRecord;
}

/**
 * Records tenures for the history checkers. `held` never turns true again, so two overlap only if the
 * earlier is held at the instant that the later begins, and that is when it is asked.
 */
export class TenureChecker {
  /** A lock that was lost with the data is free while its holder may still believe in it. */
  dataLost = false;
  readonly #won: Won[] = [];
  readonly #excused = new Set<string>();

  constructor(private readonly world: World) {
    // The client removes its key only by revoking its lease, so this is someone else's doing.
    world.ledger.listeners.push(({ operation, changes }) => {
      if (operation?.case !== "deleteRange" && operation?.case !== "txn") return;
      for (const { key, value } of changes) if (value === undefined) this.excuse(key);
    });
  }

  get records(): TenureRecord[] {
    return this.#won.map(({ record }) => record);
  }

  /** This key was taken from its holder, who learns of it late. Only fencing protects that moment. */
  excuse(key: string): void {
    this.#excused.add(key);
  }

  won(host: ClientHost, tenure: Tenure): void {
    const { time, timeline } = this.world;
    const { name, token, signal } = tenure;
    timeline.note(host.name, `wins tenure ${token} of ${name}`);
    signal.addEventListener("abort", () => timeline.note(host.name, signal.reason.message));
    if (!tenure.held) return;
    const rivals = this.#won.filter(({ record }) => record.name === name);
    for (const rival of rivals)
      if (rival.host.alive && rival.tenure.held) rival.record.heldUntilMs = time.nowMs;
    const record = { client: host.name, name, token, heldFromMs: time.nowMs, heldUntilMs: time.nowMs };
    this.#won.push({ host, tenure, record });
    tenure.onRenew(() => this.audit(host));

    if (!this.world.clocksWithinMargin) return;
    const records = this.#won.filter((won) => !this.#excused.has(won.tenure.key)).map((won) => won.record);
    if (!this.dataLost) this.world.report("one holder", checkExclusion(records));
    this.world.report("rising tokens", checkTokens(records));
    this.audit(host);
  }

  /** A holder may not count on more time than the members owe it, whether or not it comes to need that. */
  audit(holder: ClientHost): void {
    const { time, leases, clocksWithinMargin } = this.world;
    for (const { host, tenure } of this.#won) {
      if (host !== holder || this.dataLost || !clocksWithinMargin || !tenure.held) continue;
      const lease = BigInt(`0x${tenure.key.slice(tenure.name.length + 1)}`);
      const excessMs = time.nowMs + tenure.remainingMs / host.clockRate - leases.safeUntilMs(lease);
      if (excessMs <= 0) continue;
      this.world.fail(
        "holder gives up first",
        `${host.name} counts on tenure ${tenure.token} of ${tenure.name} for ${seconds(excessMs)} longer than its lease must last`,
      );
    }
  }
}
