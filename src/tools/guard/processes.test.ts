import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { readFromPs, readProcesses } from "./processes.js";

// macOS reads the table through `ps`, which Linux can test if it has one.
const readers = existsSync("/bin/ps") ? { readProcesses, readFromPs } : { readProcesses };

test.each(Object.keys(readers))("%s tells a zombie from a running process", async (name) => {
  const read = readers[name];
  // The child exits only once the shell has become `sleep`, which never reaps it.
  const script = "exec 3<&0; (read _ <&3) & echo $!; exec sleep 60";
  const parent = spawn("/bin/sh", ["-c", script], { detached: true });
  onTestFinished(() => parent.kill("SIGKILL"));
  const pid = Number(await once(parent.stdout, "data"));
  await expect.poll(() => read(parent.pid), { timeout: 30_000 }).toMatchObject([{ name: "sleep" }]);
  expect(await read(pid)).toMatchObject([{ pid, parent: parent.pid, group: parent.pid, running: true }]);
  parent.stdin.end();
  await expect.poll(() => read(pid), { timeout: 30_000 }).toMatchObject([{ pid, running: false }]);
  expect((await read()).filter(({ group }) => group === parent.pid)).toHaveLength(2);
});
