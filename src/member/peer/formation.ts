import { create } from "@bufbuild/protobuf";
import { present } from "../../base/assert.js";
import { type Identity, IdentitySchema } from "../../wire/generated/configuration_pb.js";
import type { Frame } from "../../wire/generated/peer_pb.js";
import type { Body } from "./codec.js";
import { addressOf, clusterIdOf, type Founder, foundingConfiguration, hex, spell } from "./founders.js";
import type { PeerAddress } from "./network.js";

/**
 * Who this member is and whom it accepts. A cluster forms in two steps: each founder hears every
 * other's incarnation and stores the list, then learns that all have stored the same list. Only then
 * does Raft begin, so a wiped directory can never pass for a founder that has voted.
 */
export class Formation {
  readonly self: PeerAddress;
  readonly members: readonly PeerAddress[];
  /** As it is on disk. */
  identity: Identity;
  readonly #heard = new Map<bigint, Frame>();
  #formedElsewhere = false;

  /** Once the founders are stored, they count and the flags do not. */
  constructor(identity: Identity, name: string, initialCluster: readonly Founder[]) {
    const stored = identity.founders?.members;
    this.identity = identity;
    this.members = stored ?? initialCluster.map(addressOf);
    this.self = present(
      this.members.find((member) => (stored ? member.id === identity.member : member.name === name)),
      "a member is one of its cluster's founders",
    );
  }

  /** The founders that this member still waits for. */
  get missing(): PeerAddress[] {
    const { cluster, formed } = this.identity;
    if (formed || this.#formedElsewhere) return [];
    return this.members.filter(({ id }) => {
      const frame = this.#heard.get(id);
      return id !== this.self.id && (frame === undefined || (cluster !== 0n && frame.cluster !== cluster));
    });
  }

  hello(): Body {
    const value = { name: this.self.name, initialCluster: spell(this.members), formed: this.identity.formed };
    return { case: "hello", value };
  }

  /** Why this frame's sender is not a member of this cluster, in words that suit both logs. */
  objection({ body, from, to, incarnation, cluster }: Frame): string | undefined {
    const { name, id } = this.self;
    const ours = spell(this.members);
    if (body.case === "hello" && body.value.initialCluster !== ours) {
      const theirs = `${JSON.stringify(body.value.name)} has ${JSON.stringify(body.value.initialCluster)}`;
      return `--initial-cluster differs: ${theirs} and "${name}" has "${ours}". Give every member the same list`;
    }
    const sender = this.identity.founders?.members.find((member) => member.id === from);
    if (sender && sender.incarnation !== incarnation) {
      return (
        `the data directory of "${sender.name}" is not the one that "${name}" formed its cluster with: one of ` +
        "the two was wiped or belongs to another cluster. Start that member on its original directory"
      );
    }
    if (cluster !== 0n && this.identity.cluster !== 0n && cluster !== this.identity.cluster) {
      return (
        `member ${hex(from)} is of cluster ${hex(cluster)} and "${name}" of cluster ` +
        `${hex(this.identity.cluster)}. Check their peer URLs and data directories`
      );
    }
    if (to !== id || from === id || !this.members.some((member) => member.id === from)) {
      return `a message from member ${hex(from)} to ${hex(to)} reached "${name}" (${hex(id)}). Check the peer URLs`;
    }
    return undefined;
  }

  /** Takes note of an admitted frame, while the cluster has not formed here. */
  heard(frame: Frame): void {
    const { body, cluster } = frame;
    if (body.case === "hello") this.#heard.set(frame.from, frame);
    const senderFormed = body.case !== "hello" || body.value.formed;
    if (senderFormed && cluster !== 0n && cluster === this.identity.cluster) this.#formedElsewhere = true;
  }

  /** The identity to store next, when a step is complete. */
  nextStep(): Identity | undefined {
    const { identity, self } = this;
    if (identity.formed || this.missing.length > 0) return undefined;
    if (identity.founders) return { ...identity, formed: true };
    const founders = foundingConfiguration(
      this.members,
      (id) => (this.#heard.get(id) ?? identity).incarnation,
    );
    const { incarnation } = identity;
    return create(IdentitySchema, { incarnation, member: self.id, cluster: clusterIdOf(founders), founders });
  }
}
