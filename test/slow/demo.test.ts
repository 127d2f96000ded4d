import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratchDirectory } from "../support/scratch.js";

vi.setConfig({ testTimeout: 120_000 });

const PATIENCE = { timeout: 45_000 };

/** Runs the demo in a process group of its own, which all that it starts inherit. */
function startDemo() {
  const temporary = scratchDirectory();
  const child = spawn("npm", ["run", "--silent", "demo"], {
    detached: true,
    env: { ...process.env, TMPDIR: temporary },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const signalGroup = (signal) => {
    try {
      return process.kill(-child.pid, signal);
    } catch {
      return false;
    }
  };
  onTestFinished(() => void signalGroup("SIGKILL"));
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  const closed = once(child, "close");
  const directories = () => readdirSync(temporary).filter((name) => name.startsWith("tenure-"));
  return {
    child,
    async reach(text) {
      await vi.waitFor(() => expect(output).toContain(text), PATIENCE);
      expect(signalGroup(0)).toBe(true);
      expect(directories()).toHaveLength(1);
      return output;
    },
    /** Also checks that no process and no data is left. */
    async end() {
      const [code] = await closed;
      await vi.waitFor(() => expect(signalGroup(0)).toBe(false), PATIENCE);
      expect(directories()).toEqual([]);
      return { code, output };
    },
  };
}

test("the demo tells its story with three holders and rising tokens, and cleans up", async () => {
  const { code, output } = await startDemo().end();
  expect(code, output).toBe(0);
  const story = [
    "member [abc] is the Raft leader",
    "(?<first>web-\\d) is elected with token (?<firstToken>\\d+),",
    "kill -9 \\k<first>",
    "(?<second>web-\\d) is elected [\\d.]+ m?s later, with token (?<secondToken>\\d+)\n",
    "kill -9 member [abc]",
    "\\k<second> has kept its tenure",
    '\\k<second> writes "third" with token \\k<secondToken>: accepted',
    '\\k<second> sends "stale" with token \\k<secondToken>;',
    '(?<third>web-\\d) writes "fresh" with token (?<thirdToken>\\d+): accepted',
    "the store refuses it",
    'the key still holds "fresh"',
  ];
  const told = new RegExp(story.join(".*"), "s").exec(output)?.groups;
  expect(told, output).toBeDefined();
  expect(new Set([told.first, told.second, told.third]).size).toBe(3);
  expect(Number(told.secondToken)).toBeGreaterThan(Number(told.firstToken));
  expect(Number(told.thirdToken)).toBeGreaterThan(Number(told.secondToken));
});

test("the demo fails when events depart from its story, and cleans up", async () => {
  const demo = startDemo();
  const [, pid] = /member a \(pid (\d+)\)/.exec(await demo.reach("campaign"));
  process.kill(Number(pid), "SIGKILL");
  const { code, output } = await demo.end();
  expect(code).toBe(1);
  expect(output).toContain("The demo failed");
  expect(output).not.toContain("the store refuses it");
});

test("an interrupted demo cleans up, even if the signal reaches none of its children", async () => {
  const demo = startDemo();
  await demo.reach("campaign");
  demo.child.kill("SIGINT");
  expect((await demo.end()).code).toBe(130);
});
