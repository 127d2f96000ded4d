// The options that set sizes and periods.
import { REQUEST_CEILING_BYTES, REQUEST_LIMITS, TXN_TOTAL_MAX } from "../../api/etcd/checks.js";
import { OptionError } from "../../base/errors.js";
import { DEFAULT_SETTINGS, type Settings } from "../../member/settings.js";
import { JUMP_MAX } from "../../state/jumps.js";
import { CLIENT_LIMITS, type ClientLimits } from "../listeners/grpc/limits.js";
import { heldBytesIn, measureMemory, settingsFitting } from "./memory.js";
import { countOf, periodOf } from "./option-values.js";
import type { ServeOptions } from "./options.js";

const DEAD_AFTER_MIN_MS = 1000;
const PERIOD_MIN_MS = 100;

/** etcd's. */
const AUTH_DEFAULTS = { tokenTtlMs: 300_000, bcryptCost: 10 };

export interface Tuning {
  readonly limits: ClientLimits;
  readonly requestLimits: typeof REQUEST_LIMITS;
  readonly auth: { readonly tokenTtlMs: number; readonly bcryptCost: number };
}

export function tuningOf(options: ServeOptions): Tuning {
  const streamsMax = countOf(options, "maxConcurrentStreams", 1, 2 ** 32 - 1) ?? CLIENT_LIMITS.streamsMax;
  const writeMaxBytes =
    countOf(options, "maxRequestBytes", 1, REQUEST_CEILING_BYTES) ?? REQUEST_LIMITS.writeMaxBytes;
  const fittingBytes = Math.max(heldBytesIn(measureMemory()), 8 * writeMaxBytes);
  const heldMaxBytes = Math.min(CLIENT_LIMITS.heldMaxBytes, fittingBytes);
  return {
    limits: {
      ...CLIENT_LIMITS,
      streamsMax: Math.min(streamsMax, CLIENT_LIMITS.streamsMax),
      heldMaxBytes,
      // Or one large response would be taken for a flood.
      unsentMaxBytes: Math.min(CLIENT_LIMITS.unsentMaxBytes, Math.floor(heldMaxBytes / 4)),
      messageMaxBytes: CLIENT_LIMITS.messageMaxBytes - REQUEST_LIMITS.writeMaxBytes + writeMaxBytes,
    },
    requestLimits: {
      writeMaxBytes,
      txnListMax: countOf(options, "maxTxnOps", 1, TXN_TOTAL_MAX) ?? REQUEST_LIMITS.txnListMax,
    },
    auth: {
      tokenTtlMs: periodOf(options, "authTokenTtl", 1000) ?? AUTH_DEFAULTS.tokenTtlMs,
      bcryptCost: countOf(options, "bcryptCost", 4, 14) ?? AUTH_DEFAULTS.bcryptCost,
    },
  };
}

export function settingsOf(options: ServeOptions): Settings {
  const { quotaBackendBytes = 0, autoCompactionRetention, autopilotDeadAfter, scrubInterval } = options;
  const historyMaxAgeMs = autoCompactionRetention ?? DEFAULT_SETTINGS.historyMaxAgeMs;
  if (!Number.isSafeInteger(quotaBackendBytes) || quotaBackendBytes < 0) {
    throw new OptionError("--quota-backend-bytes is a whole number of bytes, such as 1073741824");
  }
  if (!Number.isFinite(historyMaxAgeMs) || historyMaxAgeMs < 0) {
    throw new OptionError("--auto-compaction-retention is a duration, or 0 to bound history by size alone");
  }
  const deadAfterMs = autopilotDeadAfter ?? DEFAULT_SETTINGS.deadAfterMs;
  if (deadAfterMs !== 0 && !(Number.isFinite(deadAfterMs) && deadAfterMs >= DEAD_AFTER_MIN_MS)) {
    throw new OptionError("--autopilot-dead-after is a duration of at least 1s, or 0 to remove nobody");
  }
  const scrubIntervalMs = scrubInterval ?? DEFAULT_SETTINGS.scrubIntervalMs;
  if (scrubIntervalMs !== 0 && !(Number.isFinite(scrubIntervalMs) && scrubIntervalMs >= PERIOD_MIN_MS)) {
    throw new OptionError("--scrub-interval is a duration of at least 100ms, or 0 for no regular scrub");
  }
  const progressIntervalMs =
    periodOf(options, "watchProgressNotifyInterval", PERIOD_MIN_MS) ?? DEFAULT_SETTINGS.progressIntervalMs;
  return {
    ...settingsFitting(measureMemory(), quotaBackendBytes || undefined),
    initialRevision: countOf(options, "initialRevision", 1, Number(JUMP_MAX)),
    historyMaxAgeMs,
    deadAfterMs,
    scrubIntervalMs,
    progressIntervalMs,
  };
}
