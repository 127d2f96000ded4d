import { toBinary } from "@bufbuild/protobuf";
import { present } from "../../base/assert.js";
import { mark } from "../../base/coverage.js";
import { Membership } from "../../raft/membership.js";
import type { Storage } from "../../storage/storage.js";
import { IdentitySchema } from "../../wire/generated/configuration_pb.js";
import type { Frame } from "../../wire/generated/peer_pb.js";
import type { Context } from "../context.js";
import { HaltError } from "../halt.js";
import { type Body, decodeFrame, encodeFrame, MalformedFrame } from "./codec.js";
import type { Formation } from "./formation.js";
import { hex } from "./founders.js";
import type { PeerNetwork } from "./network.js";

/** A complaint is logged, and shown in the status, once in this period. */
const COMPLAINT_PERIOD_MS = 30_000;
const COMPLAINTS_MAX = 16;
const COMPLAINT_MAX_CHARACTERS = 2000;

/** The door between a member and the others: forms the cluster, then lets only its members through. */
export class Peers {
  readonly #context: Context;
  readonly #formation: Formation;
  readonly #network: PeerNetwork;
  readonly #storage: Storage;
  /** When each was logged. */
  readonly #complaints = new Map<string, number>();
  #storing = false;

  constructor(context: Context, formation: Formation, network: PeerNetwork, storage: Storage) {
    this.#context = context;
    this.#formation = formation;
    this.#network = network;
    this.#storage = storage;
  }

  get complaints(): string[] {
    return [...this.#complaints.keys()];
  }

  send(to: bigint, term: number, body: Body): void {
    const peer = this.#formation.members.find(({ id }) => id === to);
    this.#network.send(present(peer, "messages go only to members"), this.#encode(to, term, body));
  }

  /** Passes a member's frame on. For anyone else's, returns the rejection to send back. */
  receive(bytes: Uint8Array, deliver: (frame: Frame) => void): Uint8Array | undefined {
    try {
      const frame = decodeFrame(bytes);
      if (frame.body.case === "rejection") return void this.#rejected(frame.body.value);
      const cause = this.#formation.objection(frame);
      if (cause === undefined) return void this.#admit(frame, deliver);
      mark("peers: stranger turned away");
      this.#complain(`turned a peer away: ${cause}`);
      const final = this.#formation.identity.formed;
      return this.#encode(frame.from, 0, { case: "rejection", value: { cause, final } });
    } catch (error) {
      if (!(error instanceof MalformedFrame)) throw error;
      return void this.#complain(`dropped a frame on the peer port: ${error.message}`);
    }
  }

  tick(): void {
    const { clock, id: self } = this.#context;
    for (const [complaint, atMs] of this.#complaints) {
      if (clock.monotonicMs() - atMs >= COMPLAINT_PERIOD_MS) this.#complaints.delete(complaint);
    }
    if (this.#formation.identity.formed) return;
    for (const { id } of this.#formation.members) if (id !== self) this.send(id, 0, this.#formation.hello());
    this.#advance();
  }

  #admit(frame: Frame, deliver: (frame: Frame) => void): void {
    const formation = this.#formation;
    if (!formation.identity.formed) {
      formation.heard(frame);
      this.#advance();
    } else if (frame.body.case !== "hello") deliver(frame);
    else if (!frame.body.value.formed) this.send(frame.from, 0, formation.hello());
  }

  #advance(): void {
    const identity = this.#storing ? undefined : this.#formation.nextStep();
    if (identity === undefined) return;
    const { raft, id, logger, wake, fail } = this.#context;
    this.#storing = true;
    const stored = (): void => {
      this.#storing = false;
      this.#formation.identity = identity;
      this.#advance();
      if (!identity.formed) return;
      logger.info(
        { cluster: hex(identity.cluster), members: this.#formation.members.length },
        "cluster formed",
      );
      raft.found(new Membership(id, present(identity.founders, "a formed cluster has founders")));
      raft.campaign("the cluster has formed");
      wake();
    };
    this.#storage.saveIdentity(toBinary(IdentitySchema, identity)).then(stored).catch(fail);
  }

  #rejected({ cause, final }: { cause: string; final: boolean }): void {
    const complaint = `turned away by a peer: ${cause}`;
    if (final && !this.#formation.identity.formed) throw new HaltError("rejected", complaint);
    this.#complain(complaint);
  }

  #complain(text: string): void {
    const complaint = text.slice(0, COMPLAINT_MAX_CHARACTERS);
    if (this.#complaints.has(complaint) || this.#complaints.size >= COMPLAINTS_MAX) return;
    this.#complaints.set(complaint, this.#context.clock.monotonicMs());
    this.#context.logger.warn({}, complaint);
  }

  #encode(to: bigint, term: number, body: Body): Uint8Array {
    const { cluster, incarnation } = this.#formation.identity;
    return encodeFrame({ cluster, from: this.#context.id, incarnation, to, term: BigInt(term), body });
  }
}
