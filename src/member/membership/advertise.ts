// What a member tells its cluster of itself after each start.
import { create } from "@bufbuild/protobuf";
import { sleep } from "../../base/clock.js";
import { AdvertiseSchema } from "../../protocol/generated/command_pb.js";
import { TICK_MS } from "../../raft/timing.js";
import type { Member } from "../member.js";
import type { Replica } from "../replica.js";
import { Unavailable } from "../unavailable.js";
import { ChangeRefused, describe, recordIn } from "./edits.js";

/** Keeps trying. Resolves to false if the member stops first. */
export async function advertise(
  member: Member,
  replica: Replica,
  clientUrls: readonly string[],
): Promise<boolean> {
  while (replica.running) {
    try {
      await member.confirmRead();
      // First, as writes may wait for the feature level that this raises.
      await updateRecord(member, replica);
      const value = create(AdvertiseSchema, { member: member.id, clientUrls: [...clientUrls] });
      if (member.state.clientUrls(member.id).join() !== clientUrls.join())
        await member.write({ case: "advertise", value });
      return true;
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
      if (replica.running) await sleep(member.clock, TICK_MS);
    }
  }
  return false;
}

/** A name or address that is taken must not keep the level from being recorded, or no upgrade could end. */
async function updateRecord(member: Member, { peers }: Replica): Promise<void> {
  const { id, description, raft } = member;
  const { name, peerUrls } = recordIn(raft.log.committedConfiguration, id) ?? description;
  for (const version of [description, { ...description, name, peerUrls }]) {
    try {
      return void (await member.change(describe(id, version)));
    } catch (error) {
      if (!(error instanceof ChangeRefused)) throw error;
      peers.complaints.add(`the cluster keeps this member's old name and address: ${error.message}`);
    }
  }
}
