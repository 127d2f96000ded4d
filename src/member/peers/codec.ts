// Between Raft's messages, which count in numbers, and their form on the wire.

import { FrameCodec, type FrameInit } from "../../protocol/generated/peer_codec.js";
import type * as wire from "../../protocol/generated/peer_pb.js";
import type { Entry, Position } from "../../raft/durable.js";
import type { Message } from "../../raft/message.js";
import { checkEntry } from "../contents.js";

export type Body = NonNullable<FrameInit["body"]>;

/** A frame that no member would send. */
export class MalformedFrame extends Error {
  override readonly name = "MalformedFrame";
}

export function encodeFrame(frame: FrameInit): Uint8Array {
  return FrameCodec.encode(frame);
}

export function decodeFrame(bytes: Uint8Array): wire.Frame {
  try {
    return FrameCodec.decode(bytes);
  } catch (cause) {
    throw new MalformedFrame("it cannot be decoded", { cause });
  }
}

export function toCount(value: bigint): number {
  if (value > Number.MAX_SAFE_INTEGER) throw new MalformedFrame(`it holds the impossible count ${value}`);
  return Number(value);
}

export function toPosition(position: wire.Position | undefined): Position {
  if (position === undefined) throw new MalformedFrame("it lacks a log position");
  return { index: toCount(position.index), term: toCount(position.term) };
}

export function fromPosition({ index, term }: Position): { index: bigint; term: bigint } {
  return { index: BigInt(index), term: BigInt(term) };
}

export function fromRaft(message: Message): Body {
  switch (message.type) {
    case "voteRequest": {
      const { last, ballot } = message;
      const value = { last: fromPosition(last), pre: ballot === "pre", handover: ballot === "handover" };
      return { case: "voteRequest", value };
    }
    case "voteReply":
      return { case: "voteReply", value: { pre: message.pre, granted: message.granted } };
    case "append": {
      const value = {
        round: BigInt(message.round),
        previous: fromPosition(message.previous),
        entries: message.entries.map(({ term, kind, data }) => ({ term: BigInt(term), kind, data })),
        commitIndex: BigInt(message.commitIndex),
        distanceMs: message.distanceMs,
      };
      return { case: "append", value };
    }
    case "appendAck":
      return { case: "appendAck", value: { round: BigInt(message.round), index: BigInt(message.index) } };
    case "appendRefusal": {
      const { round, index, hint } = message;
      const value = { round: BigInt(round), index: BigInt(index), hint: fromPosition(hint) };
      return { case: "appendRefusal", value };
    }
    case "takeOver":
      return { case: "takeOver", value: {} };
  }
}

/** Undefined for a body that is not Raft's. */
export function toRaft(term: number, body: wire.Frame["body"]): Message | undefined {
  switch (body.case) {
    case "voteRequest": {
      const { last, pre, handover } = body.value;
      const ballot = pre ? "pre" : handover ? "handover" : "real";
      return { type: "voteRequest", term, ballot, last: toPosition(last) };
    }
    case "voteReply":
      return { type: "voteReply", term, pre: body.value.pre, granted: body.value.granted };
    case "append": {
      const { round, entries, commitIndex, distanceMs } = body.value;
      const previous = toPosition(body.value.previous);
      return {
        type: "append",
        term,
        round: toCount(round),
        previous,
        entries: toEntries(entries, previous, term),
        commitIndex: toCount(commitIndex),
        distanceMs,
      };
    }
    case "appendAck":
      return { type: "appendAck", term, round: toCount(body.value.round), index: toCount(body.value.index) };
    case "appendRefusal": {
      const { round, index, hint } = body.value;
      return {
        type: "appendRefusal",
        term,
        round: toCount(round),
        index: toCount(index),
        hint: toPosition(hint),
      };
    }
    case "takeOver":
      return { type: "takeOver", term };
    default:
      return undefined;
  }
}

function toEntries(entries: readonly wire.Entry[], previous: Position, leaderTerm: number): Entry[] {
  let before = previous;
  return entries.map(({ term, kind, data }) => {
    const entry = { index: before.index + 1, term: Number(term), kind, data };
    if (entry.term < before.term || entry.term > leaderTerm || kind > 0xff) {
      throw new MalformedFrame(`its entry ${entry.index} has term ${term} and kind ${kind}`);
    }
    try {
      checkEntry(entry);
    } catch (cause) {
      throw new MalformedFrame(`its entry ${entry.index} cannot be decoded`, { cause });
    }
    before = entry;
    return entry;
  });
}
