// The guide, followed as a reader would. Its chapter on fencing needs PostgreSQL, and is in test/interop/.
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { reservePort } from "../../harness/ports.js";
import { Scene, scenesOn } from "../cli/harness.js";
import { blocksOf, follow } from "../support/guide.js";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const sceneFor = scenesOn("tenure");

test("the commands of the first lock print what the guide says", async (context) => {
  await follow(sceneFor(context), blocksOf("first-lock", "sh").join(""));
});

test.for(["first-lock", "choosing-an-engine"])(
  "the programs of %s print what they say",
  async (chapter, context) => {
    const scene = sceneFor(context);
    for (const code of blocksOf(chapter, "js")) {
      const stdout = [...code.matchAll(/\/\/ prints: (.*\n)/g)].map(([, line]) => line).join("");
      const program = scene.spawn([process.execPath, "--input-type=module", "--eval", code], { cwd: ROOT });
      expect(await program.result()).toEqual({ code: 0, stdout, stderr: "" });
    }
  },
);

test("the guide's cluster forms, outlives a member, is backed up and is found healthy", async (context) => {
  const script = [...blocksOf("cluster", "sh"), ...blocksOf("when-it-breaks", "sh")].join("");
  const ports = new Map();
  for (const [port] of script.matchAll(/(?<=:)\d{5}/g))
    ports.set(port, ports.get(port) ?? (await reservePort()));

  const stdout = await follow(
    new Scene(context, ""),
    script.replaceAll(/(?<=:)\d{5}/g, (port) => ports.get(port)),
  );
  expect(stdout).toMatch(
    /serves, at feature level 2, with \d of 3 voters healthy.*stored at revision \d{16}.*3 of 3 voters healthy/s,
  );
});
