import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { TENURE } from "../../harness/servers.js";

const PAGE = readFileSync(new URL("../../docs/command.md", import.meta.url), "utf8");
const EXAMPLES = [...PAGE.matchAll(/^```sh\n(.*?)^```/gms)].map(([, script]) => script);

/** A line "# > text" in an example is a line of its stdout, in which any number may differ. */
export function docsSuite(sceneFor) {
  test("docs/command.md has examples", () => expect(EXAMPLES).not.toEqual([]));

  test.for(EXAMPLES.map((script) => [script.split("\n")[0], script]))(
    "docs/command.md: %s",
    async ([, script], context) => {
      const scene = sceneFor(context);
      symlinkSync(TENURE, join(scene.path, "tenure"));
      const env = { PATH: `${scene.path}:${process.env.PATH}` };
      const { code, stdout, stderr } = await scene.spawn(["sh", "-ec", script], { env }).result();
      const promised = [...script.matchAll(/^# > (.*\n)/gm)].map(([, line]) => line).join("");
      expect(code, stderr).toBe(0);
      expect(stdout.replace(/\d+/g, "N")).toBe(promised.replace(/\d+/g, "N"));
    },
  );
}
