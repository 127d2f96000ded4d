import { Finding_Outcome as Outcome } from "../../protocol/generated/integrity_pb.js";
import { encodeSnapshot } from "../../state/snapshot.js";
import type { Context } from "../context.js";
import { type SnapshotSender, TRANSFER_IDLE_MAX_MS } from "../snapshots/sender.js";
import type { HashComparer } from "./comparer.js";
import type { Scrub } from "./scrubber.js";

/** The leader's side of repair: it sends the very state that it scrubbed, if the majority had the same. */
export class RepairSender {
  /** Each member gets one try for each scrub. */
  #offer: { readonly scrub: Scrub; readonly atMs: number; readonly tried: Set<bigint> } | undefined;

  constructor(
    private readonly context: Context,
    private readonly sender: SnapshotSender,
  ) {}

  /** Says whether a repair is under way or about to be, which another scrub would upset. */
  serve({ leader, reports, scrubFinding: finding }: HashComparer, scrub: Scrub | undefined): boolean {
    if (finding?.outcome !== Outcome.MAJORITY || scrub === undefined) return false;
    const { header, state, hash } = scrub;
    if (BigInt(header.index) !== finding.index || hash !== finding.hash) return false;
    const nowMs = this.context.clock.monotonicMs();
    if (this.#offer?.scrub !== scrub) this.#offer = { scrub, atMs: nowMs, tried: new Set() };
    const { atMs, tried } = this.#offer;

    let busy = false;
    for (const [id, { responsive, flow }] of leader.followers) {
      const report = reports.get(id);
      if (!report?.wantsRepair || !responsive || flow === "snapshot") this.sender.endRepair(id);
      else if (tried.has(id) || state === undefined) busy ||= this.sender.indexFor(id) !== undefined;
      else if (report.repairIndex === finding.index) {
        tried.add(id);
        this.sender.beginRepair(id, { header, chunks: encodeSnapshot(state) }, hash, finding.trusted);
        busy = true;
      } else busy ||= report.appliedIndex < finding.index && nowMs - atMs < TRANSFER_IDLE_MAX_MS;
    }
    return busy;
  }
}
