import type { ServerProcess } from "../../harness/servers.js";
import { BOTH, check, type Measure, ratioAtMost, type Target } from "../measure.js";
import { leadershipOf } from "../probe.js";
import { Writer } from "../writer.js";

const PUT_INTERVAL_MS = 2;
/** How many puts show that writes flow, before the fault and after it. */
const STEADY_PUTS = 100;

interface Fault {
  readonly name: string;
  readonly title: string;
  readonly target: Target;
  strike(leader: ServerProcess): unknown;
  heal(leader: ServerProcess): unknown;
}

export const GAPS = [
  gap({
    name: "kill",
    title: "kill -9 of the leader",
    target: ratioAtMost(0.1),
    strike: (leader) => leader.kill(),
    heal: (leader) => leader.start(),
  }),
  gap({
    name: "freeze",
    title: "the leader freezes",
    target: ratioAtMost(1),
    strike: (leader) => leader.freeze(),
    heal: (leader) => leader.thaw(),
  }),
];

function gap({ name, title, target, strike, heal }: Fault): Measure {
  return {
    name: `gap-${name}`,
    programs: BOTH,
    members: 3,
    rounds: 5,
    fresh: false,
    figures: [{ title: `write gap after ${title}`, unit: "ms", target }],
    async round({ members }) {
      const { leader, term } = await leadershipOf(members);
      const survivors = members.filter((member) => member !== leader);
      const writer = new Writer(survivors, PUT_INTERVAL_MS);
      let gapMs: number;
      try {
        await writer.progress(STEADY_PUTS);
        check((await leadershipOf(members)).term === term, "there was an election before the fault");
        const struckMs = performance.now();
        await strike(leader);
        await writer.progress(STEADY_PUTS);
        gapMs = writer.longestGapMs(struckMs);
      } finally {
        writer.stop();
      }
      await writer.checkKeptBy((await leadershipOf(survivors)).leader);
      await heal(leader);
      await leader.healthy();
      return [gapMs];
    },
  };
}
