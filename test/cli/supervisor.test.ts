// The windows that a real server cannot be made to hit. The guard is a built file, so this tests dist/.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Supervisor } from "../../dist/tools/guard/supervisor.js";
import { scratchDirectory } from "../support/scratch.js";

const PATIENCE = { timeout: 30_000 };

async function supervise(state, script, onStuck = () => {}) {
  const started = join(scratchDirectory(), "started");
  const signal = new AbortController().signal;
  const tenure = { token: 1n, held: true, remainingMs: 60_000, signal, onRenew() {}, ...state };
  const job = { command: ["sh", "-c", `: >"$0"; ${script}`, started], ttlMs: 60_000, graceMs: 0 };
  return { supervisor: await Supervisor.start(tenure, job, onStuck), started: () => existsSync(started) };
}

test.for([
  ["has ended", { held: false, signal: AbortSignal.abort(new Error("it ended")) }, /it ended/],
  ["is about to run out", { remainingMs: 1000 }, /not renewed in time/],
])("a command does not start on a tenure that %s", async ([, state, reason]) => {
  const { supervisor, started } = await supervise(state, "");
  expect((await supervisor.finished).interruption).toMatch(reason);
  expect(started()).toBe(false);
});

test("a group that cannot be killed is reported, and holds up the release until it ends", async () => {
  const onStuck = vi.fn();
  const { supervisor, started } = await supervise({}, "exec sleep 60", onStuck);
  await expect.poll(started, PATIENCE).toBe(true);
  // As if its processes were another user's.
  const kill = vi.spyOn(process, "kill").mockImplementation(() => {
    throw Object.assign(new Error("kill EPERM"), { code: "EPERM" });
  });
  onTestFinished(() => kill.mockRestore());
  const onFinished = vi.fn();
  void supervisor.finished.then(onFinished);
  supervisor.stop("SIGTERM");
  await expect.poll(() => onStuck.mock.calls, PATIENCE).toHaveLength(1);
  const [[group, pids]] = onStuck.mock.calls;
  expect(pids).toContain(group);
  expect(onFinished).not.toHaveBeenCalled();
  kill.mockRestore();
  process.kill(-group, "SIGKILL");
  expect(await supervisor.finished).toEqual({ exitCode: 137, interruption: undefined });
});
