import { expect, test } from "vitest";
import { Scope } from "../../../client/signals.js";
import { gather } from "./gather.js";
import { judge } from "./judge.js";
import { Reader } from "./reader.js";

const ANSWERS = {
  "agent/members": [{ Name: "a", Status: 1, Tags: { id: "a", role: "consul" } }],
  "operator/raft/configuration": { Servers: [{ ID: "a", Node: "a", Leader: true, Voter: true }] },
  "operator/autopilot/health": { Servers: [{ ID: "a", Healthy: true }] },
  "session/list": [],
};

test.each([
  [["good"], "healthy"],
  [["good", "cut-off"], "unknown"],
])("through the agents %j, the verdict is %s", async (origins, verdict) => {
  const send = async (origin, { path }) =>
    origin === "cut-off" && path !== "agent/members"
      ? { status: 500, body: "No known Consul servers" }
      : { status: 200, body: JSON.stringify(ANSWERS[path.replace(/\?.*/, "")]) };
  const report = judge(await gather(new Reader({ send }, new Scope()), origins));
  expect(report.verdict).toBe(verdict);
  expect(report.findings.some(({ message }) => message.includes("cut-off"))).toBe(verdict === "unknown");
});
