import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { LOOPBACK, makePki } from "../../harness/pki.js";
import { reservePort } from "../../harness/ports.js";
import { STATUS } from "../../src/curator/errors.js";
import { ROUTES } from "../../src/curator/registry/routes.js";
import { jsonLines, Scene } from "../cli/harness.js";
import { send } from "./stage.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const PAGE = readFileSync(join(ROOT, "docs/curator.md"), "utf8");
const block = (language) => new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "ms").exec(PAGE)[1];

export function commands(scenario) {
  scenario("the guide's commands run, and it lists every route and error", async (stage, context) => {
    for (const name of [...ROUTES, ...Object.keys(STATUS)]) expect(PAGE).toContain(`\`${name}\``);
    const scene = new Scene(context, stage.server.url);
    let script = block("sh");
    for (const port of ["7400", "7401"]) script = script.replaceAll(`:${port}`, `:${await reservePort()}`);
    const { code, stdout, stderr } = await scene.example(script);
    expect(code, stderr).toBe(0);
    expect(stdout).toMatch(/^n1 +(STANDBY|UP) +HEALTHY +worker .* zone=a$/m);
  });

  scenario("the guide's service runs", async (stage, context) => {
    const scene = new Scene(context, stage.server.url);
    const port = await reservePort();
    const code = block("js").replace("8080", port);
    const program = scene.spawn([process.execPath, "--input-type=module", "--eval", code], { cwd: ROOT });
    await scene.says(program, "listening");
    await scene.until(async () => /^visit \d+/.test((await send(`http://127.0.0.1:${port}`)).body));
  });

  scenario(
    "with TLS and tokens, a node is run and watched through a change of leader",
    async (stage, context) => {
      const scene = new Scene(context, stage.server.url);
      const { ca, cert, key } = await (await makePki(scene.path)).issue("curator", LOOPBACK);
      writeFileSync(join(scene.path, "join"), "join-0123456789abc\n");
      Object.assign(scene.env, { TENURE_CURATOR_CACERT: ca, TENURE_OPERATOR_TOKEN: "operator-0123456789" });
      const joining = ["--join-token-file", "join"];
      const start = async (id) => {
        const flags = [
          "--listen",
          "https://127.0.0.1:0",
          "--curator-cert",
          cert,
          "--curator-key",
          key,
          "--ttl",
          "5m",
        ];
        const copy = scene.start([
          "curator",
          "--name",
          stage.name,
          "--id",
          id,
          "--json",
          ...flags,
          ...joining,
        ]);
        await scene.says(copy, "a leads");
        await scene.says(copy, '"address":"https');
        await scene.until(() => copy.stdout.endsWith("\n"));
        return Object.assign(copy, JSON.parse(copy.stdout));
      };
      const [a, b] = [await start("a"), await start("b")];
      scene.env.TENURE_CURATOR = `${b.address},${a.address}`;
      const node = (...words) => scene.run(["node", ...words]);
      const agentCommand = ["agent", "--name", "n1", "--data-dir", "n1", "--address", "10.0.0.1"];
      const refusals = [
        scene.run(agentCommand),
        scene.start(["node", "list"], { TENURE_OPERATOR_TOKEN: "wrong-0123456789ab" }).result(),
        scene.start(["node", "list"], { TENURE_CURATOR_CACERT: "" }).result(),
        node("describe", "n1"),
      ];
      expect(await Promise.all(refusals)).toMatchObject(
        [
          [1, /join token/],
          [1, /operator token/],
          [1, /certificate/],
          [3, /no node n1/],
        ].map(([code, pattern]) => ({ code, stderr: expect.stringMatching(pattern) })),
      );

      const watch = scene.start(["node", "watch", "--json"]);
      await scene.says(watch, "progress");
      const agent = scene.start([...agentCommand, ...joining]);
      await scene.says(agent, "n1 is NEW");
      await node("approve", "n1");
      a.child.kill("SIGTERM");
      expect(await a.closed).toBe(0);
      await scene.says(agent, "n1 is UP");
      // It may have come up under a, and b knows its health only from the next heartbeat.
      await scene.until(async () => (await node("list")).stdout.includes(" HEALTHY "));
      await node("label", "n1", "zone=a=b", "rack-");
      expect(
        JSON.parse((await node("list", "--json", "--state", "up", "--label", "zone")).stdout),
      ).toMatchObject([
        {
          name: "n1",
          state: "UP",
          health: "HEALTHY",
          labels: { zone: "a=b" },
          status: { address: "10.0.0.1" },
        },
      ]);
      await node("decommission", "n1");
      expect(await agent.closed).toBe(0);
      await node("delete", "n1");
      await scene.says(watch, '"delete"');
      const changes = jsonLines(watch.stdout).filter(({ type }) => type === "put" || type === "delete");
      expect(changes.map(({ node }) => node?.state)).toEqual([
        "NEW",
        "STANDBY",
        "UP",
        "UP",
        "DECOMMISSIONED",
        undefined,
      ]);
    },
  );

  scenario("unusable flags and files are refused, with what to do", async (stage, context) => {
    const scene = new Scene(context, stage.server.url);
    const nobody = ["--curator", `http://127.0.0.1:${await reservePort()}`];
    writeFileSync(join(scene.path, "node-key.pem"), "damaged");
    writeFileSync(join(scene.path, "empty"), "");
    const curator = ["curator", "--name", stage.name, "--listen"];
    for (const [words, code, pattern] of [
      [[...curator, "http://0.0.0.0:0"], 2, /needs TLS, an operator token, a join token.*--allow-insecure/],
      [[...curator, "https://127.0.0.1:0"], 2, /needs a certificate/],
      [[...curator, stage.server.url], 2, /cannot listen.*EADDRINUSE/],
      [[...curator, "http://127.0.0.1:0", "--operator-token-file", "empty"], 2, /empty must hold 16/],
      [["agent", "--name", "n1", "--data-dir", ".", ...nobody], 2, /cannot use the node's key/],
      [["node", "label", "n1", "zone", ...nobody], 2, /neither KEY=VALUE/],
      [["node", "list", ...nobody], 1, /cannot be reached/],
    ]) {
      expect(await scene.run(words)).toMatchObject({ code, stderr: expect.stringMatching(pattern) });
    }
    expect(readFileSync(join(scene.path, "node-key.pem"), "utf8")).toBe("damaged");
  });
}
