import { constants } from "node:os";
import { expect, test } from "vitest";
import { TENURE } from "../../harness/servers.js";
import { readProcesses } from "../../src/tools/guard/processes.js";
import { isRunning, isStopped, jsonLines } from "./harness.js";

export function lockSuite(sceneFor) {
  test.for(["run", "lock"])("%s passes on arguments, stdio, token and exit code", async (verb, context) => {
    const scene = sceneFor(context);
    const script = 'cat; echo "$TENURE_TOKEN" "$@"; echo oops >&2; exit 7';
    const args = [verb, scene.name, "--ttl", "1h", "--", "sh", "-c", script, "sh", "a  b", "--json", "$X"];
    const { code, stdout, stderr } = await scene.run(args, "input\n");
    const [, token] = /won \S+ with token (\d+)/.exec(stderr);
    expect([code, stdout]).toEqual([7, `input\n${token} a  b --json $X\n`]);
    expect(stderr).toContain("oops\n");
    expect(await scene.run(["leader", scene.name])).toMatchObject({ code: 3, stdout: "no leader\n" });
  });

  test.for(["run", "lock"])(
    "%s with no -- gives the command all that follows its first word",
    async (verb, context) => {
      const scene = sceneFor(context);
      const words = ["-h", "--id", "7", "--json", "--", "--version", "-V", "--ttl", "--help"];
      const args = [verb, "--ttl", "1h", scene.name, "--id", "me", "--grace=1s", "printf", "%s\\n", ...words];
      const { code, stdout, stderr } = await scene.run(args);
      expect([code, stdout]).toEqual([0, `${words.join("\n")}\n`]);
      expect(stderr).toMatch(/^tenure: won .* as me /);
    },
  );

  test.for([9, 34, 64])(
    "a command that signal %i kills gives 128 more, and no word from a shell",
    async (signal, context) => {
      context.skip(signal > 31 && process.platform !== "linux", "there are no real-time signals");
      const scene = sceneFor(context);
      const { code, stderr } = await scene.run([
        "lock",
        scene.name,
        "--json",
        "sh",
        "-c",
        `kill -${signal} $$`,
      ]);
      expect(code).toBe(128 + signal);
      expect(jsonLines(stderr)).toMatchObject([{ event: "won" }, { event: "finished", exitCode: code }]);
    },
  );

  test("a command leads its process group, so it cannot leave it, and SIGINT ends it", async (context) => {
    const scene = sceneFor(context);
    const holder = scene.start(["lock", scene.name, "--grace", "1h", "sh", "-c", "echo $$; exec sleep 60"]);
    await scene.until(() => holder.stdout.endsWith("\n"));
    const pid = Number(holder.stdout);
    expect(await readProcesses(pid)).toMatchObject([{ group: pid }]);
    holder.child.kill("SIGINT");
    expect(await holder.closed).toBe(130);
  });

  test("what a command leaves behind is killed before the lock is let go", async (context) => {
    const scene = sceneFor(context);
    const script = "trap '' TERM; sleep 60 >/dev/null 2>&1 & echo $!; kill -s USR1 $$";
    const args = ["lock", scene.name, "--json", "--grace", "300ms", "--", "sh", "-c", script];
    const holder = scene.start(args);
    await scene.says(holder, '"finished"');
    expect(await isRunning(Number(holder.stdout))).toBe(false);
    const code = await holder.closed;
    expect(code).toBe(128 + constants.signals.SIGUSR1);
    expect(jsonLines(holder.stderr)).toMatchObject([{ event: "won" }, { event: "finished", exitCode: code }]);
  });

  test("signals reach the command, and a child that cleans up is given the time", async (context) => {
    const scene = sceneFor(context);
    const child = "trap 'sleep 0.3; echo cleaned; exit' TERM; echo ready; sleep 60 & wait";
    const script = `trap 'echo hup' HUP; trap 'echo usr1' USR1; sh -c "$0" & while ! wait; do :; done`;
    const holder = scene.start(["run", scene.name, "--grace", "1h", "--", "sh", "-c", script, child]);
    await scene.says(holder, "ready");
    holder.child.kill("SIGHUP");
    await scene.says(holder, "hup");
    holder.child.kill("SIGUSR1");
    await scene.says(holder, "usr1");
    holder.child.kill("SIGTERM");
    expect(await holder.result()).toMatchObject({ code: 143, stdout: "ready\nhup\nusr1\ncleaned\n" });
  });

  test("--no-wait, --timeout and a signal each end a wait, and leave no key", async (context) => {
    const scene = sceneFor(context);
    scene.contend("lock", "a", ["--grace", "0"]);
    const { token } = await scene.job("a");
    const attempt = (...flags) => scene.start(["lock", scene.name, ...flags, "--", "echo", "ran"]);
    const [impatient, timed, patient] = [attempt("--no-wait"), attempt("--timeout", "3s"), attempt()];
    await scene.says(patient, "waiting for");
    patient.child.kill("SIGINT");
    expect(await Promise.all([impatient, timed, patient].map((each) => each.result()))).toMatchObject([
      { code: 124, stdout: "", stderr: expect.stringContaining(`is held by a (token ${token})`) },
      { code: 124, stdout: "", stderr: expect.stringContaining("within 3 s") },
      { code: 130, stdout: "" },
    ]);
    const { stdout } = await scene.run(["get", `${scene.name}/`, "--prefix", "--json"]);
    expect(jsonLines(stdout)).toMatchObject([{ createRevision: String(token) }]);
  });

  test("a waiter that loses its place does not run, and queues again", async (context) => {
    const scene = sceneFor(context);
    scene.contend("lock", "a", ["--grace", "0"]);
    const { token } = await scene.job("a");
    const b = scene.contend("lock", "b");
    await scene.says(b, "waiting for");
    const { stdout } = await scene.run(["get", `${scene.name}/`, "--prefix", "--json"]);
    await scene.run(["del", jsonLines(stdout).find((entry) => entry.createRevision !== String(token)).key]);
    await scene.until(() => /trying again.*\n.*waiting for/.test(b.stderr));
    expect(scene.beats("b")).toEqual([]);
  });

  test("a command that finishes while tenure is frozen keeps its exit code", async (context) => {
    const scene = sceneFor(context);
    const script = "echo ready; read _; exit 5";
    const holder = scene.start(["run", scene.name, "--ttl", "4s", "--", "sh", "-c", script]);
    await scene.says(holder, "ready");
    holder.child.kill("SIGSTOP");
    holder.child.stdin.end("\n");
    expect(await scene.run(["lock", scene.name, "--", "true"])).toMatchObject({ code: 0 });
    holder.child.kill("SIGCONT");
    expect(await holder.result()).toMatchObject({ code: 5, stdout: "ready\n" });
  });

  test("Ctrl-Z stops the command with tenure, and fg resumes both", async (context) => {
    const scene = sceneFor(context);
    // SIGTSTP stops only a process that a shell with job control has started.
    const script = 'set -m; "$@" & set +m; echo $!; read _';
    const args = ["lock", scene.name, "--ttl", "1m", "--", "sh", "-c", "echo $$; exec sleep 60"];
    const shell = scene.spawn(["bash", "-c", script, "bash", process.execPath, TENURE, ...args]);
    await scene.until(() => /^\d+\n\d+\n$/.test(shell.stdout));
    const pids = shell.stdout.trim().split("\n").map(Number);
    const [tenure] = pids;
    process.kill(tenure, "SIGTSTP");
    await scene.until(() => pids.every(isStopped));
    process.kill(tenure, "SIGCONT");
    await scene.until(() => !pids.some(isStopped));
    process.kill(tenure, "SIGTERM");
    shell.child.stdin.end();
    expect((await shell.result()).stderr).toContain("the command ended with code 143");
  });

  test("leader names the holder, and --follow each change", async (context) => {
    const scene = sceneFor(context);
    const follower = scene.start(["leader", scene.name, "--follow", "--json"]);
    await scene.says(follower, "null\n");
    const holder = scene.contend("run", "a", ["--value", "red\x1b[31m", "--grace", "0"]);
    const { token } = await scene.job("a");
    expect((await scene.run(["leader", scene.name])).stdout).toBe(`a (token ${token}): red\\x1b[31m\n`);
    holder.child.kill("SIGTERM");
    await scene.says(follower, "}\nnull\n");
    expect(jsonLines(follower.stdout)).toEqual([
      null,
      { id: "a", value: "red\x1b[31m", token: `${token}` },
      null,
    ]);
  });
}
