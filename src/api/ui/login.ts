import { Unavailable } from "../../member/unavailable.js";
import type { Views } from "../../protocol/dashboard.js";
import { TOO_MANY_LOGINS } from "../admin/guard.js";
import { type Answer, failure, json } from "../admin/route.js";
import type { TokenIssuer } from "../auth/authenticator.js";
import { textIn } from "../auth/credentials.js";
import type { Metadata } from "../service.js";

/** Both in base64. Not Basic, which a browser may remember and send along by itself. */
const PASSWORD = /^Password ([\w+/=]+):([\w+/=]*)$/;

/** Trades a password for a viewer's token. It changes nothing, so it is a GET, and a page needs no POST at all. */
export async function logIn(viewers: TokenIssuer, metadata: Metadata): Promise<Answer> {
  const [, ...parts] = PASSWORD.exec(textIn(metadata, "authorization") ?? "") ?? [];
  const [user, password = ""] = parts.map((part) => Buffer.from(part, "base64").toString());
  if (user === undefined) return failure(401, "unauthenticated", "give a user and a password");
  try {
    const result = await viewers.logIn({ user, password, address: textIn(metadata, ":client-address") });
    if (result === "wrong") return failure(401, "unauthenticated", "the user or the password is wrong");
    return json(200, { token: result === "auth-off" ? null : result.token } satisfies Views["login"]);
  } catch (error) {
    if (!(error instanceof Unavailable)) throw error;
    const why =
      error.reason === "overloaded"
        ? TOO_MANY_LOGINS
        : `this member knows no such user and password, and cannot ask the others (${error.reason})`;
    return failure(503, error.reason, why);
  }
}
