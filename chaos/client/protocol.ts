// What a client's process and the run say to each other, and the keys that they share.
import type { Change, TenureRecord, WriteRecord } from "../../sim/check/history.js";
import type { RegisterOperation } from "../../sim/check/linearizability.js";

/** Every client watches this, which holds the registers, the fenced writes and the mark. */
export const WATCHED = "chaos/watched/";
export const REGISTERS = `${WATCHED}registers/`;
export const FENCED = `${WATCHED}fenced/`;
export const MARK = `${WATCHED}mark`;
export const BALLAST = "chaos/ballast/";
/** Written once, so that the hashes cover something old. */
export const HEIRLOOM = "chaos/heirloom";
export const LOCKS = ["chaos/lock-1", "chaos/lock-2"] as const;

/** The clients move on to new registers this often, so each history is short, and is judged and dropped. */
export const EPOCH_MS = 4000;

export function prefixOfEpoch(epoch: number): string {
  return `${REGISTERS}${epoch}/`;
}

export function epochOfKey(key: string): number {
  return Number.parseInt(key.slice(REGISTERS.length), 10);
}

export interface Brief {
  readonly name: string;
  readonly endpoints: readonly string[];
  readonly originMs: number;
  readonly seed: number;
  /** Register operations a second, for this client. */
  readonly rate: number;
  readonly fromRevision: bigint;
}

export type Order =
  | { readonly type: "begin"; readonly brief: Brief }
  /** When it next holds the lock, between checking that and using the resource. */
  | { readonly type: "freeze"; readonly lock: string }
  /** Its locks and registers. The watch goes on. */
  | { readonly type: "finish" };

export type News =
  | {
      readonly type: "operation";
      readonly key: string;
      readonly operation: RegisterOperation;
      readonly write: WriteRecord | undefined;
    }
  /** It has told of every operation of earlier epochs. */
  | { readonly type: "epoch"; readonly epoch: number }
  | { readonly type: "event"; readonly change: Change }
  /** Its watch fell behind compaction, and was told so. */
  | { readonly type: "rewatch"; readonly fromRevision: bigint }
  | { readonly type: "use"; readonly lock: string; readonly token: bigint }
  | { readonly type: "tenure"; readonly record: TenureRecord; readonly ending: string; readonly why: string }
  | { readonly type: "finished" };
