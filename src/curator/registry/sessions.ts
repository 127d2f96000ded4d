import { createHmac, generateKeyPairSync, randomBytes, timingSafeEqual } from "node:crypto";
import type { Clock } from "../../base/clock.js";
import { CuratorError } from "../errors.js";
import { type Message, macOf, publicKeyOf, SCHEME, sessionKey } from "../proof.js";

export const CHALLENGE_MAX_MS = 10_000;
const PROOF = new RegExp(`^${SCHEME} ([\\w.-]{1,128})~(\\d{1,15})~([\\w-]{43})$`);

export interface Session {
  readonly publicKey: string;
  readonly challenge: string;
  readonly key: Buffer;
  counter: number;
}

function same(a: string, b: string): boolean {
  return a.length === b.length && timingSafeEqual(Buffer.from(a, "latin1"), Buffer.from(b, "latin1"));
}

/**
 * One tenure's check of nodes' proofs. Its keys live only here, so nothing that was sent to this tenure is
 * good for another, and nothing need be stored. A challenge opens one session, and a counter is taken once.
 */
export class Sessions {
  readonly #privateKey = generateKeyPairSync("x25519").privateKey;
  readonly #publicKey = publicKeyOf(this.#privateKey);
  readonly #sealKey = randomBytes(32);
  readonly #sessions = new Map<string, Session>();
  #issued = 0;
  /** Challenges are remembered from their use until they have run out, and for at most as long again. */
  #used = { sinceMs: 0, lately: new Set<number>(), before: new Set<number>() };

  constructor(private readonly clock: Clock) {}

  /**
   * Throws unless the header proves the message, for the first time. `keyOf` gives the node's public key, and
   * is asked only when a session opens. Such a session lasts only if it is then passed to `keep`.
   */
  check(name: string, header: string | undefined, message: Message, keyOf: () => string): Session {
    const [, challenge = "", counterText, mac = ""] = PROOF.exec(header ?? "") ?? [];
    const counter = Number(counterText);
    const kept = this.#sessions.get(name);
    const session = kept?.challenge === challenge ? kept : this.#open(challenge, keyOf);
    if (!same(mac, macOf(session.key, counter, message))) {
      throw new CuratorError("forbidden", `the request is not proved by the key of node ${name}`);
    }
    if (counter <= session.counter) throw this.#challenge();
    session.counter = counter;
    return session;
  }

  keep(name: string, session: Session): void {
    this.#sessions.set(name, session);
  }

  forget(name: string): void {
    this.#sessions.delete(name);
  }

  #open(challenge: string, keyOf: () => string): Session {
    if (!this.#spend(challenge)) throw this.#challenge();
    const publicKey = keyOf();
    try {
      return { publicKey, challenge, key: sessionKey(this.#privateKey, publicKey, challenge), counter: 0 };
    } catch {
      throw new CuratorError("invalid", "publicKey is not a usable X25519 key");
    }
  }

  #spend(challenge: string): boolean {
    const [publicKey, issuedMs, serialText] = challenge.split(".");
    const serial = Number(serialText);
    const nowMs = this.clock.monotonicMs();
    if (publicKey !== this.#publicKey || !same(challenge, this.#sealed(Number(issuedMs), serial)))
      return false;
    if (nowMs - Number(issuedMs) >= CHALLENGE_MAX_MS) return false;
    if (nowMs - this.#used.sinceMs >= CHALLENGE_MAX_MS) {
      this.#used = { sinceMs: nowMs, lately: new Set(), before: this.#used.lately };
    }
    if (this.#used.lately.has(serial) || this.#used.before.has(serial)) return false;
    this.#used.lately.add(serial);
    return true;
  }

  /** The seal lets anyone ask for challenges without costing memory. */
  #sealed(issuedMs: number, serial: number): string {
    const text = `${this.#publicKey}.${issuedMs}.${serial}`;
    return `${text}.${createHmac("sha256", this.#sealKey).update(text).digest("base64url").slice(0, 22)}`;
  }

  #challenge(): CuratorError {
    const challenge = this.#sealed(Math.floor(this.clock.monotonicMs()), ++this.#issued);
    const message = "the proof is missing, used, or for another tenure; answer the challenge";
    // A new leader makes one for each node, and a stack trace would be most of its cost.
    const { stackTraceLimit } = Error;
    Reflect.set(Error, "stackTraceLimit", 0);
    const error = new CuratorError("challenge", message, { "www-authenticate": `${SCHEME} ${challenge}` });
    Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
    return error;
  }
}
