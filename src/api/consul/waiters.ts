import type { Timer } from "../../base/clock.js";
import { countRefusal } from "../../base/refusals.js";
import { Unavailable } from "../../member/unavailable.js";
import type { ConsulRequest } from "./call.js";
import type { ConsulMember } from "./member.js";
import { type Topic, Topics } from "./topics.js";

export const WAITERS_MAX = 50_000;
/** A member may hear a leader that does not hear it. Only a read shows that, so one is made this often. */
export const PROBE_PERIOD_MS = 1000;

/** With no error, it should look again. */
type Wake = (error?: Unavailable) => void;

/** The blocking queries that wait on one member. They fail as soon as it cannot know of changes. */
export class Waiters {
  readonly #member: ConsulMember;
  readonly #all = new Set<Wake>();
  readonly #topics = new Topics<Wake>();
  #probe: Timer | undefined;
  #stopped = false;

  constructor(member: ConsulMember) {
    this.#member = member;
    member.consul.onChange = (outcome) => {
      if (this.#all.size > 0)
        for (const wake of outcome ? this.#topics.concerned(outcome) : this.#all) wake();
    };
    member.onLeaderless(() => this.#fail(new Unavailable("no-leader")));
    member.onWithdrawn(() => this.#fail(new Unavailable("withdrawn")));
    void member.ended.then(() => this.stop());
  }

  get count(): number {
    return this.#all.size;
  }

  /** Resolves once the topic may have changed, the time is up or the client has gone. */
  wait(topic: Topic, durationMs: number, request: ConsulRequest): Promise<void> {
    if (this.#stopped) throw new Unavailable("stopped");
    if (this.#member.leaderless) throw new Unavailable("no-leader");
    if (this.count >= WAITERS_MAX) {
      countRefusal("watches");
      throw new Unavailable("overloaded");
    }
    return new Promise((resolve, reject) => {
      const wake: Wake = (error) => {
        timer.cancel();
        request.onGone = undefined;
        this.#all.delete(wake);
        this.#topics.delete(topic, wake);
        if (error) reject(error);
        else resolve();
      };
      const timer = this.#member.clock.after(durationMs, wake);
      request.onGone = wake;
      this.#all.add(wake);
      this.#topics.add(topic, wake);
      if (this.#probe === undefined) this.#probeLater();
    });
  }

  /** Ends the wait of this request, if it has one. */
  cancel(request: ConsulRequest): void {
    request.onGone?.();
  }

  stop(): void {
    this.#stopped = true;
    this.#probe?.cancel();
    this.#fail(new Unavailable("stopped"));
  }

  #fail(error: Unavailable): void {
    for (const wake of this.#all) wake(error);
  }

  #probeLater(): void {
    this.#probe = this.#member.clock.after(PROBE_PERIOD_MS, async () => {
      await this.#member.confirmRead().catch((error: Unavailable) => this.#fail(error));
      this.#probe = undefined;
      if (this.count > 0) this.#probeLater();
    });
  }
}
