import { looksLikeContenderKey } from "../../../protocol/lock-keys.js";
import type { Facts, Queue, QueueKey } from "../facts.js";
import { electionsOmitted } from "../findings.js";
import type { ElectionSummary, Finding } from "../report.js";
import { counted, cut, keyText, listedKey } from "./words.js";

const DELETE = "If no program still counts on it, delete the key with `tenure del` or `etcdctl del`.";

export function summariseElections({ queues }: Facts): ElectionSummary[] {
  return queues.list.flatMap(({ name, candidates, candidateCount }) => {
    const [holder, ...queue] = candidates.map(({ key, id, createRevision }) => {
      return { id: id === undefined ? keyText(key) : cut(id), key: keyText(key), token: createRevision };
    });
    return holder ? [{ name: keyText(name), holder, queue, waiting: candidateCount - 1 }] : [];
  });
}

export function* judgeElections({ queues, members }: Facts): Generator<Finding> {
  for (const queue of queues.list) {
    if (queue.leaselessCount > 0) yield judgeLeaseless(queue);
    for (const { key, lease } of queue.candidates.filter(({ orphaned }) => orphaned)) {
      yield {
        code: "lease-gone",
        severity: "problem",
        members: [],
        message: `${keyText(queue.name)} is held by a key that has outlived its lease, so it will never be given up.`,
        keys: [listedKey(key, `lease ${lease.toString(16)} does not exist`)],
        next: DELETE,
      };
    }
  }
  if (queues.failure !== undefined && members.some(({ seen }) => seen)) {
    const message = `The elections and locks could not all be read: ${queues.failure}.`;
    yield {
      code: "elections-unread",
      severity: "unknown",
      members: [],
      message,
      next: "See to that cause, and run doctor again.",
    };
  }
  if (queues.omitted > 0) yield electionsOmitted(queues.omitted, "Ask for one with `tenure leader NAME`.");
}

/** Ordinary data can share a name's prefix, so it is a problem only if it looks like a candidate, or blocks one. */
function judgeLeaseless({ name, candidates, leaseless, leaselessCount }: Queue): Finding {
  const blocks = (key: QueueKey): boolean =>
    candidates.some(({ id, createRevision }) => id === undefined && createRevision > key.createRevision);
  const contends = ({ key, id, empty }: QueueKey): boolean =>
    looksLikeContenderKey(key) && (candidates.length > 0 || id !== undefined || empty === true);
  const serious = leaseless.some((key) => blocks(key) || contends(key));
  return {
    code: "key-without-lease",
    severity: serious ? "problem" : "note",
    members: [],
    message:
      `${counted(leaselessCount, "key")} under ${keyText(name)}/ ${leaselessCount === 1 ? "has" : "have"} no lease, ` +
      "and will never expire. Tenure's client passes over such a key, but etcdctl and Go programs that contend for " +
      "that name wait behind it for ever.",
    keys: leaseless.map(({ key, createRevision }) => listedKey(key, `created at revision ${createRevision}`)),
    next: serious ? DELETE : "If this is ordinary data, use the name for no election or lock of theirs.",
  };
}
