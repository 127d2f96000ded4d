import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { callConsul } from "../../support/consul.js";
import { clusterOf, doctor } from "../../support/doctor.js";

test("doctor lists Consul's sessions that have no TTL, with a command that destroys one", async () => {
  const members = await clusterOf("tenure", 1);
  const call = (...request) => callConsul(members[0], "PUT", ...request);
  await call("session/create", { TTL: "1h" });
  const { ID } = await call("session/create", { Name: "nightly" });
  await call(`kv/jobs/backup?acquire=${ID}`);
  const found = async () =>
    (await doctor(members)).findings.find(({ code }) => code === "session-without-ttl");
  const { severity, keys, next } = await found();
  expect([severity, keys]).toEqual([
    "note",
    [{ key: ID, detail: `"nightly" on ${members[0].name}; holds "jobs/backup"` }],
  ]);
  execFileSync("sh", ["-c", next.split("`")[1].replace(/ID$/, ID)], { stdio: "ignore" });
  expect(await found()).toBeUndefined();
});
