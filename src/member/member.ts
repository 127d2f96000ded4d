import type { Clock } from "../base/clock.js";
import { randomId } from "../base/random.js";
import type { Configuration } from "../protocol/generated/configuration_pb.js";
import type { Position } from "../raft/durable.js";
import type { Raft } from "../raft/raft.js";
import { ANONYMOUS } from "../state/auth/auth.js";
import type { Operation, Results } from "../state/operation.js";
import type { State } from "../state/state.js";
import type { ConsulSessions } from "./consul/sessions.js";
import type { Decision } from "./integrity/comparer.js";
import { Loop } from "./loop.js";
import { advertise } from "./membership/advertise.js";
import type { Edit, Newcomer } from "./membership/edits.js";
import { handOver, retire } from "./membership/handover.js";
import { buildParts, type Parts } from "./parts.js";
import { AWAITS_INIT, type Formation } from "./peers/formation.js";
import type { PeerInbox } from "./peers/network.js";
import type { StatusPoll } from "./peers/status-poll.js";
import { type MemberOptions, type Recovered, recover } from "./recovery.js";
import { Replica } from "./replica.js";
import type { Settings } from "./settings.js";
import { type Listed, listOf, type MemberStatus, type Survey, surveyOf } from "./status.js";
import { type OutOfService, Unavailable } from "./unavailable.js";
import type { Watches } from "./watches/watches.js";

/**
 * One replica, as the APIs and the server see it. Any member takes any request. Calls reject with a
 * `Refusal` from the state, or with `Unavailable`. It only passes calls on to the parts.
 */
export class Member {
  readonly #options: MemberOptions;
  readonly #formation: Formation;
  readonly #parts: Parts;
  readonly #replica: Replica;
  #clientUrls: readonly string[] = [];

  static async open(options: MemberOptions): Promise<Member> {
    return new Member(options, await recover(options));
  }

  private constructor(options: MemberOptions, recovered: Recovered) {
    const loop = new Loop(options.clock);
    this.#options = options;
    this.#formation = recovered.formation;
    this.#parts = buildParts(options, recovered, loop);
    this.#replica = new Replica(loop, this.#parts, recovered.storage, options.random);
    if (options.settings.quotaNotice) options.logger.warn({}, options.settings.quotaNotice);
    if (recovered.formation.awaitsInit) options.logger.warn({}, AWAITS_INIT);
    this.#replica.start();
  }

  get id(): bigint {
    return this.#formation.id;
  }

  /** Drawn at each start. */
  get run(): bigint {
    return this.#parts.context.origin;
  }

  get name(): string {
    return this.#options.name;
  }

  /** 0 until the cluster has formed. */
  get clusterId(): bigint {
    return this.#formation.identity.cluster;
  }

  /** What this member says of itself to the others. */
  get description(): Newcomer {
    return this.#parts.context.self;
  }

  /** Whether it has entered a cluster. */
  get formed(): boolean {
    return this.#formation.identity.formed;
  }

  /** An entry that needs a higher level than this must not be written. */
  get featureLevel(): number {
    return this.committedConfiguration.featureLevel;
  }

  get clock(): Clock {
    return this.#options.clock;
  }

  get settings(): Settings {
    return this.#options.settings;
  }

  get term(): number {
    return this.raft.term;
  }

  /** Who leads, as far as this member knows. 0 if nobody does. */
  get leader(): bigint {
    return this.raft.leader;
  }

  get isLeader(): boolean {
    return this.raft.role === "leader";
  }

  get diskStalled(): boolean {
    return this.raft.diskStalled;
  }

  get lastIndex(): number {
    return this.raft.log.lastIndex;
  }

  /** The last entry that `state` reflects. */
  get appliedPosition(): Position {
    return this.raft.log.positionAt(this.raft.log.appliedIndex);
  }

  get committedConfiguration(): Configuration {
    return this.raft.log.committedConfiguration;
  }

  /** The last one in the log, committed or not. */
  get latestConfiguration(): Configuration {
    return this.raft.membership.configuration;
  }

  /** By the latest configuration. */
  get voterCount(): number {
    return this.raft.membership.voters.length;
  }

  /** Whether that follower answers this member. Undefined unless this member leads it. */
  isResponsive(id: bigint): boolean | undefined {
    return this.raft.leadership?.followers.get(id)?.responsive;
  }

  /** For tests and the simulator's checks, which only read it. */
  get raft(): Raft {
    return this.#parts.context.raft;
  }

  /** A snapshot may replace it, so do not keep it. */
  get state(): State {
    return this.#parts.applier.state;
  }

  get watches(): Watches {
    return this.#parts.watches.current;
  }

  get consul(): ConsulSessions {
    return this.#parts.consul;
  }

  get statusPoll(): StatusPoll {
    return this.#parts.statusPoll;
  }

  get inbox(): PeerInbox {
    return this.#replica;
  }

  /** Resolves once the member has stopped: to the error that stopped it, if one did. */
  get ended(): Promise<unknown> {
    return this.#replica.ended;
  }

  /** True only after a grace, so that a quick failover goes unnoticed. */
  get leaderless(): boolean {
    return this.#parts.leaderWatch.leaderless;
  }

  /** Calls back each time that the member becomes leaderless. Returns the way to unsubscribe. */
  onLeaderless(listener: () => void): () => void {
    return this.#parts.leaderWatch.onLeaderless(listener);
  }

  /** Its state is wrong, incomplete or in doubt, so no client may be shown any of it. */
  get withdrawn(): boolean {
    return this.#parts.availability.withdrawn;
  }

  /** It is withdrawn only because nobody can say yet whether its state is right. An operator may look at that. */
  get inDoubt(): boolean {
    return this.#parts.availability.inDoubt;
  }

  /** Why it takes no request, if it takes none. */
  get outOfService(): OutOfService | undefined {
    return this.#parts.availability.outOfService;
  }

  /** Its state cannot say whether auth is on, or who may do what. `confirmRead` ends that. */
  get authUnknown(): boolean {
    return this.#parts.authWatermark.unknown;
  }

  /** Calls back each time that the member withdraws. Returns the way to unsubscribe. */
  onWithdrawn(listener: () => void): () => void {
    return this.#parts.availability.onChange((withdrawn) => {
      if (withdrawn) listener();
    });
  }

  /** On the leader: has a scrub take this voter's state for the right one, unless a majority has another. */
  trust(member: bigint): Promise<Decision> {
    const { context, integrity } = this.#parts;
    return context.running ? integrity.trust(member) : Promise.reject(new Unavailable("stopped"));
  }

  /** Ends a member's alarm for repeated repair, and its back-off. */
  disarm(member: bigint): Promise<void> {
    return this.#parts.integrity.alarms.disarm(member);
  }

  /** Resolves once the operation is on a quorum's disks and applied here. */
  write<Case extends Operation["case"]>(operation: Operation & { case: Case }): Promise<Results[Case]> {
    const { availability, admission } = this.#parts;
    // The state answers each kind of operation with its own kind of result.
    return availability.serve(() => admission.write(operation)) as Promise<Results[Case]>;
  }

  /** Once this resolves, `state` shows every write that was acknowledged anywhere before the call. */
  confirmRead(): Promise<void> {
    return this.#parts.availability.serve(() => this.#parts.reads.confirm());
  }

  /** As `confirmRead`, before a caller is judged. It also works in doubt, so that an operator can log in. */
  confirmUsers(): Promise<void> {
    return this.inDoubt ? this.#parts.reads.confirm() : this.confirmRead();
  }

  /** Resolves to the lease's TTL in seconds, to 0 if it is gone, or to `RENEWAL_DENIED`. */
  renew(lease: bigint, actor = ANONYMOUS): Promise<number> {
    return this.#parts.availability.serve(() => this.#parts.renewals.add(lease, actor));
  }

  /** So many renewals wait that no more should be read for now. None is ever refused. */
  get renewalsCrowded(): boolean {
    return this.#parts.renewals.crowded;
  }

  leaseRemainingMs(lease: bigint): number | undefined {
    return this.#parts.applier.leaseClock.remainingMs(lease);
  }

  drawId(): bigint {
    return randomId(this.#options.random);
  }

  status(): MemberStatus {
    const status = this.#parts.reporter.report();
    if (this.settings.quotaNotice) status.warnings.push(this.settings.quotaNotice);
    return { ...status, pendingProposals: status.pendingProposals + this.#parts.admission.count };
  }

  /** By the committed configuration, unless another is given. */
  members(configuration = this.committedConfiguration): Listed[] {
    const clientUrlsOf = (id: bigint): readonly string[] =>
      id === this.id ? this.#clientUrls : this.state.clientUrls(id);
    return listOf(this.formed ? configuration : this.#formation.expected, clientUrlsOf);
  }

  /** Asks every member now, within a bound. Only the leader can; any other resolves to undefined. */
  survey(): Promise<Survey | undefined> {
    return surveyOf(this.#parts.context, this.#parts.membership.health);
  }

  /** Changes the membership, and resolves to the committed result. May also reject with `ChangeRefused`. */
  change(edit: Edit): Promise<Configuration> {
    return this.#parts.availability.serve(() => this.#parts.membership.changes.make(edit));
  }

  /** Enters a cluster that has added this member's data directory with the `join` edit. */
  welcome(cluster: bigint, configuration: Configuration): void {
    if (this.#parts.context.running) this.#parts.peers.welcome(cluster, configuration);
  }

  /** Lets a lone founder go ahead. Returns false if it is not one, and so cannot. */
  init(): boolean {
    this.#formation.init();
    return this.#formation.alone;
  }

  /** Resolves once that voter leads. */
  moveLeader(successor: bigint): Promise<void> {
    return handOver(this.#parts.context, successor);
  }

  /** The first step of a clean stop: hands over if it leads, and does not campaign again. It still serves. */
  retire(): Promise<void> {
    return retire(this.#parts.context);
  }

  /** Fails what is pending and closes the log. Resolves as `ended` does. */
  stop(error?: unknown): Promise<unknown> {
    return this.#replica.stop(error);
  }

  /** Catches up and tells the cluster this member's name, addresses and level. False if it stops first. */
  advertise(clientUrls: readonly string[]): Promise<boolean> {
    this.#clientUrls = clientUrls;
    return advertise(this.#parts, clientUrls);
  }
}
