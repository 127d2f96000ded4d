import { growthMeasure, holdFigure, longestHoldMs, secondsFor } from "../growth.js";
import { residentBytes } from "../machine.js";
import { check } from "../measure.js";
import { Audience } from "./watchers.js";

const WRITES = 100;
const QUICK_WRITES = 3;

export const GROWTH_WATCHERS = growthMeasure({
  name: "growth-watchers",
  members: 1,
  things: "watchers",
  usualSize: 1000,
  quickSize: 10,
  figures: [
    { title: "creating them", unit: "s" },
    { title: "one write, until all have seen it", unit: "ms" },
    { title: "resident memory", unit: "MB" },
    holdFigure("meanwhile"),
  ],
  async job(members, watchers, quick) {
    const [member] = members;
    check(member, "there is no member");
    const audience = new Audience(member);
    try {
      const seatS = await secondsFor(() => audience.seat(watchers));
      const { perSecond } = await audience.perform(quick ? QUICK_WRITES : WRITES);
      return [seatS, 1000 / perSecond, residentBytes(member) / 1e6, await longestHoldMs(members)];
    } finally {
      audience.leave();
    }
  },
});
