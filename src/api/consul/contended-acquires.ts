import { mark } from "../../base/coverage.js";
import type { Step } from "../../protocol/generated/consul_pb.js";
import { requireForSteps } from "../../state/consul/needs.js";
import type { TablesView } from "../../state/consul/tables.js";
import type { Text } from "../../state/text.js";
import type { Call } from "./call.js";
import { look } from "./queries.js";

/**
 * A release wakes every waiter, and all but one will fail to acquire. A failure changes nothing, so a
 * linearizable read can answer it, and the log and the disks are left to the winner.
 */
export class ContendedAcquires {
  /** By key, whether the acquire that is on its way through the log got an outcome. */
  readonly #leading = new Map<Text, Promise<boolean>>();

  /** Resolves to whether the session has the lock. `write` puts the step through the log. */
  async acquire(call: Call, step: Step, write: () => Promise<boolean>): Promise<boolean> {
    const { member, rest: key } = call;
    const rival = this.#leading.get(key);
    // Those who wait for one rival then share one round of confirmation.
    if ((rival === undefined || (await rival)) && heldByAnother(member.state.consul.tables, key, step)) {
      await member.confirmRead();
      const [tables] = look(call, (access, { consul }) => requireForSteps(consul.tables, access, [step]));
      if (heldByAnother(tables, key, step)) {
        mark("consul: refused an acquire without the log");
        return false;
      }
    }
    // Its client may have sent a release while this waited, which must not be followed by the acquire.
    if (call.request.gone) return false;
    const writing = write();
    if (!this.#leading.has(key)) {
      const leave = (answered: boolean) => () => this.#leading.delete(key) && answered;
      this.#leading.set(key, writing.then(leave(true), leave(false)));
    }
    return writing;
  }
}

/** An unknown session has an answer of its own. */
function heldByAnother({ pairs, sessions }: TablesView, key: Text, { session }: Step): boolean {
  const holder = pairs.get(key)?.session;
  return !!holder && holder !== session && sessions.get(session) !== undefined;
}
