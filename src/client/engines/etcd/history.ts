import { hex } from "../../../base/hex.js";
import type { ResponseHeader } from "../../../protocol/generated/etcd_pb.js";
import { areDualStack, type Endpoint } from "../addresses.js";
import type { Identity } from "./identity.js";

/** How an endpoint's store is not the one that the client knows. */
export interface Difference {
  /** True for another cluster or a copy, and false for the same store gone back in time. */
  readonly replaced: boolean;
  /** Completes a sentence about the endpoint. */
  readonly detail: string;
}

/** What the client has seen of one store since it last went back in time or was replaced. */
export class History {
  /** 0 until a member has said. */
  #cluster = 0n;
  #revision = 0n;
  /** The last answer of each endpoint that was found to be of this history. */
  readonly #answers = new WeakMap<Endpoint, Identity>();
  /** The same, by member. */
  readonly #members = new Map<bigint, Identity>();
  /** The member that the client uses, or used last. */
  #member = 0n;

  /** `lostRevision` is the highest that the client had seen of the history before this one. */
  constructor(readonly lostRevision = 0n) {}

  /** The highest that the store has shown. */
  get revision(): bigint {
    return this.#revision;
  }

  /** Takes an answer as one of this history. */
  admit(endpoint: Endpoint, identity: Identity): void {
    this.#cluster ||= identity.cluster;
    if (identity.revision > this.#revision) this.#revision = identity.revision;
    this.#answers.set(endpoint, identity);
    this.#members.set(identity.member, identity);
  }

  use({ member }: Identity): void {
    this.#member = member;
  }

  /** Whether this very process was admitted before, so that it cannot have gone back in between. */
  knowsProcess({ member, run }: Identity): boolean {
    return run !== undefined && this.#members.get(member)?.run === run;
  }

  /**
   * Notes the header of a response. Returns false if the response cannot be of this history, which takes a
   * proxy between the client and the store. `floor` is the least revision that it may have.
   */
  note(header: ResponseHeader | undefined, floor = 0n): boolean {
    // What etcd's gRPC proxy makes up has no cluster, and any revision.
    if (!header?.clusterId) return true;
    this.#cluster ||= header.clusterId;
    if (header.clusterId !== this.#cluster || header.revision < floor) return false;
    if (header.revision > this.#revision) this.#revision = header.revision;
    return true;
  }

  /** To be called before a probe is sent: its answer is compared with what was known by then. */
  judge(endpoint: Endpoint): (identity: Identity, listed: readonly Endpoint[]) => Difference | undefined {
    const [seen, members] = [this.#revision, new Map(this.#members)];
    return (identity, listed) => {
      const { cluster, member, term, lacksRevision } = identity;
      if (cluster === 0n || this.#cluster === 0n) return undefined;
      if (cluster !== this.#cluster) {
        const detail = `belongs to cluster ${hex(cluster)}, and the client was using ${hex(this.#cluster)}`;
        return { replaced: true, detail };
      }
      const original = this.#originalOf(endpoint, identity, listed);
      if (original) {
        const detail = `runs a copy of the data directory of member ${hex(member)}, which was at ${original.label}`;
        return { replaced: true, detail };
      }
      if (lacksRevision)
        return { replaced: false, detail: `has gone back in time, and lacks revision ${seen}` };
      const knownTerm = members.get(member)?.term ?? 0n;
      if (term !== 0n && term < knownTerm)
        return { replaced: false, detail: `has gone back in time, from term ${knownTerm} to ${term}` };
      return undefined;
    };
  }

  /** A member that merely restarted answers where it did before. One that answers elsewhere may run twice. */
  #originalOf(endpoint: Endpoint, identity: Identity, listed: readonly Endpoint[]): Endpoint | undefined {
    const servedMember = (each: Endpoint): boolean => this.#answers.get(each)?.member === identity.member;
    if (identity.member !== this.#member || servedMember(endpoint)) return undefined;
    if (identity.run === this.#members.get(identity.member)?.run) return undefined;
    return listed.find((each) => servedMember(each) && !areDualStack(each, endpoint));
  }
}
