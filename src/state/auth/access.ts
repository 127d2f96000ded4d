import { type Permission, Permission_Type } from "../../protocol/generated/auth_pb.js";
import { AFTER_ALL_KEYS, rangeOf } from "../key-range.js";
import { Refusal } from "../refusal.js";
import { Ranges, type Span } from "./ranges.js";

/** The name of the user that must exist while auth is on, and of the role that may do everything. */
export const ROOT = "root";

export const ALL_KEYS: Span = { start: "", end: AFTER_ALL_KEYS };

export type Use = "read" | "write";

/** What one user may do, by all of its roles together. */
export class Access {
  readonly #root: boolean;
  readonly #ranges: Record<Use, Ranges>;

  constructor(
    readonly user: string,
    readonly roles: readonly string[],
    permissions: readonly Permission[],
  ) {
    this.#root = roles.includes(ROOT);
    const allBut = (type: Permission_Type): Ranges =>
      new Ranges(permissions.filter(({ permType }) => permType !== type).map(rangeOf));
    this.#ranges = { read: allBut(Permission_Type.WRITE), write: allBut(Permission_Type.READ) };
  }

  get root(): boolean {
    return this.#root;
  }

  may(use: Use, span: Span): boolean {
    return this.#root || this.#ranges[use].covers(span);
  }

  /** The first stretch of readable keys at or after this one, so that a list can leap over the others. */
  readableFrom(key: string): Span | undefined {
    return this.#root ? { start: key, end: AFTER_ALL_KEYS } : this.#ranges.read.from(key);
  }

  require(use: Use, span: Span): void {
    if (!this.may(use, span)) throw new Refusal("permission-denied");
  }

  requireRoot(): void {
    if (!this.#root) throw new Refusal("permission-denied");
  }
}
