import { create } from "@bufbuild/protobuf";
import { mark } from "../../base/coverage.js";
import { type Actor, ActorSchema } from "../../protocol/generated/users_pb.js";
import type { Access } from "../../state/auth/access.js";
import { ANONYMOUS } from "../../state/auth/auth.js";
import { requireFor } from "../../state/auth/needs.js";
import type { Operation, Results } from "../../state/operation.js";
import { Refusal } from "../../state/refusal.js";
import type { StateView } from "../../state/view.js";
import { catchUpOrFail } from "./catch-up.js";
import type { AuthMember } from "./member.js";
import type { Token, Tokens } from "./tokens.js";

/** What a client has shown, whichever API it speaks. A token goes before a certificate. */
export interface Credentials {
  readonly token?: string | undefined;
  /** The common name of a certificate that the transport has verified. */
  readonly certificateName?: string | undefined;
}

/** Throws a Refusal unless the access is enough. It is not asked while auth is off. */
export type Need = (access: Access, state: StateView) => void;

export const ANY_USER: Need = () => {};
export const ROOT_ONLY: Need = (access) => access.requireRoot();

/** The actor of a call whose token is forged, void or too old. */
const INVALID_TOKEN = create(ActorSchema, { loginRevision: 1n });

/** One call or stream: who it is, and whether they may. Every refusal is a `Refusal`. */
export class AuthorizedCall {
  #token: Token | undefined;

  constructor(
    private readonly member: AuthMember,
    private readonly tokens: Tokens,
    private readonly credentials: Credentials,
    /** Who a signed token stands for, or nobody if it is too old. */
    private readonly actorOf: (token: Token) => Actor | undefined,
  ) {}

  get actor(): Actor {
    const { token: text, certificateName: user } = this.credentials;
    if (!text) return user ? { ...ANONYMOUS, user } : ANONYMOUS;
    if (!this.#token?.signed) this.#token = this.tokens.read(text);
    return (this.#token?.signed && this.actorOf(this.#token)) || INVALID_TOKEN;
  }

  /** Judges by this member's state as it is now. A read does this in the same step as it reads. */
  check(need: Need): Actor {
    const { actor } = this;
    const { state } = this.member;
    // `catchUpFor` has the member catch up first, so a caller that waits for it is not refused for this.
    if (this.member.authUnknown) throw new Refusal("login-void");
    const access = state.auth.accessOf(actor);
    if (access) need(access, state);
    return actor;
  }

  refusal(need: Need): Refusal | undefined {
    try {
      this.check(need);
      return undefined;
    } catch (error) {
      if (error instanceof Refusal) return error;
      throw error;
    }
  }

  /**
   * Undefined if the caller may go ahead. Otherwise this member may only be behind, on a login or a grant,
   * so the promise resolves once it is not, and `check` can be believed. It rejects if that cannot be.
   */
  catchUpFor(need: Need): Promise<void> | undefined {
    const refused = this.refusal(need) !== undefined;
    const behind = (this.#token?.actor.loginRevision ?? 0n) > this.member.state.auth.revision;
    if (!refused && !behind) return undefined;
    if (behind) mark("auth: a token was newer than the member's state");
    return catchUpOrFail(this.member);
  }

  async admit(need: Need): Promise<Actor> {
    await this.catchUpFor(need);
    return this.check(need);
  }

  /** Writes in the caller's name. What is plainly refused is kept out of the log; the log decides the rest. */
  write<Case extends Operation["case"]>(operation: Operation & { case: Case }): Promise<Results[Case]> {
    const need: Need = (access, state) => requireFor(state, access, operation);
    // A spread would cost a tenth of a put.
    const propose = (actor: Actor): Promise<Results[Case]> =>
      this.member.write<Case>({ case: operation.case, value: operation.value, actor } as typeof operation);
    const catchingUp = this.catchUpFor(need);
    return catchingUp ? catchingUp.then(() => propose(this.check(need))) : propose(this.actor);
  }
}
