import { expect, test } from "vitest";
import { connect } from "../../src/client/index.js";
import { jsonLines } from "./harness.js";

const BINARY = Buffer.from([0xff, 0, 10, 0x1b]);

export function kvSuite(sceneFor) {
  test("a binary value survives, and watch replays each change", async (context) => {
    const scene = sceneFor(context);
    const key = scene.name;
    const { revision } = JSON.parse((await scene.run(["put", key, "--json"], BINARY)).stdout);
    const [raw, json] = [scene.start(["get", key]), scene.start(["get", key, "--json"])];
    await Promise.all([raw.closed, json.closed]);
    expect(raw.bytes).toEqual(BINARY);
    const valueBase64 = BINARY.toString("base64");
    expect(jsonLines(json.stdout)).toEqual([
      { key, valueBase64, createRevision: revision, modRevision: revision, version: "1" },
    ]);

    const watcher = scene.start(["watch", key, "--from-revision", revision]);
    const deletion = JSON.parse((await scene.run(["del", key, "--json"])).stdout);
    await scene.says(watcher, "delete");
    expect(watcher.stdout).toBe(
      `${revision}\tput\t${key}\t\\xff\\x00\\n\\x1b\n${deletion.revision}\tdelete\t${key}\n`,
    );
    expect(await scene.run(["get", key])).toMatchObject({ code: 3, stdout: "" });

    watcher.child.stdout.destroy();
    await scene.run(["put", key, "unread"]);
    expect(await watcher.result()).toMatchObject({ code: 0, stderr: "" });
  });

  test("--prefix covers more keys than one page, and no others", async (context) => {
    const scene = sceneFor(context);
    const keys = Array.from({ length: 600 }, (_, index) => `${scene.name}/${1000 + index}`);
    const client = await connect(scene.env.TENURE_ENDPOINTS);
    await Promise.all([...keys, `${scene.name}0`].map((key) => client.kv.put(key, "żółw")));
    await client.close();
    const listing = await scene.run(["get", `${scene.name}/`, "--prefix"]);
    expect(listing.stdout).toBe(keys.map((key) => `${key}\tżółw\n`).join(""));
    expect((await scene.run(["del", `${scene.name}/`, "--prefix"])).stdout).toBe("deleted 600 keys\n");
  });

  test("a value that is too large gets one line", async (context) => {
    const scene = sceneFor(context);
    const { code, stderr } = await scene.run(["put", scene.name], Buffer.alloc(1_800_000));
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^tenure: .*large.*\n$/)]);
  });
}
