import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type ServerProcess, TENURE } from "../../harness/servers.js";
import { scratchDirectory } from "./scratch.js";

/**
 * Starts a member again, such that it stores the value "wrong" whenever it applies a put of the key "bad". So
 * rebuilding its state from its files goes wrong in the same way, and only another member can put it right.
 */
export async function restartFaulty(member: ServerProcess): Promise<void> {
  const preload = join(scratchDirectory(), "fault.mjs");
  const source = `
    import { State } from ${JSON.stringify(join(dirname(TENURE), "../state/state.js"))};
    const { apply } = State.prototype;
    State.prototype.apply = function (index, operation, answered) {
      const bad = operation.case === "put" && String(Buffer.from(operation.value.key)) === "bad";
      const wrong = bad && { ...operation, value: { ...operation.value, value: Buffer.from("wrong") } };
      return apply.call(this, index, wrong || operation, answered);
    };`;
  writeFileSync(preload, source);
  await member.kill("SIGTERM");
  member.command.splice(1, 0, "--import", preload);
  await member.start();
}
