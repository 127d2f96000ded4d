import { Machine } from "../../machine.js";
import type { Host } from "../../network.js";
import { change, type Fault, noted, type Strike, undoAll } from "./fault.js";

/** No packet is held longer, so none is left this long after the faults have stopped. */
export const STRAGGLE_MAX_MS = 3000;

/** The target and some of the clients, who then have no other member to turn to. */
function withClients({ world, dice, target }: Strike): Host[] {
  return [target, ...world.clients.filter(({ alive }) => alive && dice.chance(0.4))];
}

const partitions: Record<string, Fault> = {
  isolation: ({ world, target, others }) => world.cut(target, others),
  "isolation with clients": (strike) => strike.world.isolate(...withClients(strike)),
  split({ world, dice, target, others }) {
    const side = others.filter(() => dice.chance(0.35));
    return world.cut(
      [target, ...side],
      others.filter((machine) => !side.includes(machine)),
    );
  },
  "one-way cut"({ world, dice, target, others }) {
    const some = dice.chance(0.5) ? others : others.filter(() => dice.chance(0.5));
    return dice.chance(0.5) ? world.cutOneWay(target, some) : world.cutOneWay(some, target);
  },
  /** Two sides that cannot reach each other, and one member that reaches both. */
  bridge({ world, dice, target, others }) {
    const bridge = dice.integer(0, others.length - 1);
    const rest = others.filter((_, position) => position !== bridge);
    const split = Math.floor(rest.length / 2);
    return world.cut([target, ...rest.slice(0, split)], rest.slice(split));
  },
};

const weather: Record<string, Fault> = {
  loss({ world, dice }) {
    const percent = dice.integer(2, 50);
    return noted(
      world,
      "network",
      `loses ${percent}%`,
      change(world.network.weather, "lossChance", percent / 100),
    );
  },
  delay({ world, dice }) {
    const latencyMs = Math.round(dice.magnitude(20, 400));
    return noted(
      world,
      "network",
      `takes ${latencyMs} ms`,
      change(world.network.weather, "latencyMs", latencyMs),
    );
  },
  duplication: ({ world }) =>
    noted(world, "network", "duplicates", change(world.network.weather, "duplicateChance", 0.5)),
  reordering({ world, dice }) {
    const straggleMs = Math.round(dice.magnitude(10, STRAGGLE_MAX_MS));
    const { weather } = world.network;
    const undos = [
      change(weather, "straggleMs", straggleMs),
      change(weather, "straggleChance", dice.between(0.05, 0.5)),
    ];
    return noted(world, "network", `reorders by ${straggleMs} ms`, undoAll(undos));
  },
};

/** A member with a mistyped --initial-cluster, which names one of ours. */
const stranger: Fault = ({ world, target }) => {
  const machine = new Machine(world, "stranger", target.settings);
  machine.initialCluster = [machine, target].map(({ name, peerUrl }) => ({ name, peerUrls: [peerUrl] }));
  const { expected } = world.halts;
  world.halts.expected = (halted, error) => halted === machine || expected(halted, error);
  machine.start();
  return () => machine.crash();
};

export const NETWORK_FAULTS: Record<string, Fault> = { ...partitions, ...weather, stranger };
