import { Counter, collectDefaultMetrics, exponentialBuckets, Gauge, Histogram, Registry } from "prom-client";
import { hex } from "../../base/hex.js";
import { CHECKS } from "../../member/integrity/checker.js";
import { labelOf } from "../../member/membership/edits.js";
import type { MemberStatus } from "../../member/status.js";
import { COMPARISON_RESULTS } from "../../protocol/admin.js";
import { type RequestTotals, Traffic } from "../traffic/traffic.js";
import type { AdminMember } from "./member.js";

type Reading = (status: MemberStatus, member: AdminMember) => number | bigint | boolean;

const GAUGES: readonly [name: string, help: string, read: Reading][] = [
  ["has_leader", "1 if this member knows a leader.", ({ leader }) => leader !== 0n],
  ["is_leader", "1 if this member leads.", ({ role }) => role === "leader"],
  ["term", "Raft's term.", ({ term }) => term],
  ["commit_index", "The last entry known to be committed.", ({ commitIndex }) => commitIndex],
  ["applied_index", "The last entry applied to the state.", ({ appliedIndex }) => appliedIndex],
  ["proposals_pending", "Writes that this member's clients wait for.", (status) => status.pendingProposals],
  ["disk_stalled", "1 while a write to the log hangs.", (_, { diskStalled }) => diskStalled],
  [
    "disk_damaged",
    "1 from finding a damaged file until all read well.",
    ({ disk }) => disk.result === "damaged",
  ],
  ["disk_alarm", "1 if damage cannot be repaired, or keeps coming back.", ({ disk }) => disk.alarm !== null],
  ["voters", "Voters in the configuration.", (_, { voterCount }) => voterCount],
  ["feature_level", "The cluster's feature level.", (_, { featureLevel }) => featureLevel],
  ["revision", "The store's revision.", (_, { state }) => state.revision],
  ["compact_revision", "The oldest revision that can be read.", (_, { state }) => state.compactRevision],
  [
    "data_bytes",
    "Memory taken by keys and leases, which the quota bounds.",
    (_, { state }) => state.liveBytes,
  ],
  ["history_bytes", "Memory taken by history.", (_, { state }) => state.historyBytes],
  ["quota_bytes", "The quota.", ({ quotaBytes }) => quotaBytes],
  ["leases", "Leases that exist.", ({ leases }) => leases],
  [
    "quarantined",
    "1 while this member's state is known to differ.",
    ({ integrity }) => integrity.quarantined,
  ],
  ["watches", "Watches open on this member.", (_, { watches }) => watches.count],
];

export interface CertificateLife {
  readonly use: string;
  readonly fromMs: number;
  readonly toMs: number;
}

/** A member's figures in Prometheus's format. All but the histograms are read when scraped. */
export class Metrics {
  readonly traffic = new Traffic();
  readonly #registry = new Registry();
  readonly #gauges = GAUGES.map(([name, help, read]) => ({
    gauge: new Gauge(this.#about(name, help)),
    read,
  }));
  readonly #leaderChanges = new Counter(this.#about("leader_changes_total", "Leaders seen since the start."));
  readonly #repairs = new Counter(this.#about("repairs_total", "Repairs of this member since the start."));
  readonly #comparisons = new Gauge({
    ...this.#about("comparison", "1 for the latest result of each check of this member's state."),
    labelNames: ["check", "result"],
  });
  readonly #alarms = new Gauge({
    ...this.#about("alarm", "1 for each alarm of this member."),
    labelNames: ["kind"],
  });
  readonly #lag = new Gauge({
    ...this.#about("follower_lag_entries", "On the leader: entries that each follower lacks."),
    labelNames: ["member"],
  });
  readonly #diskChecks = new Counter({
    ...this.#about("disk_checks_total", "Readings of the data directory, by result."),
    labelNames: ["result"],
  });
  readonly #validFrom = new Gauge({
    ...this.#about("certificate_start_time_seconds", "When each of this member's certificates became valid."),
    labelNames: ["use"],
  });
  readonly #validTo = new Gauge({
    ...this.#about("certificate_expiry_time_seconds", "When each of this member's certificates expires."),
    labelNames: ["use"],
  });
  readonly #writes = new Histogram({
    ...this.#about("log_write_seconds", "Time for one group commit, fsync included."),
    buckets: exponentialBuckets(0.00025, 2, 15),
  });

  constructor(private readonly certificates = (): readonly CertificateLife[] => []) {
    collectDefaultMetrics({ register: this.#registry, eventLoopMonitoringPrecision: 50 });
  }

  written(durationMs: number): void {
    this.#writes.observe(durationMs / 1000);
  }

  requests(): RequestTotals {
    return this.traffic.totals();
  }

  async render(member: AdminMember): Promise<{ contentType: string; body: string }> {
    const status = member.status();
    for (const { gauge, read } of this.#gauges) gauge.set(Number(read(status, member)));
    this.#leaderChanges.reset();
    this.#leaderChanges.inc(status.leaderChanges);
    this.#diskChecks.reset();
    for (const [result, count] of Object.entries(status.disk.counts)) this.#diskChecks.inc({ result }, count);
    this.#readIntegrity(status, hex(member.id));
    this.#lag.reset();
    for (const { id, name } of member.members()) {
      const follower = status.followers.find((each) => each.id === id);
      if (follower) this.#lag.set({ member: labelOf({ id, name }) }, follower.lag);
    }
    for (const { use, fromMs, toMs } of this.certificates()) {
      this.#validFrom.set({ use }, fromMs / 1000);
      this.#validTo.set({ use }, toMs / 1000);
    }
    const body = (await this.#registry.metrics()) + this.traffic.render();
    return { contentType: this.#registry.contentType, body };
  }

  #readIntegrity({ integrity }: MemberStatus, self: string): void {
    this.#repairs.reset();
    this.#repairs.inc(integrity.repairs);
    for (const check of CHECKS) {
      for (const result of COMPARISON_RESULTS)
        this.#comparisons.set({ check, result }, Number(integrity[check]?.result === result));
    }
    this.#alarms.reset();
    for (const { member, kind } of integrity.alarms) if (member === self) this.#alarms.set({ kind }, 1);
  }

  #about(name: string, help: string): { name: string; help: string; registers: Registry[] } {
    return { name: `tenure_${name}`, help, registers: [this.#registry] };
  }
}
