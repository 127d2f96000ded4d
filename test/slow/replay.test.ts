import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { playSeed } from "../../sim/runner/outcome.js";

const FOUR_SEEDS = { timeout: 240_000 };

const node = (...args) => promisify(execFile)(process.execPath, args);

test(
  "a seed replays exactly, after other seeds and in another process, and another seed differs",
  FOUR_SEEDS,
  async () => {
    const first = await playSeed(7);
    const other = await playSeed(8);
    expect(await playSeed(7)).toEqual(first);
    expect(other.digest).not.toBe(first.digest);

    await node("scripts/build.js", "--tools");
    const { stdout } = await node("build/sim/main.js", "--seed", "7");
    expect(stdout).toMatch(new RegExp(`^seed 7 passed: .* trace ${first.digest}\n$`));
  },
);
