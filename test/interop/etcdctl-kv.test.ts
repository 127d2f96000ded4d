// Each test also runs on etcd, to show that the expected output is etcd's.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { type ServerProcess, startServer } from "../../harness/servers.js";
import { isolated } from "../support/isolated.js";

isolated(import.meta.url, () => {
  describe.each(["tenure", "etcd"])("etcdctl on %s", (program) => {
    let server: ServerProcess;
    beforeAll(async () => {
      server = await startServer(program);
    });
    afterAll(() => server?.remove());

    /** Starts etcdctl with the words of the command as its arguments. */
    function start(command) {
      const args = [
        "--endpoints",
        server.url,
        "--dial-timeout=30s",
        "--command-timeout=30s",
        ...command.split(" "),
      ];
      const child = spawn("etcdctl", args, { env: { PATH: process.env.PATH, ETCDCTL_API: "3" } });
      onTestFinished(() => void child.kill("SIGKILL"));
      const run = {
        stdin: child.stdin.on("error", () => {}),
        stdout: "",
        stderr: "",
        closed: once(child, "close"),
      };
      for (const name of ["stdout", "stderr"]) child[name].on("data", (text) => (run[name] += text));
      run.printed = (text) => vi.waitFor(() => expect(run.stdout).toContain(text), { timeout: 30_000 });
      return run;
    }

    async function succeeds(command, input) {
      const run = start(command);
      run.stdin.end(input);
      expect(await run.closed, run.stderr).toEqual([0, null]);
      return run.stdout;
    }

    async function fails(command) {
      const run = start(command);
      expect((await run.closed)[0]).toBeGreaterThan(0);
      return run.stderr;
    }

    const json = async (command) => JSON.parse(await succeeds(`${command} -w json`));

    test("put, get and del", async () => {
      expect(await succeeds("put kv/a 1")).toBe("OK\n");
      const { header } = await json("put kv/b 2");
      expect(await succeeds("put kv/a 3 --prev-kv")).toBe("OK\nkv/a\n1\n");
      expect(await succeeds("get kv/ --prefix")).toBe("kv/a\n3\nkv/b\n2\n");
      expect(await succeeds(`get kv/a --rev ${header.revision} --print-value-only`)).toBe("1\n");
      expect(await succeeds("get kv/ --prefix --sort-by MODIFY --order ASCEND --limit 1 --keys-only")).toBe(
        "kv/b\n\n",
      );
      expect(await fails("put kv/none --ignore-value")).toContain("Error: etcdserver: key not found");
      expect(await succeeds("del kv/ --prefix --prev-kv")).toBe("2\nkv/a\n3\nkv/b\n2\n");
      expect(await succeeds("get kv/a")).toBe("");
    });

    test("txn", async () => {
      const script = 'create("txn") = "0"\n\nput txn first\nget txn\n\nget txn\ndel txn\n\n';
      expect(await succeeds("txn", script)).toBe("SUCCESS\n\nOK\n\ntxn\nfirst\n");
      expect(await succeeds("txn", script)).toBe("FAILURE\n\ntxn\nfirst\n\n1\n");
    });

    test("watch, from a past revision and with a progress request", async () => {
      const { header } = await json("put watch/a 1");
      const watch = start("watch -i");
      watch.stdin.write(`watch watch/ --prefix --prev-kv --rev ${header.revision}\n`);
      await watch.printed("PUT\nwatch/a\n1\n");
      await succeeds("del watch/a");
      await watch.printed("PUT\nwatch/a\n1\nDELETE\nwatch/a\n1\nwatch/a\n\n");
      watch.stdin.write("progress\n");
      await watch.printed(`progress notify: ${header.revision + 1}\n`);
    });

    test("lease", async () => {
      const [, id] = /^lease (\w+) granted with TTL\(600s\)\n$/.exec(await succeeds("lease grant 600"));
      await succeeds(`put leased x --lease ${id}`);
      expect(await succeeds("lease list")).toBe(`found 1 leases\n${id}\n`);
      expect(await succeeds(`lease keep-alive --once ${id}`)).toBe(`lease ${id} keepalived with TTL(600)\n`);
      expect(await succeeds(`lease timetolive ${id} --keys`)).toMatch(
        /granted with TTL\(600s\), remaining\((5\d\d|600)s\), attached keys\(\[leased\]\)/,
      );
      expect(await succeeds(`lease revoke ${id}`)).toBe(`lease ${id} revoked\n`);
      expect(await succeeds("get leased")).toBe("");
      expect(await succeeds(`lease timetolive ${id}`)).toBe(`lease ${id} already expired\n`);
      expect(await fails(`lease revoke ${id}`)).toContain("etcdserver: requested lease not found");
    });

    test("compaction", async () => {
      await succeeds("put old 1");
      const { revision } = (await json("put old 2")).header;
      expect(await succeeds(`compaction ${revision} --physical`)).toBe(`compacted revision ${revision}\n`);
      for (const command of ["get", "watch"]) {
        expect(await fails(`${command} old --rev ${revision - 1}`)).toContain(
          "required revision has been compacted",
        );
      }
      expect(await fails(`compaction ${revision + 1}`)).toContain("required revision is a future revision");
    });

    test("endpoint status, endpoint health and member list", async () => {
      const [url, id, version, , isLeader, isLearner] = (await succeeds("endpoint status")).split(", ");
      expect([url, isLeader, isLearner]).toEqual([server.url, "true", "false"]);
      expect(version).toMatch(/^3\.\d+\.\d+$/);
      expect(await succeeds("member list")).toBe(
        `${id}, started, ${server.name}, ${server.peerUrl}, ${server.url}, false\n`,
      );
      expect(await json("endpoint health")).toMatchObject([{ endpoint: server.url, health: true }]);
      expect(await fails("move-leader 1234")).toContain("etcdserver: bad leader transferee");
    });
  });
});
