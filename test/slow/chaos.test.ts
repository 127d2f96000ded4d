// `npm run chaos` as an operator runs it: on Tenure, on etcd, with planted bugs, and cut short.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { isFrozen } from "../../chaos/proc.js";
import { scratchDirectory } from "../support/scratch.js";

vi.setConfig({ testTimeout: 600_000 });
const WAIT = { timeout: 120_000, interval: 100 };

function start(flags: string, ...bugs: string[]) {
  const [scratch, out] = [scratchDirectory(), scratchDirectory()];
  const args = [...flags.split(" "), "--out", out, ...bugs.flatMap((bug) => ["--plant", bug])];
  const child = spawn(process.execPath, ["build/chaos/main.js", ...args], {
    env: { ...process.env, TMPDIR: scratch },
  });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  const closed = once(child, "close");
  onTestFinished(() => void child.kill());
  /** Every process of the run has inherited that variable. */
  const pids = () =>
    readdirSync("/proc").filter((pid) => {
      try {
        return readFileSync(`/proc/${pid}/environ`, "utf8").includes(`TMPDIR=${scratch}`);
      } catch {
        return false;
      }
    });
  const ended = async () => {
    const [code] = await closed;
    await vi.waitFor(() => expect(pids()).toEqual([]), WAIT);
    expect(readdirSync(scratch)).toEqual([]);
    const illegal = [...output.matchAll(/^illegal at \S+ ([a-z ]+?)(?::| \()/gm)].map(([, check]) => check);
    return { code, output, illegal, out };
  };
  return { child, pids, ended };
}

test("Tenure keeps its promises", async () => {
  const { code, output, out } = await start("--seed 725 --duration 45s").ended();
  expect(code, output).toBe(0);
  expect(readdirSync(out)).toEqual(["timeline.html"]);
  expect(readFileSync(join(out, "timeline.html"), "utf8")).toMatch(/leads in term.*holds token/s);
});

test("etcd runs under the same faults", async () => {
  const { code, output } = await start("--against etcd --seed 1868 --duration 8s").ended();
  expect(code, output).toBe(0);
});

test("each planted bug is caught by its own check", async () => {
  const catchers = {
    "apply every put twice": ["writes"],
    "repeat a revision when a watch resumes": ["watches"],
    "hold a lock long past its lease": ["one holder", "no early end"],
    "let the resource ignore tokens": ["fenced resource"],
    "send a fenced write without its fence": ["fenced store"],
    "flip a bit on one member, and never scrub": ["equal hashes"],
  };
  // This seed's first round kills every member, so that each watch resumes, and freezes a holder.
  const flags = "--seed 2619 --faults kill,freeze-holder --duration 1s --keep-going";
  const { code, output, illegal, out } = await start(flags, ...Object.keys(catchers)).ended();
  // "rising tokens" fails too if the frozen client was also waiting for the other lock.
  const caught = illegal.filter((check) => check !== "rising tokens");
  expect(caught.sort(), output).toEqual(Object.values(catchers).flat().sort());
  expect(code).toBe(1);
  expect(readFileSync(join(out, "logs/a.log"), "utf8")).toContain("cluster formed");
  expect(readFileSync(join(out, "timeline.html"), "utf8")).toContain('class="mark illegal"');
});

// A run ends with the round that shows the bug, so these take seconds.
test.each([
  ["serve every read as a stale one", "linearizable", "split"],
  ["flip a bit on one member", "no quarantine", "freeze-holder"],
  ["halt one member", "no halt", "freeze-holder"],
])("%s: %s fails", async (bug, check, faults) => {
  const { code, output, illegal } = await start(`--seed 1 --faults ${faults} --duration 5m`, bug).ended();
  expect(illegal, output).toContain(check);
  expect(code).toBe(1);
});

test("a wait that runs out is unknown, not ok", async () => {
  // A frozen holder's lease alone lasts longer.
  const { code, output } = await start("--faults freeze-holder --patience 1s").ended();
  expect(output).toMatch(/^unknown at \S+ recovery: waited 1 s for/m);
  expect(code).toBe(3);
});

test.each(["SIGINT", "SIGKILL"] as const)("%s leaves nothing behind, frozen or not", async (signal) => {
  const { child, pids, ended } = start("--seed 1 --faults freeze --duration 10m");
  await vi.waitFor(() => expect(pids().some((pid) => isFrozen(Number(pid)))).toBe(true), WAIT);
  child.kill(signal);
  const { code, output, out } = await ended();
  expect(code).toBe(signal === "SIGINT" ? 130 : null);
  expect(output).toMatch(/^unknown: /m);
  expect(existsSync(join(out, "timeline.html"))).toBe(true);
});
