import type { Clock } from "../../base/clock.js";
import type { Frame } from "../../protocol/generated/peer_pb.js";
import type { Raft } from "../../raft/raft.js";
import { type Description, MEMBERS_MAX, recordIn } from "../membership/edits.js";
import { stampOf } from "../timeline/stamp.js";
import { type Body, encodeFrame } from "./codec.js";
import type { Formation } from "./formation.js";
import type { PeerAddress, PeerNetwork } from "./network.js";

/** Describing itself on every frame would cost a member more than it tells. */
const ABOUT_PERIOD_MS = 100;
const ALWAYS_ABOUT: readonly Body["case"][] = ["hello", "joinRequest", "voteRequest", "runAnswer"];

/** What goes along with a message, so that it needs no frame of its own. */
export type Piggyback = Pick<Frame, "hashRequest" | "hashReport">;

/** Signs this member's frames and finds where to send them. */
export class Outbox {
  /** Where each peer last said that it is, least recently heard first. */
  readonly #heard = new Map<bigint, PeerAddress>();
  readonly #toldAbout = new Set<bigint>();
  #periodEndMs = 0;

  constructor(
    private readonly self: Description & { readonly run: bigint },
    private readonly formation: Formation,
    private readonly raft: Raft,
    private readonly network: PeerNetwork,
    private readonly clock: Clock,
  ) {}

  /** A peer that has moved, or that joined while this member was behind, can only be found this way. */
  learn({ from: id, about }: Frame): void {
    if (about === undefined || about.peerUrls.length === 0) return;
    this.#heard.delete(id);
    this.#heard.set(id, { id, name: about.name, peerUrls: about.peerUrls });
    for (const oldest of this.#heard.keys()) {
      if (this.#heard.size <= 2 * MEMBERS_MAX) break;
      this.#heard.delete(oldest);
    }
  }

  send(to: bigint, term: number, body: Body, piggyback?: Piggyback): void {
    const record = recordIn(this.raft.membership.configuration, to);
    const heard = this.#heard.get(to);
    if (record === undefined || record.incarnation === 0n) {
      if (heard) this.sendTo(heard, term, body, piggyback);
    } else if (heard === undefined || heard.peerUrls.join() === record.peerUrls.join()) {
      this.sendTo(record, term, body, piggyback);
    } else {
      // Either may be the newer, so the network tries each in turn.
      const peerUrls = [...new Set([...heard.peerUrls, ...record.peerUrls])];
      this.sendTo({ ...heard, peerUrls }, term, body, piggyback);
    }
  }

  sendTo(peer: PeerAddress, term: number, body: Body, piggyback?: Piggyback): void {
    const nowMs = this.clock.monotonicMs();
    if (nowMs >= this.#periodEndMs) {
      this.#periodEndMs = nowMs + ABOUT_PERIOD_MS;
      this.#toldAbout.clear();
    }
    const withAbout = !this.#toldAbout.has(peer.id) || ALWAYS_ABOUT.includes(body.case);
    this.#toldAbout.add(peer.id);
    this.network.send(peer, this.encode(peer.id, term, body, withAbout, piggyback));
  }

  encode(to: bigint, term: number, body: Body, withAbout = false, piggyback?: Piggyback): Uint8Array {
    const { id: from, identity } = this.formation;
    const { cluster, incarnation, configuration } = identity;
    const { name, version, peerUrls, featureLevel, run } = this.self;
    const about = withAbout
      ? {
          name,
          version,
          peerUrls: [...peerUrls],
          since: configuration?.version,
          wallMs: BigInt(stampOf(this.clock)),
        }
      : undefined;
    return encodeFrame({
      cluster,
      from,
      incarnation,
      to,
      term: BigInt(term),
      body,
      featureLevel,
      run,
      about,
      hashRequest: piggyback?.hashRequest,
      hashReport: piggyback?.hashReport,
    });
  }
}
