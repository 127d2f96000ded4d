import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { FEATURE_LEVEL } from "../../base/version.js";
import { BackupSummarySchema } from "../../protocol/generated/backup_pb.js";
import { planRestoration } from "./seed.js";

function plan({ nowMs = 9, revision, featureLevel = 1 }) {
  const summary = create(BackupSummarySchema, { revision: 5000n, featureLevel });
  return planRestoration(summary, { founders: [], revision, clock: { wallMs: () => nowMs } });
}

test("a restore begins at the clock in microseconds, or where it is told to", () => {
  expect(plan({})).toMatchObject({ revision: 9000n, chosen: false });
  expect(plan({ nowMs: 0, revision: 5001n })).toMatchObject({ revision: 5001n, chosen: true });
});

test.each([
  [{ nowMs: 5 }, "Set the clock"],
  [{ nowMs: 9e12 }, "Set the clock"],
  [{ revision: 5000n }, "--revision must be above the backup's revision, 5000"],
  [{ revision: 2n ** 53n }, "at most"],
  [{ featureLevel: FEATURE_LEVEL + 1 }, "feature level"],
])("a restore with %o is refused", (given, words) => expect(() => plan(given)).toThrow(words));
