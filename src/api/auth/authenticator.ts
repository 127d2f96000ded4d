import { create } from "@bufbuild/protobuf";
import type { Clock } from "../../base/clock.js";
import { mark } from "../../base/coverage.js";
import type { Logger } from "../../base/logger.js";
import type { Random } from "../../base/random.js";
import { Unavailable } from "../../member/unavailable.js";
import { type Actor, ActorSchema, type Password, PasswordSchema } from "../../protocol/generated/users_pb.js";
import { AuthorizedCall, type Credentials } from "./authorized-call.js";
import { catchUp } from "./catch-up.js";
import { FailureLimiter } from "./failure-limiter.js";
import { HashQueue } from "./hash-queue.js";
import type { AuthMember } from "./member.js";
import { PasswordCache } from "./password-cache.js";
import { type Token, Tokens } from "./tokens.js";

export const NAME_MAX_BYTES = 256;
/** bcrypt reads no further. */
export const PASSWORD_MAX_BYTES = 72;
/** Bounds what a waiting login holds. A hash from elsewhere may be of a password longer than bcrypt reads. */
const LOGIN_MAX_LENGTH = 1024;
const TOKEN_KEY_BYTES = 32;
/** The feature level from which leases record their logins. */
const NUMBERED_LOGINS_LEVEL = 2;
/** A viewer's token outlasts a shift, because the page keeps no password to log in again with. */
export const VIEWER_TOKEN_TTL_MS = 12 * 3_600_000;

/** A slow hash that does its work off the event loop. */
export interface Hasher {
  hash(password: string): Promise<string>;
  matches(password: string, hash: string): Promise<boolean>;
}

export interface AuthenticatorOptions {
  readonly clock: Clock;
  /** Token keys are drawn from it. */
  readonly random: Random;
  readonly hasher: Hasher;
  readonly logger: Logger;
  readonly tokenTtlMs: number;
}

export interface Login {
  readonly user: string;
  readonly password: string;
  readonly address: string | undefined;
  /** Shows that the client has logged in as this user before. It may have expired. */
  readonly lastToken?: string | undefined;
}

export type LoginResult = { readonly token: string } | "auth-off" | "wrong";

/** Gives tokens, and knows the ones that it gave. */
export interface TokenIssuer {
  logIn(login: Login): Promise<LoginResult>;
  authenticate(credentials: Credentials): AuthorizedCall;
}

/** Says who a client is, for every API of one member. It knows nothing of their protocols. */
export class Authenticator implements TokenIssuer {
  /** For the dashboard. Its tokens open nothing else, so a web page never holds one that can write. */
  readonly viewers: TokenIssuer;
  readonly #member: AuthMember;
  readonly #options: AuthenticatorOptions;
  readonly #tokens: Tokens;
  readonly #hashes: HashQueue;
  readonly #failures: FailureLimiter;
  readonly #passwords = new PasswordCache();

  constructor(member: AuthMember, options: AuthenticatorOptions) {
    this.#member = member;
    this.#options = options;
    this.#tokens = new Tokens(member);
    this.#hashes = new HashQueue(options.clock);
    this.#failures = new FailureLimiter(options.clock);
    const tokens = new Tokens(member, "view ");
    const viewerOf = ({ actor, issuedMs }: Token): Actor | undefined =>
      Math.abs(this.wallMs() - issuedMs) < VIEWER_TOKEN_TTL_MS ? actor : undefined;
    this.viewers = {
      logIn: (login) => this.#logIn(login, tokens),
      authenticate: (credentials) => new AuthorizedCall(member, tokens, credentials, viewerOf),
    };
  }

  get logger(): Logger {
    return this.#options.logger;
  }

  wallMs(): number {
    return this.#options.clock.wallMs();
  }

  /** A token's age counts once, as of `beganMs`. One from a clock that is far ahead is no better than an old one. */
  authenticate(credentials: Credentials, beganMs = credentials.token ? this.wallMs() : 0): AuthorizedCall {
    return new AuthorizedCall(this.#member, this.#tokens, credentials, (token) =>
      this.#expired(token, beganMs) ? undefined : this.#actorOf(token),
    );
  }

  /**
   * For a stream of renewals, where a token's age counts at each one. etcd prolongs a token while it is used, so
   * some of its clients never replace the one that they renew with. The state knows which leases it may keep.
   */
  authenticateRenewals(credentials: Credentials): AuthorizedCall {
    return new AuthorizedCall(this.#member, this.#tokens, credentials, (token) => {
      const actor = this.#actorOf(token);
      return actor.login && this.#expired(token, this.wallMs()) ? { ...actor, expired: true } : actor;
    });
  }

  /** As `authenticate`, for a token that never expires. */
  authenticateLasting(credentials: Credentials): AuthorizedCall {
    return new AuthorizedCall(this.#member, this.#tokens, credentials, ({ actor }) => actor);
  }

  #expired({ issuedMs }: Token, atMs: number): boolean {
    return Math.abs(atMs - issuedMs) >= this.#options.tokenTtlMs;
  }

  #actorOf({ actor, numbered }: Token): Actor {
    return this.#member.featureLevel >= NUMBERED_LOGINS_LEVEL ? numbered : actor;
  }

  /**
   * Writes nothing, so it works with no quorum, by the users that this member last knew. If the password
   * has changed since, the token is void on every member that knows. May reject with `Unavailable`.
   */
  logIn(login: Login): Promise<LoginResult> {
    return this.#logIn(login, this.#tokens);
  }

  async #logIn(login: Login, tokens: Tokens): Promise<LoginResult> {
    const { user, password, address, lastToken } = login;
    if (user.length + password.length > LOGIN_MAX_LENGTH) return "wrong";
    const unavailable = await catchUp(this.#member);
    if (!this.#member.state.auth.enabled) {
      if (unavailable) throw unavailable;
      return "auth-off";
    }
    // One who has logged in before is counted apart, where no stranger's failures or flood can reach.
    const lane = this.#knew(user, lastToken) ? `known ${user}` : `from ${address}`;
    const source = JSON.stringify([lane, user]);
    this.#checkRate(source);
    const token = await this.#hashes.run(lane, () => this.#verify(login, source, tokens));
    if (token === undefined && unavailable) throw unavailable;
    return token === undefined ? "wrong" : { token };
  }

  /** For a new user or a change of password. */
  async passwordFrom(given: { readonly plain: string } | { readonly hash: string }): Promise<Password> {
    const { hasher, random } = this.#options;
    const hash = "hash" in given ? given.hash : await this.#hashes.run("new", () => hasher.hash(given.plain));
    const tokenKey = Uint8Array.from({ length: TOKEN_KEY_BYTES }, () => Math.floor(random() * 256));
    return create(PasswordSchema, { hash, tokenKey });
  }

  async #verify(
    { user, password: given, address }: Login,
    source: string,
    tokens: Tokens,
  ): Promise<string | undefined> {
    const { hasher, logger } = this.#options;
    this.#checkRate(source);
    const { auth } = this.#member.state;
    const password = auth.user(user)?.password;
    // A name that is unknown takes as long, and is limited alike.
    if (password === undefined) await hasher.hash(given);
    else if (this.#passwords.has(password, given) || (await hasher.matches(given, password.hash))) {
      this.#passwords.add(password, given);
      const actor = create(ActorSchema, { user, loginRevision: auth.revision });
      return tokens.issue(actor, password.tokenKey, this.wallMs());
    }
    this.#failures.add(source);
    // An unknown name may be a password in the wrong field.
    logger.warn({ user: password ? user : "(unknown)", address }, "a login failed");
    return undefined;
  }

  /** Whether the token shows that its holder has known the user's present password. */
  #knew(user: string, lastToken: string | undefined): boolean {
    const last = lastToken ? this.#tokens.read(lastToken) : undefined;
    const since = this.#member.state.auth.user(user)?.passwordRevision;
    return (
      !!last?.signed && last.actor.user === user && since !== undefined && last.actor.loginRevision >= since
    );
  }

  #checkRate(source: string): void {
    if (this.#failures.allows(source)) return;
    mark("auth: a login was refused for earlier failures");
    throw new Unavailable("overloaded");
  }
}
