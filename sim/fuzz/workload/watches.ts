import { CompactedError } from "../../../src/client/errors.js";
import type { State } from "../../../src/state/state.js";
import type { WatchRecord } from "../../check/history.js";
import { outcomeOf } from "../../check/register-call.js";
import { type Actor, think } from "./activity.js";
import { REGISTER_PREFIX } from "./registers.js";

/** Watches from a little in the past, and begins again whenever compaction overtakes it. */
export async function watch(actor: Actor): Promise<void> {
  const { world, host, dice, records } = actor;
  for (;;) {
    const prefix = dice.pick([REGISTER_PREFIX, REGISTER_PREFIX, ""]);
    let record: WatchRecord | undefined;
    try {
      const { revision } = await host.client.kv.list(REGISTER_PREFIX, { limit: 1 });
      const fromRevision = BigInt(Math.max(1, Number(revision) + 1 - dice.pick([0, 0, 5, 50])));
      record = { client: host.name, prefix, fromRevision, events: [] };
      records.watches.push(record);
      records.watching.set(host, record);
      for await (const event of host.client.kv.watch(prefix, { prefix: true, fromRevision })) {
        record.events.push({ revision: event.revision, key: event.key, value: event.value });
      }
      world.fail("watches", `${host.name}'s watch ended with no error`);
    } catch (error) {
      if (!(error instanceof CompactedError)) outcomeOf(error);
      else if (!isGone(world.ledger.state, error.revision)) {
        world.fail("watches", `${host.name} was told "${error.message}", but it has not been`);
      }
    }
    records.watching.delete(host);
    await think(actor, 200);
  }
}

/** Looking back from the present can land on a revision that a jump passed over. */
function isGone({ compactRevision, history }: State, revision: bigint): boolean {
  return revision <= compactRevision || history.jumps.skippedRevision(Number(revision));
}
