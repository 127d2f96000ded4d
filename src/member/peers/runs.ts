import { mark } from "../../base/coverage.js";
import type { Frame } from "../../protocol/generated/peer_pb.js";
import type { Context } from "../context.js";
import { recordIn } from "../membership/edits.js";

/** A member that turns up at a new address is believed once its old one has been silent for this long. */
export const MOVE_WAIT_MS = 3000;

interface Run {
  readonly id: bigint;
  /** As it last named them, with commas between. */
  address: string | undefined;
}

interface Candidate extends Run {
  readonly query: bigint;
  readonly sinceMs: number;
}

interface Peer {
  accepted?: Run;
  /** Another run that has spoken for the member, while the member's address is asked who runs there. */
  candidate?: Candidate;
  /** The last one that proved to be a copy. */
  copy?: bigint;
}

/**
 * Lets one process speak for each peer. Two copies of a data directory have the same id and incarnation, but not the
 * same run. When a new run speaks, the peer's known address is asked who is there. If another run answers, both were
 * alive at once, and the one that was there first is kept.
 */
export class Runs {
  readonly #context: Context;
  readonly #peers = new Map<bigint, Peer>();
  #queries = 0n;

  constructor(context: Context) {
    this.#context = context;
  }

  /** 0 if none is known. */
  acceptedOf(member: bigint): bigint {
    return this.#peers.get(member)?.accepted?.id ?? 0n;
  }

  judge({ from, run, about, body }: Frame): "accept" | "wait" | "copy" {
    const known = this.#peers.get(from);
    if (body.case === "runAnswer" && known) this.#answered(known, run, body.value.id);
    const address = about?.peerUrls.join();
    if (known?.accepted?.id === run) {
      known.accepted.address = address ?? known.accepted.address;
      return "accept";
    }
    const record = recordIn(this.#context.raft.membership.configuration, from);
    if (run === 0n || record === undefined) {
      this.#peers.delete(from);
      return "accept";
    }
    if (known?.copy === run) return "copy";

    const peer = known ?? {};
    this.#peers.set(from, peer);
    peer.candidate ??= this.#ask(from, run);
    const speaker = peer.candidate.id === run ? peer.candidate : { address };
    speaker.address ??= address;
    // A restart in place must cost no wait. Only one process gets what is sent to that address.
    const inPlace = speaker.address === (peer.accepted?.address ?? record.peerUrls.join());
    return inPlace || (speaker.address === undefined && peer.accepted === undefined) ? "accept" : "wait";
  }

  tick(): void {
    const { clock, raft, send } = this.#context;
    for (const [member, peer] of this.#peers) {
      const { candidate } = peer;
      if (!raft.membership.peers.includes(member)) this.#peers.delete(member);
      else if (candidate === undefined) continue;
      else if (clock.monotonicMs() - candidate.sinceMs < MOVE_WAIT_MS)
        send(member, { case: "runQuery", value: { id: candidate.query } });
      else {
        mark("peers: believed a run that nobody disputed");
        this.#peers.set(member, { accepted: candidate });
      }
    }
  }

  #ask(member: bigint, run: bigint): Candidate {
    const { origin, clock, send } = this.#context;
    const query = BigInt.asUintN(64, origin + ++this.#queries);
    send(member, { case: "runQuery", value: { id: query } });
    return { id: run, address: undefined, query, sinceMs: clock.monotonicMs() };
  }

  #answered(peer: Peer, run: bigint, query: bigint): void {
    const { candidate } = peer;
    if (candidate?.query !== query) return;
    delete peer.candidate;
    if (run === candidate.id) peer.accepted = candidate;
    else {
      // It may also be an earlier run whose frame came late. Refusing that does no harm.
      peer.copy = candidate.id;
      if (peer.accepted?.id !== run) peer.accepted = { id: run, address: undefined };
    }
  }
}
