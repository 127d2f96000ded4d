import type { Frame } from "../protocol/generated/peer_pb.js";
import type { Parts } from "./parts.js";
import { toCount, toRaft } from "./peers/codec.js";

/** Hands a frame from a member of this cluster to the parts that it concerns. */
export function dispatch(frame: Frame, parts: Parts): void {
  if (parts.statusPoll.receive(frame)) return;
  const { raft } = parts.context;
  const { from, body } = frame;
  const term = toCount(frame.term);
  parts.membership.health.heard(from);
  if (frame.about) parts.jump.clock.heard(from, Number(frame.about.wallMs));
  parts.consul.heard(from);
  switch (body.case) {
    case "forward":
      parts.appender.accept(term, body.value.origin, body.value.proposals);
      raft.leadership?.awaitedBy(from, raft.log.lastIndex);
      break;
    case "readRequest":
      parts.reads.questioned(from, body.value.origin, body.value.sequence);
      break;
    case "readReply":
      parts.reads.answered(body.value.origin, body.value.sequence, toCount(body.value.index));
      break;
    case "snapshotChunk":
      parts.receiver.receive(from, term, body.value);
      break;
    case "snapshotAck":
      parts.sender.acknowledged(from, term, body.value);
      break;
    case "changeRequest":
      parts.membership.changes.requested(from, term, body.value);
      break;
    case "changeRefusal":
      parts.membership.changes.refused(term, body.value);
      break;
    default: {
      const message = toRaft(term, body);
      if (message) raft.receive(from, message);
    }
  }
  parts.integrity.receive(frame);
}
