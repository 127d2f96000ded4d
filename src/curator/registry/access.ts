// Who may reach the curator at all.
import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { OptionError } from "../../base/errors.js";
import { isLoopback, isSecure } from "../../base/urls.js";
import type { CuratorOptions } from "../api.js";
import { CuratorError, quote } from "../errors.js";
import { originOf } from "../options.js";
import { addressesOf } from "../service/port.js";

/** Lists the kinds of token that are required by a copy which the request has passed through. */
const REQUIRES = "tenure-requires";
const TOKENS = ["operatorToken", "joinToken"] as const;

function digestOf(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}

function opens(token: string | undefined, given: unknown): boolean {
  return (
    token === undefined || (typeof given === "string" && timingSafeEqual(digestOf(given), digestOf(token)))
  );
}

export class Access {
  /** Present on loopback: the one name beside loopback's own by which this copy may be called. */
  readonly #ownHostname: string | undefined;

  constructor(private readonly options: CuratorOptions) {
    const { operatorToken, joinToken, allowInsecure } = options;
    const { listen, advertise } = addressesOf(options);
    if (operatorToken !== undefined && operatorToken === joinToken) {
      throw new OptionError(
        "the operator token and the join token must differ, or every node is an operator",
      );
    }
    const exposed = [listen, advertise].filter((url) => !isLoopback(url));
    const missing = [
      !exposed.every(isSecure) && "TLS",
      operatorToken === undefined && "an operator token",
      joinToken === undefined && "a join token",
    ].filter(Boolean);
    if (exposed.length > 0 && missing.length > 0 && !allowInsecure) {
      throw new OptionError(
        `${exposed[0]} is beyond loopback, where the curator needs ${missing.join(", ")}. ` +
          "To do without, give --allow-insecure (in code, allowInsecure)",
      );
    }
    this.#ownHostname = isLoopback(listen) ? new URL(advertise).hostname : undefined;
  }

  /** Any web page can make its visitor's browser call loopback, directly or under a name of its own. */
  checkBrowser({ headers: { host = "", origin } }: IncomingMessage): void {
    if (origin !== undefined && origin !== `http://${host}` && origin !== `https://${host}`) {
      throw new CuratorError("forbidden", `a page from ${quote(origin)} may not call the curator`);
    }
    if (this.#ownHostname === undefined || /^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host)) return;
    const called = originOf(`http://${host}`);
    if (called !== undefined && (isLoopback(called) || new URL(called).hostname === this.#ownHostname))
      return;
    throw new CuratorError("forbidden", `this curator listens on loopback, and is not called ${quote(host)}`);
  }

  /** Only the leader checks tokens. One that has none must not open the door of a follower that has. */
  checkTokensKept({ headers }: IncomingMessage): void {
    const own = TOKENS.filter((token) => this.options[token] !== undefined);
    const lacking = TOKENS.find((token) => headers[REQUIRES]?.includes(token) && !own.includes(token));
    if (lacking) {
      const what = lacking === "joinToken" ? "a join token" : "an operator token";
      const message = `a follower requires ${what}, and its leader has none; give every copy the same tokens`;
      throw new CuratorError("unavailable", message);
    }
    if (own.length > 0) headers[REQUIRES] = own.join();
  }

  checkOperator({ headers }: IncomingMessage): void {
    if (opens(this.options.operatorToken, /^Bearer (.+)$/i.exec(headers.authorization ?? "")?.[1])) return;
    throw new CuratorError("unauthenticated", "the operator token is missing or wrong", {
      "www-authenticate": "Bearer",
    });
  }

  checkJoin(given: unknown): void {
    if (!opens(this.options.joinToken, given))
      throw new CuratorError("forbidden", "the join token is missing or wrong");
  }
}
