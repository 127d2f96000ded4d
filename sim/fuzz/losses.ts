// A run in which acknowledged data is lost. Little is promised then: tokens rise, and clients carry on by themselves.
import { mark } from "../../src/base/coverage.js";
import { CompactedError } from "../../src/client/errors.js";
import { revisionAt } from "../../src/member/writes/cluster-clock.js";
import type { Entry } from "../../src/state/entry.js";
import { outcomeOf } from "../check/register-call.js";
import type { SimulatedDisk } from "../disk.js";
import type { Machine } from "../machine.js";
import type { Dice } from "../random.js";
import type { World } from "../world.js";
import { RESTART_MS } from "./storm.js";
import { type Actor, Records, think } from "./workload/activity.js";
import { contend, ELECTION_PREFIX, FENCED_PREFIX } from "./workload/elections.js";

const LOSSES = 6;
/** Clocks are sane: they differ by less than a restart takes. */
const SKEW_MAX_MS = RESTART_MS / 4;
/** A lease that a copy brought back runs out, after two requests have timed out. */
const RECOVERY_MS = 30_000;
const PREFIX = "cached/";

type Copies = ReadonlyMap<Machine, SimulatedDisk>;
type Loss = (world: World, copies: Copies, dice: Dice) => void;

function putBack(machines: readonly Machine[], copies: Copies, dice: Dice): void {
  for (const machine of machines) {
    machine.powerLoss();
    machine.disk = copies.get(machine)?.copy(dice.fork()) ?? machine.disk;
  }
}

const KINDS: Record<string, Loss> = {
  "every disk wiped"({ machines }) {
    for (const machine of machines) machine.wipe();
  },
  "every disk put back from a copy"({ machines }, copies, dice) {
    putBack(machines, copies, dice);
  },
  // The one that is left may halt, as Raft's premise has failed. A wipe then follows.
  "most disks put back from copies"({ machines }, copies, dice) {
    const spared = machines.length > 1 ? dice.pick(machines) : undefined;
    spared?.powerLoss();
    putBack(
      machines.filter((machine) => machine !== spared),
      copies,
      dice,
    );
  },
};
const [WIPE, ALL_BACK] = Object.keys(KINDS) as [string, string];

/** Plays the world's seed. Rejects with a `Failure`. */
export async function playLosses(world: World): Promise<void> {
  const { dice, time } = world;
  const machines = world.addFounders(dice.pick([1, 1, 3]));
  world.network.weather.latencyMs = dice.magnitude(0.2, 20);
  world.expectLoss();
  const skews = new Map(machines.map((machine) => [machine, dice.between(-SKEW_MAX_MS, SKEW_MAX_MS)]));
  const start = (): void => {
    for (const machine of machines.filter(({ clock }) => clock === undefined)) {
      machine.start();
      machine.clock?.jumpWall(skews.get(machine) ?? 0);
    }
  };
  start();
  const stopping = new AbortController();
  const caches = [0, 1, 2].map((slot) => startClient(world, slot, stopping.signal));

  let sound = true;
  for (let left = LOSSES; left > 0; left--) {
    await time.advance(dice.between(1500, 4000));
    const copies = new Map(machines.map((machine) => [machine, machine.disk.copy(dice.fork())]));
    await time.advance(dice.between(0, 8000));
    const kind: string = sound ? dice.pick(left === 1 ? [ALL_BACK] : Object.keys(KINDS)) : WIPE;
    const mayHalt = kind !== WIPE && kind !== ALL_BACK && machines.length > 1;
    sound = !mayHalt;
    mark(`fault: ${kind}`);
    world.timeline.note("storm", `brings ${kind}`);
    KINDS[kind]?.(world, copies, dice);
    world.halts.expected = () => mayHalt;
    await time.advance(RESTART_MS);
    start();
  }

  const lostAtWallMs = world.newClock(1).wallMs() - 2 * SKEW_MAX_MS;
  await time.advance(RECOVERY_MS);
  const stored = (prefix: string): Entry[] => [
    ...(world.currentLeader?.member.state.scan({ start: prefix, end: `${prefix}\xff`, single: false }) ?? []),
  ];
  if (!stored(FENCED_PREFIX).some(({ modRevision }) => modRevision > revisionAt(lostAtWallMs)))
    world.fail("progress", "no tenure has written since the last loss");
  stopping.abort();
  await time.advance(RECOVERY_MS / 3);
  const wanted = describe(stored(PREFIX).map(({ key, value }) => [key, value]));
  for (const [slot, cache] of caches.entries()) {
    if (describe(cache) !== wanted)
      world.fail("watches", `web${slot} has cached ${describe(cache)}, and the store has ${wanted}`);
  }
}

function describe(pairs: Iterable<readonly [string, string]>): string {
  return `[${[...pairs].map((pair) => pair.join("=")).sort()}]`;
}

/** One process for the whole run. Returns its cache of the keys. */
function startClient(world: World, slot: number, stopping: AbortSignal): Map<string, string> {
  const host = world.addClient(`web${slot}`, { timeoutMs: 3000 });
  const actor = { world, host, dice: world.dice.fork(), records: new Records(), stopping };
  const cache = new Map<string, string>();
  void (async () => {
    while (typeof (await host.connect().catch(outcomeOf)) === "string") await think(actor, 300);
    await Promise.all([contend(actor, ELECTION_PREFIX, host.name), write(actor), follow(actor, cache)]);
  })();
  return cache;
}

/** Seldom to a key twice, so that a lost write is not mended by chance. */
async function write(actor: Actor): Promise<void> {
  const { world, host, dice, stopping } = actor;
  let highest = 0n;
  for (let count = 0; !stopping.aborted; count++) {
    const result = await host.client.kv.put(PREFIX + dice.integer(0, 200), `${count}`).catch(outcomeOf);
    if (typeof result !== "string") {
      if (result.revision <= highest)
        world.fail("rising tokens", `${host.name} wrote at revision ${result.revision}, after ${highest}`);
      highest = result.revision;
    }
    await think(actor, 1500);
  }
}

/** The loop that the manual teaches: list, watch, and list again when told to. */
async function follow(actor: Actor, cache: Map<string, string>): Promise<void> {
  const { kv } = actor.host.client;
  for (;;) {
    try {
      const { entries, revision } = await kv.list(PREFIX);
      cache.clear();
      for (const { key, value } of entries) cache.set(key, value);
      for await (const event of kv.watch(PREFIX, { prefix: true, fromRevision: revision + 1n }))
        if (event.type === "put") cache.set(event.key, event.value);
    } catch (error) {
      if (!(error instanceof CompactedError)) outcomeOf(error);
    }
    await think(actor, 200);
  }
}
