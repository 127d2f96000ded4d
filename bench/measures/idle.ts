import { setTimeout as sleep } from "node:timers/promises";
import { PUT } from "../../src/client/engines/etcd/methods.js";
import { residentBytes } from "../machine.js";
import { alwaysUnder, BOTH, check, type Measure } from "../measure.js";
import { ask, leaderOf } from "../probe.js";

const REST_MS = 2000;

export const IDLE: Measure = {
  name: "idle",
  programs: BOTH,
  members: 1,
  rounds: 3,
  fresh: true,
  figures: [{ title: "resident memory when idle, 1 member", unit: "MB", target: alwaysUnder(100, "MB") }],
  async round(cluster, quick) {
    const member = await leaderOf(cluster);
    // A member that has never served may not have loaded all that serving takes.
    await ask(member, PUT, { key: Buffer.from("key") });
    if (!quick) await sleep(REST_MS);
    const bytes = residentBytes(member);
    check(bytes > 0, `${member.name} is no longer running`);
    return [bytes / 1e6];
  },
};
