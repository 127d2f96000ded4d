import { destination, pino, stdTimeFunctions } from "pino";
import type { Logger } from "../../base/logger.js";
import type { Config } from "../config/config.js";

/** Kept while stderr cannot be written. Later lines are dropped. */
const BACKLOG_MAX_BYTES = 1024 * 1024;

/** One JSON object a line, on stderr. */
export function createLogger({ name, logLevel }: Pick<Config, "name" | "logLevel">, role = "member"): Logger {
  const stderr = destination({ fd: 2, sync: true, maxLength: BACKLOG_MAX_BYTES, retryEAGAIN: () => false });
  // A log that cannot be written, as on a full disk, is no reason to stop serving.
  stderr.on("error", () => {});
  const formatters = { level: (level: string) => ({ level }) };
  return pino(
    { level: logLevel, base: { [role]: name }, timestamp: stdTimeFunctions.isoTime, formatters },
    stderr,
  );
}
