// The members, and what an operator does to them.
import { present } from "../src/base/assert.js";
import { Cluster as ClusterService, KV, Maintenance } from "../src/protocol/generated/etcd_pb.js";
import type { MemberClient } from "../src/tools/doctor/etcd/member-client.js";
import { Member, reserveSeat, type Seat, type Surroundings } from "./member.js";
import { retry } from "./time.js";

const FOUNDERS = 5;
const STATUS_MAX_MS = 900;
const { memberAdd, memberList, memberPromote, memberRemove } = ClusterService.method;

export class Cluster {
  readonly members: Member[] = [];
  #turn = 0;

  private constructor(
    private readonly surroundings: Surroundings,
    /** One more than there are members, for a replacement. */
    readonly seats: readonly Seat[],
  ) {}

  static async reserve(surroundings: Surroundings): Promise<Cluster> {
    return new Cluster(surroundings, await Promise.all([..."abcdef"].map(reserveSeat)));
  }

  get freeSeat(): Seat {
    const free = this.seats.find((seat) => this.members.every((member) => member.seat !== seat));
    return present(free, "a seat is free");
  }

  async found(): Promise<void> {
    const seats = this.seats.slice(0, FOUNDERS);
    const flags = ["--initial-cluster", listOf(seats)];
    this.members.push(...seats.map((seat) => new Member(this.surroundings, seat, flags)));
    await Promise.all(this.members.map((member) => member.start()));
    await this.serving();
    for (const member of this.members) {
      member.id = await this.#insist("the list of members", (client) => idAt(member.seat, client));
    }
  }

  /** Waits until each member has served a linearizable read. */
  async serving(): Promise<void> {
    const read = (client: MemberClient) => client.call(KV.method.range, { key: Uint8Array.of(1) });
    const { patienceMs } = this.surroundings.options;
    await Promise.all(
      this.members.map((member) => retry(`${member.name} to serve`, patienceMs, () => member.ask(read))),
    );
  }

  /** Whoever claims to lead in the highest term. */
  async leader(): Promise<{ member: Member; term: bigint } | undefined> {
    const claims = await Promise.all(
      this.members.map(async (member) => {
        const status = await member
          .ask((client) => client.call(Maintenance.method.status, {}, STATUS_MAX_MS))
          .catch(() => undefined);
        return status && status.leader === status.header?.memberId ? [{ member, term: status.raftTerm }] : [];
      }),
    );
    return claims.flat().sort((a, b) => Number(b.term - a.term))[0];
  }

  /** Removes it from the cluster, and then ends its process and deletes its data. */
  async remove(member: Member): Promise<void> {
    member.leaving = true;
    const removal = async (client: MemberClient) => {
      await client.call(memberRemove, { ID: member.id }).catch(async (error) => {
        // An earlier attempt may have worked.
        if (await idAt(member.seat, client)) throw error;
      });
    };
    await this.#insist(`the removal of ${member.name}`, removal, member);
    await member.stop("SIGKILL");
    member.server.directory.remove();
    this.members.splice(this.members.indexOf(member), 1);
  }

  /** Adds a learner on an empty directory, and promotes it. `calm` resolves when the other faults are over. */
  async add(seat: Seat, calm: Promise<unknown>): Promise<void> {
    const { name, peerUrl } = seat.relayed;
    const id = await this.#insist(`a place for ${name}`, async (client) => {
      const added = () => client.call(memberAdd, { peerURLs: [peerUrl], isLearner: true });
      return (await idAt(seat, client)) || ((await added()).member?.ID ?? false);
    });
    let flags = ["--join", this.members.map((member) => member.seat.own.url).join()];
    if (this.surroundings.options.program === "etcd") {
      // It exits unless the first peer that it reaches knows of it.
      await calm;
      await this.serving();
      const seats = [...this.members.map((member) => member.seat), seat];
      flags = ["--initial-cluster-state=existing", "--initial-cluster", listOf(seats)];
    }
    const member = Object.assign(new Member(this.surroundings, seat, flags), {
      id,
      busy: true,
      joining: true,
    });
    this.members.push(member);
    await member.start();
    await this.#insist(`the promotion of ${name}`, async (client) => {
      const listed = (await membersSeenBy(client)).find(({ ID }) => ID === id);
      if (listed?.isLearner !== false) await client.call(memberPromote, { ID: id });
    });
    member.busy = member.joining = false;
  }

  /** Asks the members in turn until one carries it out. */
  #insist<T>(
    what: string,
    request: (client: MemberClient) => Promise<T | false>,
    except?: Member,
  ): Promise<T> {
    return retry(what, this.surroundings.options.patienceMs, () => {
      const members = this.members.filter((member) => member.running && member !== except);
      return members[this.#turn++ % members.length]?.ask(request) ?? false;
    });
  }
}

function listOf(seats: readonly Seat[]): string {
  return seats.map(({ relayed }) => `${relayed.name}=${relayed.peerUrl}`).join();
}

async function membersSeenBy(client: MemberClient) {
  // A member lists what it has applied, and this read brings that up to date.
  await client.call(KV.method.range, { key: Uint8Array.of(1) });
  return (await client.call(memberList, {})).members;
}

async function idAt({ relayed }: Seat, client: MemberClient): Promise<bigint | false> {
  return (
    (await membersSeenBy(client)).find(({ peerURLs }) => peerURLs.includes(relayed.peerUrl))?.ID ?? false
  );
}
