import { memberRoutes } from "../src/api/admin/members.js";
import { present } from "../src/base/assert.js";
import { hex } from "../src/base/hex.js";
import { HaltError } from "../src/member/halt.js";
import { type AddRequest, type JoinRequest, type MemberRequest, memberPath } from "../src/protocol/admin.js";
import { enterBy, joinRequestOf } from "../src/server/join.js";
import type { Run } from "./machine.js";
import type { World } from "./world.js";

const JOIN_RETRY_MS = 500;

export interface AdminAnswer {
  readonly status: number;
  readonly body: {
    readonly kind?: string;
    readonly error?: string;
    readonly member?: { readonly id: string };
  };
}

/** Calls a member's own admin route. It never resolves if that member's process dies first. */
function call(
  run: Run,
  action: Parameters<typeof memberPath>[0],
  request: AddRequest | MemberRequest | JoinRequest,
): Promise<{ status: number; body: string }> {
  const route = present(new Map(memberRoutes(run.member)).get(memberPath(action)), "the route exists");
  return new Promise((resolve) => run.clock.deliver(() => resolve(route.answer({ ...request }))));
}

/** As `tenure member remove`, `promote` or `demote`. The checker learns that an operator asked for it. */
export async function changeMember(
  world: World,
  via: Run,
  action: "remove" | "promote" | "demote",
  id: bigint,
): Promise<AdminAnswer> {
  world.membership.asked(action, id);
  world.timeline.note(via.machine.name, `is asked to ${action} member ${hex(id)}`);
  const { status, body } = await call(via, action, { member: hex(id) });
  return { status, body: JSON.parse(body) };
}

/** As `tenure member add`. */
export async function addMember(via: Run, request: AddRequest): Promise<AdminAnswer> {
  const { status, body } = await call(via, "add", request);
  return { status, body: JSON.parse(body) };
}

/** As `--join` with every other machine's URL. */
export function keepJoining(world: World, run: Run): void {
  const { member, machine, clock } = run;
  const { network, time } = world;
  if (member.formed) return;
  clock.after(JOIN_RETRY_MS, () => keepJoining(world, run));
  const contacts = world.machines.flatMap((other) => (other.run?.member.formed ? other.run : []));
  const via = contacts.length > 0 ? network.dice.pick(contacts) : undefined;
  if (via === undefined || !network.passes(machine, via.machine)) return;

  const answered = ({ status, body }: { status: number; body: string }): void => {
    if (status === 200) enterBy(member, JSON.parse(body));
    else if (status !== 503 && !member.formed)
      void member.stop(new HaltError("rejected", JSON.parse(body).error));
  };
  void call(via, "join", joinRequestOf(member)).then((answer) => {
    if (network.passes(via.machine, machine))
      time.after(network.delayMs(), () => clock.deliver(() => answered(answer)));
  });
}
