import { create } from "@bufbuild/protobuf";
import { present } from "../src/base/assert.js";
import type { Settings } from "../src/member/settings.js";
import { GrantLeaseSchema, RevokeLeaseSchema } from "../src/protocol/generated/command_pb.js";
import { PutRequestSchema, RangeRequestSchema } from "../src/protocol/generated/etcd_pb.js";
import type { ClientHost, ClientOptions } from "./client-host.js";
import { type Machine, releaseAt } from "./machine.js";
import { World } from "./world.js";

export interface ScriptOptions {
  /** Default: 1. */
  readonly seed?: number;
  /** Default: 3. With 0, the script adds and starts its own. */
  readonly members?: number;
  readonly settings?: Partial<Settings>;
  /** Of the release that every machine comes with. Default: this one's. */
  readonly featureLevel?: number;
}

/**
 * Plays a script on a cluster that has formed and elected a leader, with the safety checkers on.
 *
 * @example
 * await simulate({ members: 3 }, async (world) => {
 *   world.isolate(await world.leader());
 *   await world.advance(2000);
 *   await world.put("k", "v");
 * });
 */
export function simulate<T>(
  options: ScriptOptions,
  script: (world: ScriptedWorld) => Promise<T>,
): Promise<T> {
  const { seed = 1, members = 3, settings } = options;
  const world = new ScriptedWorld(seed);
  if (options.featureLevel) world.release = releaseAt(options.featureLevel);
  return world.play(async () => {
    for (const machine of world.addFounders(members, settings)) machine.start();
    if (members > 0) await world.converge();
    return script(world);
  });
}

/** A world with verbs for scripts. Each `async` one lets time pass, so await one before calling the next. */
export class ScriptedWorld extends World {
  async advance(durationMs: number): Promise<void> {
    await this.time.advance(durationMs);
  }

  /** Resolves to how long it took, and throws if that is over the limit. */
  async until(condition: () => boolean, limitMs?: number): Promise<number> {
    const startMs = this.time.nowMs;
    await this.time.until(condition, limitMs);
    return this.time.nowMs - startMs;
  }

  async settle<T>(promise: Promise<T>, limitMs?: number): Promise<T> {
    return this.time.settle(promise, limitMs);
  }

  /** Waits until one of these machines leads the latest term among them, and has committed in it. */
  async leader(among: readonly Machine[] = this.machines): Promise<Machine> {
    const find = (): Machine | undefined => {
      const awake = among.filter(({ run }) => run?.clock.running);
      const term = Math.max(...awake.map(({ member }) => member.term));
      return awake.find(({ member }) => member.term === term && member.raft.leadership?.committedInTerm);
    };
    await this.until(() => find() !== undefined);
    return present(find(), "a leader was found");
  }

  others(...machines: Machine[]): Machine[] {
    return this.machines.filter((machine) => !machines.includes(machine));
  }

  /** Waits until every process follows one leader, has advertised itself and has applied the whole log. */
  async converge(limitMs?: number): Promise<void> {
    await this.until(() => {
      const leader = this.currentLeader?.member;
      return this.machines.every(({ clock, run }) => {
        if (run === undefined || leader === undefined) return clock === undefined;
        const { raft, state, id } = run.member;
        const caughtUp = raft.leader === leader.id && raft.log.appliedIndex === leader.raft.log.lastIndex;
        return caughtUp && state.clientUrls(id).length > 0;
      });
    }, limitMs);
  }

  /** Starts a machine's process and waits for its member to open. */
  async start(machine: Machine): Promise<void> {
    machine.start();
    await this.until(() => machine.run !== undefined);
  }

  /** Stops a machine's process cleanly and waits for it to exit. */
  async stop(machine: Machine): Promise<void> {
    machine.stop();
    await this.until(() => machine.clock === undefined);
  }

  /** Adds a process with the production client, and connects it. */
  async connect(name: string, options?: ClientOptions): Promise<ClientHost> {
    const host = this.addClient(name, options);
    await this.settle(host.connect());
    return host;
  }

  // These call a member directly, by default the leader. They reject as the member does.

  /** Resolves to the revision. */
  async put(key: string, value: string, options: { via?: Machine; lease?: bigint } = {}): Promise<bigint> {
    const { member } = options.via ?? (await this.leader());
    const put = create(PutRequestSchema, {
      key: Buffer.from(key),
      value: Buffer.from(value),
      lease: options.lease ?? 0n,
    });
    return (await this.settle(member.write({ case: "put", value: put }))).header?.revision ?? 0n;
  }

  async get(key: string, options: { via?: Machine; stale?: boolean } = {}): Promise<string | undefined> {
    const { member } = options.via ?? (await this.leader());
    if (!options.stale) await this.settle(member.confirmRead());
    const [found] = member.state.range(create(RangeRequestSchema, { key: Buffer.from(key) })).kvs;
    return found && Buffer.from(found.value).toString();
  }

  /** Resolves to the lease's id. */
  async grant(ttlSeconds: number, options: { via?: Machine } = {}): Promise<bigint> {
    const { member } = options.via ?? (await this.leader());
    const value = create(GrantLeaseSchema, { id: member.drawId(), ttlSeconds: BigInt(ttlSeconds) });
    await this.settle(member.write({ case: "grantLease", value }));
    return value.id;
  }

  /** Revokes as an operator would, behind the holder's back. */
  async revoke(id: bigint, options: { via?: Machine } = {}): Promise<void> {
    const { member } = options.via ?? (await this.leader());
    for (const key of this.ledger.state.leaseKeys(id)) this.tenures.excuse(Buffer.from(key).toString());
    await this.settle(member.write({ case: "revokeLease", value: create(RevokeLeaseSchema, { id }) }));
  }
}
