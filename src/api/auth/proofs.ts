import { createHmac, timingSafeEqual } from "node:crypto";
import type { Password } from "../../protocol/generated/users_pb.js";

/**
 * Knows a password again, once the slow hash has accepted it. When auth is turned on, a whole fleet logs in
 * as one user at once, and with a slow hash for each its leases would run out. A wrong guess gains nothing.
 */
export class Proofs {
  /** In memory only, and gone with the password. */
  readonly #proofs = new WeakMap<Password, Buffer>();

  has(password: Password, given: string): boolean {
    const proof = this.#proofs.get(password);
    return proof !== undefined && timingSafeEqual(proof, proofOf(password, given));
  }

  add(password: Password, given: string): void {
    this.#proofs.set(password, proofOf(password, given));
  }
}

function proofOf({ tokenKey }: Password, given: string): Buffer {
  return createHmac("sha256", tokenKey).update(`password ${given}`).digest();
}
