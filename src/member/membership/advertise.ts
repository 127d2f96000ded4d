// What a member tells its cluster of itself after each start.
import { create } from "@bufbuild/protobuf";
import { sleep } from "../../base/clock.js";
import { AdvertiseSchema } from "../../protocol/generated/command_pb.js";
import { TICK_MS } from "../../raft/timing.js";
import type { Parts } from "../parts.js";
import { Unavailable } from "../unavailable.js";
import { ChangeRefused, describe, recordIn } from "./edits.js";

/** Keeps trying. Resolves to false if the member stops first. */
export async function advertise(parts: Parts, clientUrls: readonly string[]): Promise<boolean> {
  const { context, availability, reads, applier, admission } = parts;
  while (context.running) {
    try {
      await availability.serve(() => reads.confirm());
      // First, as writes may wait for the feature level that this raises.
      await updateRecord(parts);
      const value = create(AdvertiseSchema, { member: context.id, clientUrls: [...clientUrls] });
      if (applier.state.clientUrls(context.id).join() !== clientUrls.join())
        await availability.serve(() => admission.write({ case: "advertise", value }));
      return true;
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
      if (context.running) await sleep(context.clock, TICK_MS);
    }
  }
  return false;
}

/** A name or address that is taken must not keep the level from being recorded, or no upgrade could end. */
async function updateRecord({ context, availability, membership, peers }: Parts): Promise<void> {
  const { id, self, raft } = context;
  const { name, peerUrls } = recordIn(raft.log.committedConfiguration, id) ?? self;
  for (const version of [self, { ...self, name, peerUrls }]) {
    try {
      return void (await availability.serve(() => membership.changes.make(describe(id, version))));
    } catch (error) {
      if (!(error instanceof ChangeRefused)) throw error;
      peers.warnings.add(`the cluster keeps this member's old name and address: ${error.message}`);
    }
  }
}
