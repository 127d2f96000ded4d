import { Unavailable } from "../../member/unavailable.js";
import type { ApiMember } from "../member.js";

/** Waits until the state is up to date, or else for why it cannot be, which without a leader is known at once. */
export function catchUp(member: ApiMember): Promise<Unavailable | undefined> {
  if (member.leaderless) return Promise.resolve(new Unavailable("no-leader"));
  return new Promise((resolve, reject) => {
    const stopListening = member.onLeaderless(() => resolve(new Unavailable("no-leader")));
    member
      .confirmUsers()
      .then(
        () => resolve(undefined),
        (error) => (error instanceof Unavailable ? resolve(error) : reject(error)),
      )
      .finally(stopListening);
  });
}

export async function catchUpOrFail(member: ApiMember): Promise<void> {
  const failure = await catchUp(member);
  if (failure) throw failure;
}
