import type { Clock } from "../../base/clock.js";
import { CommandCodec } from "../../protocol/generated/command_codec.js";

/** The wall clock as a command carries it, where 0 would mean none. */
export function stampOf(clock: Clock): number {
  return Math.max(1, Math.floor(clock.wallMs()));
}

/** Protobuf merges messages that follow each other, so the command need not be decoded. */
export function stamped(command: Uint8Array, timeMs: number): Uint8Array {
  const stamp = CommandCodec.encode({ timeMs: BigInt(timeMs) });
  // Not from Node's pool: the log keeps the entry, and would keep a whole slab with it.
  const bytes = new Uint8Array(command.length + stamp.length);
  bytes.set(command);
  bytes.set(stamp, command.length);
  return bytes;
}
