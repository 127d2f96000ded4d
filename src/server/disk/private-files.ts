import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import type { Logger } from "../../base/logger.js";

/** A member makes its files private, but a copy of them, or a directory made for it, may not be. */
export async function warnIfShared(dataDir: string, logger: Logger): Promise<void> {
  if (process.platform === "win32") return;
  const { mode } = await stat(dataDir);
  // A file may be deleted meanwhile.
  const files = await Promise.all(
    (await readdir(dataDir)).map((name) => stat(join(dataDir, name)).catch(() => {})),
  );
  const reachable = (mode & 0o011) !== 0 && files.some((file) => file?.isFile() && (file.mode & 0o066) !== 0);
  if (reachable || (mode & 0o022) !== 0) {
    logger.warn({ dataDir }, "other users can read or change the data directory; run `chmod -R go=` on it");
  }
}
