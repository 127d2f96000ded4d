import type { Configuration } from "../../protocol/generated/configuration_pb.js";
import { HaltError } from "../halt.js";
import { type Description, tooOld } from "./edits.js";

/** A release that does not understand every entry must not apply any more. */
export function checkLevel(self: Description, { featureLevel }: Configuration): void {
  if (featureLevel > self.featureLevel) throw new HaltError("too-old", tooOld(self, featureLevel));
}
