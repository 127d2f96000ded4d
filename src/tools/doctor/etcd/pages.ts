import { messageOf } from "../../../base/errors.js";
import { KV } from "../../../protocol/generated/etcd_pb.js";
import type { KeyValue } from "../../../protocol/generated/mvcc_pb.js";
import type { Key } from "../facts.js";
import { type MemberClient, WORK_MAX_MS } from "./member-client.js";

export const FIRST_KEY: Key = "\0";

/** A server counts all the remaining keys for each page, so pages are as long as their bytes allow. */
const PAGE_KEYS_MAX = 10_000;
const PAGE_KEYS_FIRST = 16;
const PAGE_AIM_BYTES = 2 * 2 ** 20;
const GROWTH = 4;

export interface Page {
  readonly kvs: readonly KeyValue[];
  /** The last key, if more follow. */
  readonly last?: Key;
}

export function keyOf(bytes: Uint8Array): Key {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("latin1");
}

export function bytesOf(key: Key): Buffer {
  return Buffer.from(key, "latin1");
}

/** Reads one member's own keys. etcd limits a page by its keys and not its bytes, so the limit adapts. */
export class Pager {
  #limit = PAGE_KEYS_FIRST;

  constructor(
    private readonly client: MemberClient,
    private readonly keysOnly = false,
  ) {}

  async read(from: Key, revision: bigint): Promise<Page> {
    const { client, keysOnly } = this;
    const request = {
      key: bytesOf(from),
      rangeEnd: Uint8Array.of(0),
      serializable: true,
      revision,
      keysOnly,
    };
    for (;;) {
      try {
        const { kvs, more } = await client.call(
          KV.method.range,
          { ...request, limit: BigInt(this.#limit) },
          WORK_MAX_MS,
        );
        const bytes = kvs.reduce((sum, { key, value }) => sum + key.length + value.length, 1);
        const fitting = Math.ceil((kvs.length * PAGE_AIM_BYTES) / bytes);
        this.#limit = Math.max(1, Math.min(fitting, this.#limit * GROWTH, PAGE_KEYS_MAX));
        if (!more) return { kvs };
        const last = keyOf(kvs.at(-1)?.key ?? new Uint8Array());
        if (last < from) throw new Error("it lists its keys out of order");
        return { kvs, last };
      } catch (error) {
        if (this.#limit === 1 || !messageOf(error).includes("message larger than max")) throw error;
        this.#limit = Math.ceil(this.#limit / GROWTH ** 2);
      }
    }
  }
}
