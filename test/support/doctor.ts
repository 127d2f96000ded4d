import { expect, onTestFinished } from "vitest";
import { startCluster } from "../../harness/servers.js";
import { openTarget } from "../../src/client/engines/etcd/target.js";
import { KV } from "../../src/protocol/generated/etcd_pb.js";
import { examine } from "../../src/tools/doctor/index.js";
import { tenure } from "./commands.js";
import { dial } from "./grpc.js";
import { pair } from "./members.js";

export async function clusterOf(program, size, flags = []) {
  const cluster = await startCluster(program, size, flags);
  onTestFinished(cluster.remove);
  return cluster.members;
}

export const findingsOf = ({ findings }) =>
  findings
    .filter(({ severity }) => severity !== "note")
    .map(({ code, members }) => `${code} ${members}`.trim());

/** Runs the command, and checks that its exit code tells its verdict. */
export async function doctor(members, ...flags) {
  const { code, stdout, stderr } = await tenure(members, "doctor", "--json", ...flags);
  expect(stderr).toBe("");
  const report = JSON.parse(stdout);
  expect(code).toBe({ healthy: 0, unknown: 1, problems: 3 }[report.verdict]);
  return report;
}

export async function fill(member, count, valueFor = (n) => `value ${n}`) {
  const connection = dial(member.url);
  for (let first = 0; first < count; first += 100) {
    const success = Array.from({ length: Math.min(100, count - first) }, (_, n) => ({
      request: { case: "requestPut", value: pair(`key/${first + n}`, valueFor(first + n)) },
    }));
    expect((await connection.call(KV.method.txn, { success })).status).toBe(0);
  }
  connection.close();
}

/** Examines a cluster again and again while it takes writes and is compacted up to its latest revision. */
export async function expectHealthyUnderLoad(members) {
  await fill(members[0], 2000);
  let [running, writes] = [true, 0];
  const load = members.map(async ({ url }) => {
    const connection = dial(url);
    while (running) {
      const { response } = await connection.call(KV.method.put, pair(`key/${writes % 50}`, `${writes++}`));
      if (response && writes % 20 === 0)
        await connection.call(KV.method.compact, { revision: response.header.revision });
    }
    connection.close();
  });
  try {
    const revisions = new Set();
    for (let round = 0; round < 10 || writes < 200; round++) {
      const report = await examine(await openTarget([members[round % members.length].url]), 50_000);
      expect([report.verdict, findingsOf(report)], report.findings[0]?.message).toEqual(["healthy", []]);
      revisions.add(report.comparedRevision);
    }
    expect(revisions.size).toBeGreaterThan(1);
  } finally {
    running = false;
    await Promise.all(load);
  }
}
