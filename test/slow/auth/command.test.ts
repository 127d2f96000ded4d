import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { TENURE } from "../../../harness/servers.js";
import { Scene } from "../../cli/harness.js";
import { ROOT, secured } from "../../support/auth.js";
import { MANY_STARTS, started } from "../../support/members.js";

const PAGE = readFileSync(new URL("../../../docs/auth.md", import.meta.url), "utf8");
const block = (language) => new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "ms").exec(PAGE)[1];

test("the examples of docs/auth.md print what it says", MANY_STARTS, async (context) => {
  const scene = new Scene(context, (await started(1))[0].url);
  symlinkSync(TENURE, join(scene.path, "tenure"));
  const script = block("sh");
  const shell = scene.spawn(["sh", "-ec", script], { env: { PATH: `${scene.path}:${process.env.PATH}` } });
  const { code, stdout, stderr } = await shell.result();
  expect(code, stderr).toBe(0);
  expect(stdout).toContain([...script.matchAll(/^# > (.*\n)/gm)].map(([, line]) => line).join(""));

  const program = scene.spawn([process.execPath, "--input-type=module", "--eval", block("js")], {
    cwd: fileURLToPath(new URL("../../..", import.meta.url)),
    env: { TENURE_USER: "scheduler", TENURE_PASSWORD: "another password" },
  });
  expect(await program.result()).toEqual({ code: 0, stdout: "permission\n", stderr: "" });
});

test("the other commands for users and roles", MANY_STARTS, async (context) => {
  const scene = new Scene(context, (await secured("tenure", 1)).endpoints);
  expect((await scene.run(["auth", "status"])).stdout).toBe("Authentication is on.\n");
  Object.assign(scene.env, { TENURE_USER: ROOT.user, TENURE_PASSWORD: ROOT.password });
  const steps = [
    ["user passwd ann", 0, "Changed the password of ann.", "new\n"],
    ["user get ann --user ann:new", 0, "ann\n"],
    ["user list --user ann:new", 1, 'user "ann": it needs the role root'],
    ["user add empty", 2, "the new password is empty", "\n"],
    ["user add box --certificate-only", 0, "Added user box."],
    ["user delete root", 1, "invalid auth management"],
    ["user delete ann", 0, "Deleted user ann."],
    ["user list --json", 0, '{"users":["box","root"]}'],
    ["role grant-permission ann read b a", 2, "the end must sort after the key"],
    ["role grant-permission ann read x --from-key", 0, 'Role ann has read on the keys from "x" on.'],
    ["role revoke-permission ann ann/ --prefix", 0, "has lost its permission"],
    ["role get ann --json", 0, '{"permissions":[{"type":"read","key":"x","rangeEnd":"\\u0000"}]}'],
    ["user revoke-role box ann", 1, "role is not granted to the user"],
    ["role delete ann", 0, "Deleted role ann."],
    ["auth disable", 0, "Authentication is off."],
    ["role list", 0, "root\n"],
  ];
  for (const [line, code, text, input] of steps) {
    const result = await scene.run(line.split(" "), input);
    expect([result.code, result.stdout + result.stderr], line).toEqual([code, expect.stringContaining(text)]);
  }
});
