// What Consul's statuses and error texts mean for a request.
import { AuthError, RequestError, UnsupportedError } from "../../errors.js";
import { Failure, type Request, type Response } from "./transport.js";

const SHOWN_MAX_CHARACTERS = 300;
/** A missing key or session, and a transaction that was rolled back, are answers. */
const ANSWERS = [200, 404, 409];
/** The request never reached a leader, or a rate limit turned it away. A proxy's bare 503 says no such thing. */
const DECLINED = /No cluster leader|No known Consul servers|failed to get conn|rate limit exceeded/i;
/** Tenure adds this to words that would otherwise mean that. */
const IN_DOUBT = /may still take effect/;
/** Too many requests, and Tenure's full store. */
const DECLINING = [429, 507];
/** Consul answers 500 to some mistakes, as it does to an outage. Which keys it takes differs by release. */
const BAD_KEY = /invalid key|key name|path traversal/i;
const BAD_REQUEST = /Invalid Session TTL/;
const NOT_IMPLEMENTED = 501;

export function shown(text: string): string {
  return text.trim().slice(0, SHOWN_MAX_CHARACTERS);
}

/** Returns an answer. Throws a `Failure` if another attempt may do better, and else the caller's error. */
export function checkResponse(request: Request, response: Response): Response {
  const { status, body } = response;
  if (ANSWERS.includes(status)) return response;
  const text = shown(body) || `status ${status}`;
  if (status === 401 || status === 403) throw denial(request.path.replace(/\?.*/, ""), text);
  if (request.path.startsWith("kv/") && BAD_KEY.test(text)) throw badKey(request, text);
  if (DECLINING.includes(status)) throw new Failure("declined", text);
  if (status >= 500 && status !== NOT_IMPLEMENTED && !BAD_REQUEST.test(text))
    throw new Failure(DECLINED.test(text) && !IN_DOUBT.test(text) ? "declined" : "unanswered", text);
  const advice = /HTTPS server/.test(text) ? " Write consul+https://, or give TLS settings." : "";
  throw new RequestError(`Consul refused the request: ${text}${advice}`);
}

/** The key is never spelt another way, since other programs would then hold the same lock under another key. */
function badKey({ path }: Request, text: string): UnsupportedError {
  const key = JSON.stringify(shown(decodeURIComponent(path.replace(/^kv\/|\?.*/g, ""))));
  return new UnsupportedError(
    `this release of Consul does not take the key ${key}: ${text}; use a name of letters, digits and "-_/"`,
  );
}

export function denial(what: string, text: string): AuthError {
  if (/ACL not found/.test(text))
    return new AuthError("login", "Consul does not know the ACL token; check aclToken, or --acl-token-file");
  const rule = what.startsWith("session/") ? "session_prefix" : "key_prefix";
  return new AuthError(
    "permission",
    `Consul denied ${what}: ${text}; give an ACL token whose policy has a ${rule} rule that allows it`,
  );
}
