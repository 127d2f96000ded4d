import { create } from "@bufbuild/protobuf";
import { present } from "../../base/assert.js";
import { hex } from "../../base/hex.js";
import { type Identity, IdentitySchema } from "../../protocol/generated/configuration_pb.js";
import type { Frame, Hello } from "../../protocol/generated/peer_pb.js";
import type { Newcomer } from "../membership/edits.js";
import type { Body } from "./codec.js";
import {
  addressOf,
  clusterIdOf,
  type Founder,
  foundingConfiguration,
  sameFounder,
  spell,
} from "./founders.js";
import type { PeerAddress } from "./network.js";
import { wiped } from "./rejections.js";
import { agree, differentBackups, foundersOf, notRestored, replaced } from "./restoration.js";

/**
 * How a new data directory comes by a cluster.
 * - found: with the others in `--initial-cluster`.
 * - ask: it asks them for the place that an operator has added for it.
 * - wait: its server joins by other means and hands it the welcome.
 */
export type EntryMode = "found" | "ask" | "wait";

export const AWAITS_INIT =
  "its data directory is empty, and it may have had peers, so it founds no cluster unasked. If this is the " +
  "first member of a new cluster, run `tenure init` once. If its cluster exists, start it with --join CLIENT_URL";

/**
 * A member's way into its cluster. Founders take two steps: each hears every other's incarnation and
 * stores the list, then learns that all have stored the same list. Only then does Raft begin, so a wiped
 * directory can never pass for a founder that has voted.
 */
export class Formation {
  /** As it is on disk. */
  identity: Identity;
  readonly entry: EntryMode;
  /** Once the founders are stored, they count and the flag does not. */
  readonly expected: readonly PeerAddress[];
  readonly #provisionalId: bigint;
  readonly #name: string;
  readonly #nonVoter: boolean;
  readonly #featureLevel: number;
  readonly #heard = new Map<bigint, Frame>();
  #formedElsewhere = false;
  /** An empty directory and silence may also be a lost disk and a partition, so founding alone takes an operator's word. */
  #awaitsInit: boolean;

  /** `reachable`: other machines can reach this member's peer port. */
  constructor(
    identity: Identity,
    self: Newcomer,
    initialCluster: readonly Founder[],
    entry: EntryMode,
    readonly reachable: boolean,
  ) {
    this.identity = identity;
    this.entry = identity.configuration ? "found" : entry;
    const { restoration } = identity;
    const founders = foundersOf(restoration) ?? (entry === "wait" ? [self] : initialCluster);
    this.expected = identity.configuration?.members ?? founders.map((each) => addressOf(each, restoration));
    this.#provisionalId = addressOf(self, restoration).id;
    this.#name = self.name;
    this.#nonVoter = self.nonVoter;
    this.#featureLevel = self.featureLevel;
    this.#awaitsInit = reachable && this.alone && !identity.configuration && !restoration;
  }

  /** Whether it founds a cluster of one. */
  get alone(): boolean {
    return this.entry === "found" && this.expected.length === 1;
  }

  get awaitsInit(): boolean {
    return this.#awaitsInit;
  }

  /** The operator's word that a lone founder is the first of a new cluster. */
  init(): void {
    this.#awaitsInit = false;
  }

  get id(): bigint {
    return this.identity.member || this.#provisionalId;
  }

  /** What it still waits for, in words. */
  get waitingFor(): string | undefined {
    if (this.identity.formed) return undefined;
    if (this.entry !== "found") return "waiting for the cluster to take this member in";
    if (this.#awaitsInit) return AWAITS_INIT;
    const missing = this.#missing().map(({ name, peerUrls }) => `${name} at ${peerUrls.join(" or ")}`);
    return missing.length === 0
      ? "forming"
      : `the cluster forms once all have started; waiting for ${missing.join(", ")}`;
  }

  /** What to say to the expected members until it is in. */
  get greeting(): Body {
    if (this.entry === "ask") return { case: "joinRequest", value: { nonVoter: this.#nonVoter } };
    const { restoration } = this.identity;
    return { case: "hello", value: { initialCluster: spell(this.expected), restoration } };
  }

  /** If the frame shows that this directory has taken the place of one with a cluster's data, says so. */
  clusterBehind(frame: Frame): string | undefined {
    const { about, body, cluster, from, to } = frame;
    if (this.identity.restoration || this.identity.cluster !== 0n || from === to || !sameFounder(to, this.id))
      return undefined;
    if (isFormed(frame)) return wiped(this.#name, cluster);
    const restored = body.case === "hello" && body.value.restoration !== undefined;
    return restored && this.alone ? notRestored(about?.name ?? hex(from), this.#name) : undefined;
  }

  /** Takes a founder's frame. Returns why its sender is not one, in words that suit both logs. */
  hear(frame: Frame): string | undefined {
    const { body, cluster, from, to } = frame;
    const { restoration, configuration } = this.identity;
    const senderFormed = isFormed(frame);
    if (senderFormed && restoration && cluster !== this.identity.cluster)
      return replaced(frame, restoration.sourceCluster);
    // Others count it among their founders, so its flags probably lack their list.
    if (
      this.alone &&
      !configuration &&
      !restoration &&
      body.case === "hello" &&
      to === this.id &&
      from !== to
    )
      this.#awaitsInit = true;
    if (senderFormed && cluster !== 0n && cluster === this.identity.cluster) this.#formedElsewhere = true;
    else if (body.case === "hello") {
      const reason = this.#reason(frame, body.value);
      if (reason !== undefined) return reason;
      this.#heard.set(from, frame);
    }
    return undefined;
  }

  /** The identity to store next, when a step of founding is complete. */
  nextStep(): Identity | undefined {
    const { identity } = this;
    if (identity.formed || this.entry !== "found" || this.#awaitsInit) return undefined;
    for (const { cluster } of this.#heard.values()) {
      const lowered = this.#atLowerLevel(cluster);
      if (lowered) return lowered;
    }
    if (this.#missing().length > 0) return undefined;
    if (identity.configuration) return { ...identity, formed: true };
    const { incarnation } = identity;
    const restoration = identity.restoration && agree(identity.restoration, this.#heard.values());
    const incarnationOf = (id: bigint): bigint =>
      id === this.id ? incarnation : present(this.#heard.get(id), "every founder was heard").incarnation;
    const level = Math.min(this.#featureLevel, ...[...this.#heard.values()].map((each) => each.featureLevel));
    const configuration = foundingConfiguration(this.expected, incarnationOf, level, restoration);
    return create(IdentitySchema, {
      incarnation,
      member: this.id,
      cluster: clusterIdOf(configuration, restoration),
      configuration,
      restoration,
    });
  }

  /**
   * The stored list at a lower feature level, if that is what the id stands for. A founder that changed its release
   * meanwhile can cause this. Lowering is safe: whoever stored that never stored this one, so nobody has formed on it.
   */
  #atLowerLevel(cluster: bigint): Identity | undefined {
    const { configuration: stored, restoration } = this.identity;
    for (let level = 1; stored && level < stored.featureLevel; level++) {
      const members = stored.members.map((member) => ({ ...member, featureLevel: level }));
      const configuration = { ...stored, members, featureLevel: level };
      if (clusterIdOf(configuration, restoration) === cluster)
        return { ...this.identity, cluster, configuration };
    }
    return undefined;
  }

  #missing(): PeerAddress[] {
    const { cluster } = this.identity;
    return this.expected.filter(({ id }) => {
      if (id === this.id || this.#formedElsewhere) return false;
      const frame = this.#heard.get(id);
      return frame === undefined || (cluster !== 0n && frame.cluster !== cluster);
    });
  }

  #reason({ about, from, to, incarnation, cluster }: Frame, hello: Hello): string | undefined {
    const theirs = hello.initialCluster;
    const sender = JSON.stringify(about?.name ?? hex(from));
    const ours = spell(this.expected);
    if (theirs === "")
      return `${sender} is of cluster ${hex(cluster)}, and "${this.#name}" is not. Check the peer URLs`;
    const backups = differentBackups(
      [sender, hello.restoration],
      [`"${this.#name}"`, this.identity.restoration],
    );
    if (backups !== undefined) return backups;
    if (theirs !== ours) {
      return (
        `--initial-cluster differs: ${sender} has ${JSON.stringify(theirs)} and "${this.#name}" has "${ours}". ` +
        "Give every member the same list"
      );
    }
    if (to !== this.id || from === this.id || !this.expected.some(({ id }) => id === from)) {
      return `what ${sender} sent to member ${hex(to)} reached "${this.#name}". Check --name and the peer URLs`;
    }
    const stored = this.identity.configuration?.members.find(({ id }) => id === from);
    const sameList = [0n, this.identity.cluster].includes(cluster) || this.#atLowerLevel(cluster);
    if (stored && (stored.incarnation !== incarnation || !sameList)) {
      return (
        `${sender} and "${this.#name}" began to form a cluster with different data directories, so one was ` +
        "wiped meanwhile. If the cluster never served, empty every member's directory and start again"
      );
    }
    return undefined;
  }
}

function isFormed({ body }: Frame): boolean {
  return body.case !== "joinRequest" && (body.case !== "hello" || body.value.formed);
}
