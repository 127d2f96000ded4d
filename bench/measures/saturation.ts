import { randomBytes } from "node:crypto";
import { PUT } from "../../src/client/engines/etcd/methods.js";
import { dataKey, fill } from "../fill.js";
import { h2load } from "../h2load.js";
import { check, type Measure, NEVER, VALUE_BYTES } from "../measure.js";
import { leadershipOf, revisionAt } from "../probe.js";

/** The keys give the snapshots that the load causes something to write. */
const FULL = { keys: 100_000, durationMs: 5 * 60_000 };
const QUICK = { keys: 200, durationMs: 1000 };
const SHAPE = { connections: 8, streams: 32 };

export const SATURATION: Measure = {
  name: "saturation",
  programs: ["tenure"],
  members: 3,
  rounds: 1,
  fresh: true,
  figures: [
    { title: "elections during five minutes of saturating writes", unit: "", target: NEVER },
    { title: "puts meanwhile", unit: "per s" },
  ],
  async round({ members }, quick) {
    const { keys, durationMs } = quick ? QUICK : FULL;
    const before = await leadershipOf(members);
    await fill(before.leader, keys, VALUE_BYTES);
    const revision = await revisionAt(before.leader);
    const value = randomBytes(VALUE_BYTES);
    const loads = await Promise.all(
      members.map((member, index) =>
        h2load(member, PUT, { key: dataKey(index), value }, SHAPE, { durationMs }),
      ),
    );
    const after = await leadershipOf(members);
    const elections = after.term - before.term;
    const rise = (await revisionAt(after.leader)) - revision;
    const answered = loads.reduce((sum, load) => sum + load.answered, 0);
    // An election may fail some puts. The table then reports the election.
    check(rise > 0 && (rise >= answered || elections > 0), `${answered} puts raised the revision by ${rise}`);
    return [elections, (1000 * rise) / durationMs];
  },
};
