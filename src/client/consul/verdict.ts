// What Consul's statuses and error texts mean for a request.
import { AuthError, RequestError } from "../errors.js";
import { Failure, type Request, type Response } from "./transport.js";

const SHOWN_MAX_CHARACTERS = 300;
/** A missing key or session, and a transaction that was rolled back, are answers. */
const ANSWERS = [200, 404, 409];
/** The request never reached a leader. */
const DECLINED = /No cluster leader|No known Consul servers|failed to get conn/;

export function shown(text: string): string {
  return text.trim().slice(0, SHOWN_MAX_CHARACTERS);
}

/** Returns an answer. Throws a `Failure` if another attempt may do better, and else the caller's error. */
export function verdictOf(request: Request, response: Response): Response {
  const { status, body } = response;
  if (ANSWERS.includes(status)) return response;
  const text = shown(body) || `status ${status}`;
  if (status === 401 || status === 403) throw denial(request.path.replace(/\?.*/, ""), text);
  if (status === 429 || (status >= 500 && DECLINED.test(text))) throw new Failure("declined", text);
  if (status >= 500) throw new Failure("unanswered", text);
  const advice = /HTTPS server/.test(text) ? " Write consul+https://, or give TLS settings." : "";
  throw new RequestError(`Consul refused the request: ${text}${advice}`);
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
