import { execFileSync } from "node:child_process";
import { chownSync } from "node:fs";
import { join } from "node:path";
import { test } from "vitest";
import { scenesOn } from "../cli/harness.js";
import { blocksOf, follow } from "../support/guide.js";
import { postgresOwner, postgresProgram } from "../support/postgres.js";
import { scratchDirectory } from "../support/scratch.js";

const sceneFor = scenesOn("tenure");

test("PostgreSQL, fenced as the guide says, refuses a former holder's write", async (context) => {
  const cwd = scratchDirectory();
  const owner = postgresOwner();
  if (owner.uid !== undefined) chownSync(cwd, owner.uid, owner.gid);
  const postgres = (name, ...args) =>
    execFileSync(postgresProgram(name), ["-D", join(cwd, "data"), ...args], { cwd, ...owner });
  postgres("initdb", "--no-sync", "--auth=trust", "--username=postgres");
  postgres("pg_ctl", "start", "--log=log", `--options=-h '' -k ${cwd}`);
  context.onTestFinished(() => void postgres("pg_ctl", "stop", "--mode=immediate"));

  const scene = sceneFor(context);
  Object.assign(scene.env, { PGHOST: cwd, PGUSER: "postgres" });
  await follow(scene, blocksOf("fencing", "sh").join(""));
});
