import { createHmac, timingSafeEqual } from "node:crypto";
import type { Password } from "../../protocol/generated/users_pb.js";

/**
 * Knows a password again, once the slow hash has accepted it. When auth is turned on, a whole fleet logs in
 * as one user at once, and with a slow hash for each its leases would run out. A wrong guess gains nothing.
 */
export class PasswordCache {
  /** In memory only, and gone with the password. */
  readonly #macs = new WeakMap<Password, Buffer>();

  has(password: Password, given: string): boolean {
    const mac = this.#macs.get(password);
    return mac !== undefined && timingSafeEqual(mac, macOf(password, given));
  }

  add(password: Password, given: string): void {
    this.#macs.set(password, macOf(password, given));
  }
}

function macOf({ tokenKey }: Password, given: string): Buffer {
  return createHmac("sha256", tokenKey).update(`password ${given}`).digest();
}
