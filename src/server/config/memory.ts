// Shares out the memory that this thread really has. docs/limits.md gives the reasons.
import { totalmem } from "node:os";
import { getHeapStatistics } from "node:v8";
import { resourceLimits } from "node:worker_threads";
import { DEFAULT_SETTINGS, type Settings } from "../../member/settings.js";
import { heapFlagMib } from "./heap-flags.js";

const MIB = 1024 * 1024;
/** V8 gives the young generation less than a sixteenth of the memory, and no more than this. */
const YOUNG_MAX_MIB = Number.parseInt(process.versions.node, 10) <= 22 ? 48 : 192;
/** The program itself. */
const BASE_BYTES = 24 * MIB;
const HEAP_MIN_BYTES = 16 * MIB;

/** One lease, or one watch, is allowed for so much of the heap. Each takes a small part of that. */
const LEASE_SHARE_BYTES = 2048;
const WATCH_SHARE_BYTES = 8192;

export interface Memory {
  /** What V8 lets this thread keep. */
  readonly heapLimitBytes: number;
  /** What the machine or the control group lets the process have. */
  readonly processBytes: number;
}

export function measureMemory(): Memory {
  // With no limit, Node gives 0, undefined or 2⁶⁴, by its version.
  const processBytes = Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
  return { heapLimitBytes: oldGenerationMib(processBytes / MIB) * MIB, processBytes };
}

/** V8 tells only the sum of its two generations, and nothing can be kept in the young one. */
function oldGenerationMib(processMib: number): number {
  const youngMib =
    3 * heapFlagMib("max-semi-space-size") ||
    resourceLimits.maxYoungGenerationSizeMb ||
    Math.min(YOUNG_MAX_MIB, processMib / 16);
  const sumMib = getHeapStatistics().heap_size_limit / MIB;
  const oldMib = heapFlagMib("max-old-space-size");
  // A program may have changed NODE_OPTIONS since V8 read it.
  return oldMib > 0 && oldMib < sumMib ? oldMib : sumMib - youngMib;
}

/** Half of the process is left for garbage, buffers and Node. */
function heapBytesOf({ heapLimitBytes, processBytes }: Memory): number {
  return Math.max(HEAP_MIN_BYTES, Math.min(heapLimitBytes, processBytes / 2) - BASE_BYTES);
}

/** What open calls and unread responses may hold, on each of the three APIs. */
export function heldBytesIn(memory: Memory): number {
  return Math.floor(heapBytesOf(memory) / 4);
}

/**
 * The defaults, each lowered to its share. The data gets only a quarter: a member holds a second state while it
 * takes or receives a snapshot, and deleting small keys takes as much again, until their history is compacted.
 */
export function settingsFitting(memory: Memory, askedQuotaBytes?: number): Settings {
  const heapBytes = heapBytesOf(memory);
  const share = (most: number, parts: number): number => Math.floor(Math.min(most, heapBytes / parts));
  const defaults = DEFAULT_SETTINGS;
  const quotaBytes = share(askedQuotaBytes ?? defaults.quotaBytes, 4);
  return {
    ...defaults,
    quotaBytes,
    quotaNotice:
      askedQuotaBytes && askedQuotaBytes > quotaBytes
        ? notice(memory, askedQuotaBytes, quotaBytes)
        : undefined,
    historyMaxBytes: share(defaults.historyMaxBytes, 16),
    logKeptBytes: share(defaults.logKeptBytes, 32),
    logPinnedBytes: share(defaults.logPinnedBytes, 16),
    replayEntriesMax: share(defaults.replayEntriesMax, 2048),
    queueMaxBytes: share(defaults.queueMaxBytes, 16),
    leasesMax: share(defaults.leasesMax, LEASE_SHARE_BYTES),
    watchesMax: share(defaults.watchesMax, WATCH_SHARE_BYTES),
    responseHeapBytes: share(defaults.responseHeapBytes, 3),
    // A response is built outside the heap, and is there twice while it is encoded.
    responseMaxBytes: Math.floor(Math.min(defaults.responseMaxBytes, memory.processBytes / 8)),
  };
}

function notice({ heapLimitBytes, processBytes }: Memory, askedBytes: number, quotaBytes: number): string {
  const inMib = (bytes: number): number => Math.ceil(bytes / MIB);
  const neededMib = inMib(4 * askedBytes + BASE_BYTES);
  return (
    `--quota-backend-bytes ${askedBytes} does not fit in memory, so the quota is ${quotaBytes}. The process may ` +
    `use ${inMib(processBytes)} MiB, and its heap ${inMib(heapLimitBytes)} MiB. Lower the flag, or give it ` +
    `${2 * neededMib} MiB and NODE_OPTIONS=--max-old-space-size=${neededMib}`
  );
}
