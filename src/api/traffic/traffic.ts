import { refusalCounts } from "../../base/refusals.js";

const APIS = ["grpc", "gateway", "consul"] as const;
/** A "wait" lasts as long as its client likes: a watch, a blocking query, a lock or a campaign. */
const KINDS = ["read", "write", "txn", "lease", "renew", "wait", "other"] as const;
/** "refused" is for want of room or of a quorum, and "failed" is any other error. */
const RESULTS = ["ok", "failed", "refused"] as const;

export type Api = (typeof APIS)[number];
export type Kind = (typeof KINDS)[number];
export type Result = (typeof RESULTS)[number];

const BOUNDS_MS: readonly number[] = [0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000];

/** The requests of one kind on one API. A caller finds its meter once, so a request costs no look-up. */
export class Meter {
  readonly results: Record<Result, number> = { ok: 0, failed: 0, refused: 0 };
  /** One for each bound, and one for all that took longer. */
  readonly buckets = new Float64Array(BOUNDS_MS.length + 1);
  sumMs = 0;

  constructor(
    readonly api: Api,
    readonly kind: Kind,
  ) {}

  /** Only successes are timed, or a flood of quick refusals would make a member look fast. */
  record(result: Result, durationMs: number): void {
    this.results[result]++;
    if (result !== "ok" || this.kind === "wait") return;
    let at = 0;
    while (durationMs > (BOUNDS_MS[at] ?? Number.POSITIVE_INFINITY)) at++;
    this.buckets[at] = (this.buckets[at] ?? 0) + 1;
    this.sumMs += durationMs;
  }
}

/** Of all APIs, since the start. */
export interface RequestTotals {
  readonly reads: number;
  /** With transactions, grants, revokes and renewals. */
  readonly writes: number;
  readonly refused: number;
  readonly boundsMs: readonly number[];
  /** How many took up to each bound and longer than the one before, and lastly how many took longer still. */
  readonly counts: readonly number[];
}

/** What clients have asked of one member. */
export class Traffic {
  readonly #meters = APIS.flatMap((api) => KINDS.map((kind) => new Meter(api, kind)));

  meter(api: Api, kind: Kind): Meter {
    return this.#meters[APIS.indexOf(api) * KINDS.length + KINDS.indexOf(kind)] as Meter;
  }

  totals(): RequestTotals {
    const sum = (read: (meter: Meter) => number, ...kinds: readonly Kind[]): number =>
      this.#meters.reduce((total, meter) => total + (kinds.includes(meter.kind) ? read(meter) : 0), 0);
    const answered = ({ results }: Meter): number => results.ok + results.failed;
    const timed: Kind[] = ["read", "write", "txn", "lease", "renew"];
    return {
      reads: sum(answered, "read"),
      writes: sum(answered, "write", "txn", "lease", "renew"),
      refused: sum(({ results }) => results.refused, ...KINDS),
      boundsMs: BOUNDS_MS,
      counts: [...BOUNDS_MS, 0].map((_, at) => sum(({ buckets }) => buckets[at] ?? 0, ...timed)),
    };
  }

  /** In Prometheus's text format. A histogram appears with its first request. */
  render(): string {
    return [
      ...heading("requests_total", "counter", "Requests of clients, by API, kind and result."),
      ...this.#meters.flatMap((meter) =>
        RESULTS.map(
          (result) => `tenure_requests_total{${labelsOf(meter)},result="${result}"} ${meter.results[result]}`,
        ),
      ),
      ...heading("request_seconds", "histogram", "Time that a request took to succeed."),
      ...this.#meters.filter(({ kind, results }) => kind !== "wait" && results.ok > 0).flatMap(histogramOf),
      ...heading("refusals_total", "counter", "Requests and connections that a limit turned away."),
      ...Array.from(refusalCounts(), ([limit, count]) => `tenure_refusals_total{limit="${limit}"} ${count}`),
      "",
    ].join("\n");
  }
}

function heading(name: string, type: string, help: string): string[] {
  return ["", `# HELP tenure_${name} ${help}`, `# TYPE tenure_${name} ${type}`];
}

function labelsOf({ api, kind }: Meter): string {
  return `api="${api}",kind="${kind}"`;
}

function histogramOf(meter: Meter): string[] {
  const labels = labelsOf(meter);
  let count = 0;
  const buckets = Array.from(meter.buckets, (own, at) => {
    const boundMs = BOUNDS_MS[at];
    count += own;
    return `tenure_request_seconds_bucket{${labels},le="${boundMs ? boundMs / 1000 : "+Inf"}"} ${count}`;
  });
  return [
    ...buckets,
    `tenure_request_seconds_sum{${labels}} ${meter.sumMs / 1000}`,
    `tenure_request_seconds_count{${labels}} ${count}`,
  ];
}
