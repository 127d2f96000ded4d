import { onTestFinished } from "vitest";
import { makeDirectory } from "../../harness/directory.js";

export { makeDirectory };

/** An empty directory that is deleted when the running test ends. */
export function scratchDirectory() {
  const { path, remove } = makeDirectory();
  onTestFinished(remove);
  return path;
}
