import { describe } from "vitest";
import { docsSuite } from "./docs.suite.js";
import { handoverSuite } from "./handover.suite.js";
import { kvSuite } from "./kv.suite.js";
import { lockSuite } from "./lock.suite.js";

/** Everything that the command must do alike on Tenure and on etcd. */
export function commandSuite(sceneFor) {
  // One block, so that only a few tests run at a time and none starves another's lease.
  describe.concurrent("the command", () => {
    for (const suite of [handoverSuite, lockSuite, kvSuite, docsSuite]) suite(sceneFor);
  });
}
