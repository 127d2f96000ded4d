import { docsSuite } from "./docs.suite.js";
import { handoverSuite } from "./handover.suite.js";
import { kvSuite } from "./kv.suite.js";
import { lockSuite } from "./lock.suite.js";

/** Everything that the command must do alike on Tenure and on etcd. */
export function commandSuite(sceneFor) {
  for (const suite of [handoverSuite, lockSuite, kvSuite, docsSuite]) suite(sceneFor);
}
