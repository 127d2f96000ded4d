import type { Clock } from "../../../base/clock.js";
import { mark } from "../../../base/coverage.js";
import { messageOf } from "../../../base/errors.js";
import type { Credentials } from "../../../protocol/access.js";
import { ETCD_ERRORS } from "../../../protocol/etcd-errors.js";
import { LAST_TOKEN } from "../../../protocol/login.js";
import { AuthError } from "../../errors.js";
import { type Signal, unlessAborted } from "../../signals.js";
import type { Metadata } from "./connection.js";
import { isDenied, isWrongPassword, wantsLogin } from "./denials.js";
import type { Link } from "./link.js";
import { AUTHENTICATE } from "./methods.js";

/** A password that was wrong is not tried again for this long, which keeps clear of the server's limit. */
const WRONG_FOR_MS = 5000;

type Authenticate = (
  request: { name: string; password: string },
  metadata: Metadata,
) => Promise<{ token: string }>;

/** Logs in once, on one link. Resolves to the metadata for later calls, which is empty if none is needed. */
export async function logInOn(link: Link, auth: Credentials | undefined, signal: Signal): Promise<Metadata> {
  return auth
    ? logIn((request) => link.call(AUTHENTICATE, AUTHENTICATE.encode(request), signal), auth, {})
    : {};
}

async function logIn(authenticate: Authenticate, auth: Credentials, metadata: Metadata): Promise<Metadata> {
  try {
    return { token: (await authenticate({ name: auth.user, password: auth.password }, metadata)).token };
  } catch (error) {
    if (messageOf(error).endsWith(ETCD_ERRORS.authNotEnabled[1])) return {};
    if (!isWrongPassword(error)) throw error;
    const message = `cannot log in as ${JSON.stringify(auth.user)}: there is no such user, or the password is wrong`;
    throw new AuthError("login", message, { cause: error });
  }
}

/** A client's token. It is replaced when a server refuses it, so no clock need agree with the server's. */
export class Login {
  /** What calls carry. Each login makes a new object, so a refusal can be traced to the one that it was of. */
  pass: Metadata = {};
  #attempt: Promise<void> | undefined;
  #wrong: { readonly error: AuthError; readonly untilMs: number } | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly auth: Credentials | undefined,
    private readonly authenticate: Authenticate,
  ) {}

  /** Whether a call that carried this pass should be made again after `renew`. */
  needsRenewal(error: unknown, pass: Metadata): boolean {
    // With no token a certificate may have named us, as someone else.
    return wantsLogin(error) || (this.auth !== undefined && !pass.token && isDenied(error));
  }

  /** Resolves once there is a pass other than this one. All who wait share one attempt. */
  async renew(refused: Metadata, signal: Signal): Promise<void> {
    signal.throwIfAborted();
    if (refused !== this.pass) return;
    if (this.auth === undefined) {
      throw new AuthError(
        "login",
        "the cluster has auth on; give a user and password: `auth` in connect(), or --user on the command line",
      );
    }
    if (this.#wrong && this.clock.monotonicMs() < this.#wrong.untilMs) throw this.#wrong.error;
    this.#attempt ??= this.#logIn(this.auth);
    await unlessAborted(signal, this.#attempt);
  }

  /** For a store that may never have issued the token. The next call that needs one logs in. */
  forget(): void {
    if (this.pass.token) this.pass = {};
    this.#wrong = undefined;
  }

  /** `needs` completes "it needs ...". */
  denial(needs: string, cause: unknown): AuthError {
    const who = this.auth
      ? `user ${JSON.stringify(this.auth.user)}`
      : "the user that the client certificate names";
    return new AuthError(
      "permission",
      `permission denied for ${who}: it needs ${needs}; see \`tenure role grant-permission\``,
      { cause },
    );
  }

  async #logIn(auth: Credentials): Promise<void> {
    const { token } = this.pass;
    if (token) mark("client: logged in again");
    try {
      this.pass = await logIn(this.authenticate, auth, token ? { [LAST_TOKEN]: token } : {});
    } catch (error) {
      if (error instanceof AuthError)
        this.#wrong = { error, untilMs: this.clock.monotonicMs() + WRONG_FOR_MS };
      throw error;
    } finally {
      this.#attempt = undefined;
    }
  }
}
