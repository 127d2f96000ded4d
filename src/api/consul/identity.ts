// A Consul client holds one token for good and never logs in again. So beside a login's token, which expires,
// this API takes a lasting one: a user's name, signed with that user's key. Only a new password ends it.
import { createHmac, timingSafeEqual } from "node:crypto";
import { ANONYMOUS, type Auth } from "../../state/auth/auth.js";
import { Refusal } from "../../state/refusal.js";
import type { Authenticator } from "../auth/authenticator.js";
import { ANY_USER, type AuthorizedCall } from "../auth/authorized-call.js";
import { catchUpOrFail } from "../auth/catch-up.js";
import { BASIC, credentialsIn, textIn } from "../auth/credentials.js";
import { Tokens } from "../auth/tokens.js";
import type { ApiMember } from "../member.js";
import type { Metadata } from "../service.js";
import { Field } from "./body.js";
import type { Call } from "./call.js";
import { json, Rejection, type Reply } from "./reply.js";

const LASTING = /^consul\.([\w-]{1,400})\.[\w-]{43}$/;

/** Says who a client of Consul's API is. */
export class Identities {
  readonly #tokens: Tokens;
  /** The login that each lasting token stands for, by these users. There is at most one for each user. */
  #known: { readonly auth: Auth; readonly logins: Map<string, string> } | undefined;

  constructor(
    private readonly member: ApiMember,
    private readonly authenticator: Authenticator,
  ) {
    this.#tokens = new Tokens(member);
  }

  /** Takes the token from where Consul does, in its order. */
  authenticate(metadata: Metadata, query: Call["query"]): AuthorizedCall | Promise<AuthorizedCall> {
    const { token: bearer, certificateName } = credentialsIn(metadata);
    const given = query.get("token") || textIn(metadata, "x-consul-token") || bearer;
    const token = given && BASIC.test(given) ? undefined : given;
    if (token === undefined || !LASTING.test(token))
      return this.authenticator.authenticate({ token, certificateName });
    const callWith = (login = token): AuthorizedCall =>
      this.authenticator.authenticateLasting({ token: login });
    const login = this.#loginFor(token);
    if (login !== undefined) return callWith(login);
    // This member may only be behind, on a new user or password.
    return catchUpOrFail(this.member).then(() => callWith(this.#loginFor(token)));
  }

  /** Gives a lasting token for `user:password`, sent as `curl -u` sends it or as `consul login` does. */
  async logIn(call: Call): Promise<Reply> {
    const { metadata, body } = call.request;
    const [, basic] = BASIC.exec(textIn(metadata, "authorization") ?? "") ?? [];
    const given = basic
      ? Buffer.from(basic, "base64").toString()
      : Field.parse(body, "Bad request").get("BearerToken").string();
    const [user = "", ...rest] = given.split(":");
    if (rest.length === 0) throw new Rejection(400, "Bad request: give user:password, as `curl -u` does");
    const address = textIn(metadata, ":client-address");
    const result = await this.authenticator.logIn({ user, password: rest.join(":"), address });
    if (result === "auth-off")
      throw new Rejection(401, "ACL support disabled: auth is off, so no token is needed");
    if (result === "wrong") throw new Rejection(403, "Permission denied: the user or the password is wrong");
    // The password may have changed while it was being checked.
    this.authenticator.authenticate(result).check(ANY_USER);
    const key = this.member.state.auth.user(user)?.password?.tokenKey;
    if (key === undefined) throw new Refusal("login-void");
    return json(call, { SecretID: lastingToken(user, key), Description: `user ${user}` });
  }

  #loginFor(token: string): string | undefined {
    const { auth } = this.member.state;
    if (this.#known?.auth !== auth) this.#known = { auth, logins: new Map() };
    const known = this.#known.logins.get(token);
    if (known !== undefined) return known;
    const user = Buffer.from(LASTING.exec(token)?.[1] ?? "", "base64url").toString();
    const key = auth.user(user)?.password?.tokenKey;
    // The work is done for an unknown user too, so that its time tells nothing.
    const [expected, given] = [Buffer.from(lastingToken(user, key ?? Uint8Array.of(0))), Buffer.from(token)];
    if (expected.length !== given.length || !timingSafeEqual(expected, given) || !key) return undefined;
    const login = this.#tokens.issue({ ...ANONYMOUS, user, loginRevision: auth.revision }, key, 0);
    this.#known.logins.set(token, login);
    return login;
  }
}

/** It names no cluster and no revision, so that it outlives a restore. */
function lastingToken(user: string, key: Uint8Array): string {
  const claims = `consul.${Buffer.from(user).toString("base64url")}`;
  return `${claims}.${createHmac("sha256", key).update(claims).digest("base64url")}`;
}
