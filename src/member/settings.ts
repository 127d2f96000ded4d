import { RESPONSE_MAX_BYTES } from "../state/response-size.js";

const MIB = 1024 * 1024;

/** One member's sizes and periods. Members may differ in them: none affects how an entry is applied. */
export interface Settings {
  /** Past this much live data, writes that would add more are refused. */
  readonly quotaBytes: number;
  /** Says why the quota is lower than the operator asked, if it is. */
  readonly quotaNotice: string | undefined;
  /** Of leases and Consul's sessions together. */
  readonly leasesMax: number;
  readonly watchesMax: number;
  /** Of the writes that wait to be proposed. */
  readonly queueMaxBytes: number;
  /** Of the keys and values in one response. */
  readonly responseMaxBytes: number;
  /** What building one response may take of the heap. */
  readonly responseHeapBytes: number;
  /** How much of a read is done in one turn of the event loop, where visiting a key costs 1. */
  readonly readSliceCost: number;
  /** History is compacted once it passes either of these. An age of 0 means any age. */
  readonly historyMaxBytes: number;
  readonly historyMaxAgeMs: number;
  /** A snapshot is taken once the log on disk has outgrown both this and the last snapshot. */
  readonly snapshotAfterBytes: number;
  /** Or once it has this many entries, as a restart holds them all in memory. */
  readonly replayEntriesMax: number;
  readonly segmentBytes: number | undefined;
  /** Applied entries kept in memory for a peer that falls behind. */
  readonly logKeptBytes: number;
  /** How far that may stretch, at the least, for a follower that is catching up. */
  readonly logPinnedBytes: number;
  /** A lease that has not been renewed for this long has its remaining time logged. */
  readonly noteRemainingAfterMs: number;
  /** The autopilot promotes a joined learner that has been healthy for this long. */
  readonly stableAfterMs: number;
  /** The autopilot removes a member that has been silent for this long. 0 means never. */
  readonly deadAfterMs: number;
  /** A cluster that has yet to jump counts its revisions from here, and never jumps. */
  readonly initialRevision: number | undefined;
  /** A lone founder first listens this long for a cluster that knew its address before it was wiped. */
  readonly foundAfterMs: number;
  /** How often an idle watch that asked for it is told the revision. */
  readonly progressIntervalMs: number;
  /** How often all state is hashed and compared, and the files are read again. 0 means never. */
  readonly scrubIntervalMs: number;
  /** How much is hashed before requests get their turn. */
  readonly scrubSliceBytes: number;
  /** A second repair waits this long, and each further one twice as long as the last. */
  readonly repairBackoffMs: number;
}

export const DEFAULT_SETTINGS: Settings = {
  quotaBytes: 2048 * MIB,
  quotaNotice: undefined,
  leasesMax: 1_000_000,
  watchesMax: 1_000_000,
  queueMaxBytes: 64 * MIB,
  responseMaxBytes: RESPONSE_MAX_BYTES,
  responseHeapBytes: Number.POSITIVE_INFINITY,
  readSliceCost: 8192,
  historyMaxBytes: 64 * MIB,
  historyMaxAgeMs: 60 * 60_000,
  snapshotAfterBytes: 32 * MIB,
  replayEntriesMax: Number.POSITIVE_INFINITY,
  segmentBytes: undefined,
  logKeptBytes: 16 * MIB,
  logPinnedBytes: 128 * MIB,
  noteRemainingAfterMs: 30_000,
  stableAfterMs: 10_000,
  deadAfterMs: 10 * 60_000,
  initialRevision: undefined,
  foundAfterMs: 400,
  progressIntervalMs: 10 * 60_000,
  scrubIntervalMs: 5 * 60_000,
  scrubSliceBytes: MIB / 2,
  repairBackoffMs: 5000,
};

/** A request that no quorum has answered by then fails. */
export const REQUEST_TIMEOUT_MS = 5000;

/** How long a member waits for a peer's answer before it takes the message for lost. */
export const RESEND_AFTER_MS = 250;

/** Repairs, of the state or of files, count as repeated until there has been none for this long. */
export const REPAIRS_FORGOTTEN_AFTER_MS = 60 * 60_000;
