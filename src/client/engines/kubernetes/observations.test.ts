import { expect, test } from "vitest";
import { SimulatedClock, VirtualTime } from "../../../../sim/time.js";
import { Observations } from "./observations.js";
import { recordOf } from "./record.js";

test.each([
  ["2030-01-01T00:00:00.000000Z", true],
  ["2030-01-01T00:00:20.000000Z", false],
])(
  "a Lease that has the same version after a restore, and was renewed at %s, has lapsed: %s",
  async (renewTime, lapsed) => {
    const time = new VirtualTime();
    const spec = { holderIdentity: "a", leaseDurationSeconds: 15, renewTime: "2030-01-01T00:00:00.000000Z" };
    const lease = { kind: "Lease", metadata: { name: "job", uid: "1", resourceVersion: "7" }, spec };
    const observations = new Observations(
      { get: async () => ({ record: recordOf(lease) }) },
      new SimulatedClock(time),
    );
    await observations.read("job");
    await time.advance(20_000);
    lease.spec = { ...spec, renewTime };
    expect((await observations.read("job")).lapsed).toBe(lapsed);
  },
);
