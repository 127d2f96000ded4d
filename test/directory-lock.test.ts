import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Worker } from "node:worker_threads";
import { expect, onTestFinished, test } from "vitest";
import { openFileDisk } from "../src/server/disk/file-disk.js";
import { scratchDirectory } from "./support/scratch.js";

const MODULE = new URL("../dist/server/disk/file-disk.js", import.meta.url).href;

/** Says "ready", and then tries for the lock of each path that it is sent, and keeps it. */
const CONTENDER = `
  import { createInterface } from "node:readline";
  import { openFileDisk } from ${JSON.stringify(MODULE)};
  const held = [];
  if (process.argv[1] === "unprivileged" && process.getuid() === 0) process.setuid(65534);
  console.log("ready");
  for await (const path of createInterface(process.stdin)) {
    console.log(await openFileDisk(path).then((disk) => held.push(disk) && "won",
      (error) => error.kind === "locked" ? error.kind : error.message));
  }`;

async function contender(...args) {
  const child = spawn(process.execPath, ["--input-type=module", "--eval", CONTENDER, ...args], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const exited = once(child, "close");
  const kill = () => {
    child.kill("SIGKILL");
    return exited;
  };
  onTestFinished(kill);
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  await lines.next();
  const contend = async (path) => {
    child.stdin.write(`${path}\n`);
    return (await lines.next()).value;
  };
  return { child, exited, kill, contend };
}

const attempt = (path) =>
  openFileDisk(path).then(
    (disk) => disk.close().then(() => "won"),
    (error) => error.kind,
  );

test.each([
  ["short", "data"],
  ["long", `${"é".repeat(100)}/${"x".repeat(200)}`],
])("with a %s path, a second process is refused until the first is killed", async (_, relative) => {
  const path = join(scratchDirectory(), relative);
  const holder = await contender();
  expect(await holder.contend(path)).toBe("won");
  expect(await attempt(path)).toBe("locked");
  await holder.kill();
  expect(await attempt(path)).toBe("won");
  expect(readdirSync(path).filter((name) => name !== "lock")).toEqual([]);
});

test("a frozen holder keeps the lock, also after more tries than a socket's backlog holds", async () => {
  const path = scratchDirectory();
  const holder = await contender();
  await holder.contend(path);
  holder.child.kill("SIGSTOP");
  for (let round = 0; round < 600; round++) expect(await attempt(path)).toBe("locked");
  holder.child.kill("SIGCONT");
  expect(await attempt(path)).toBe("locked");
});

test("the lock goes with the directory, under whatever path it is reached", async () => {
  const root = scratchDirectory();
  await (await contender()).contend(join(root, "first"));
  renameSync(join(root, "first"), join(root, "second"));
  symlinkSync(join(root, "second"), join(root, "link"));
  expect([await attempt(join(root, "second")), await attempt(join(root, "link"))]).toEqual([
    "locked",
    "locked",
  ]);
});

test("of racing processes exactly one wins, also over a dead holder's lock", async () => {
  const root = scratchDirectory();
  const [dead, ...racers] = await Promise.all(Array.from({ length: 4 }, () => contender()));
  const paths = Array.from({ length: 10 }, (_, round) => join(root, `${round}`));
  for (const path of paths.slice(5)) await dead.contend(path);
  await dead.kill();
  for (const path of paths) {
    const outcomes = await Promise.all(racers.map((racer) => racer.contend(path)));
    expect(outcomes.sort()).toEqual(["locked", "locked", "won"]);
  }
});

test("a directory that cannot be written is refused with the cause and the next step", async () => {
  const path = scratchDirectory();
  chmodSync(path, 0o555);
  const { contend } = await contender("unprivileged");
  for (const each of [path, join(path, "below")]) {
    expect(await contend(each)).toMatch(/as the data directory: EACCES.*Let this user read and write/);
  }
});

test("the lock does not keep its process alive", async () => {
  const holder = await contender();
  expect(await holder.contend(scratchDirectory())).toBe("won");
  holder.child.stdin.end();
  expect(await holder.exited).toEqual([0, null]);
});

test("a worker thread holds the lock until it is terminated", async () => {
  const path = scratchDirectory();
  const source = `
    const { parentPort, workerData } = require("node:worker_threads");
    import(workerData.module).then(async ({ openFileDisk }) => {
      const disk = await openFileDisk(workerData.path);
      parentPort.on("message", () => disk.close());
      parentPort.postMessage("won");
    });`;
  const worker = new Worker(source, { eval: true, workerData: { module: MODULE, path } });
  onTestFinished(() => worker.terminate());
  await once(worker, "message");
  expect(await attempt(path)).toBe("locked");
  await worker.terminate();
  expect(await attempt(path)).toBe("won");
});
