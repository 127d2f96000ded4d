import { create } from "@bufbuild/protobuf";
import { SimulatedDisk } from "../../sim/disk.js";
import { Dice } from "../../sim/random.js";
import { SimulatedClock, VirtualTime } from "../../sim/time.js";
import { ConfigurationSchema } from "../protocol/generated/configuration_pb.js";
import { Storage } from "./storage.js";

export const CONFIGURATION = create(ConfigurationSchema, { members: [{ id: 7n, name: "a" }] });

export const bytesOf = (text) => new TextEncoder().encode(text);

/** The entries from `first` to `last`. */
export function entriesOf(first, last, term, padding = 0) {
  return Array.from({ length: last - first + 1 }, (_, at) => ({
    index: first + at,
    term,
    kind: 1,
    data: bytesOf(`${first + at}@${term}${".".repeat(padding)}`),
  }));
}

/** One simulated machine, with calls that run virtual time until they are done. */
export class Machine {
  time = new VirtualTime();
  logged = [];
  hasPeers = false;
  /** Stands between Storage and the disk. */
  wrap = (disk) => disk;

  constructor(seed = 1, segmentBytes = undefined) {
    this.dice = new Dice(seed);
    this.disk = new SimulatedDisk(this.dice.fork());
    this.segmentBytes = segmentBytes;
  }

  /** Kills the process, if there is one, and gives the disk to a new one. */
  mount() {
    this.clock?.kill();
    this.clock = new SimulatedClock(this.time);
    return this.disk.mount(this.clock);
  }

  /** Starts a process without running time. Resolves to what was recovered, with the snapshot's chunks. */
  async boot() {
    const chunks = [];
    const log = (level) => (fields, message) => this.logged.push({ level, message, ...fields });
    const { storage, recovered } = await Storage.open({
      disk: this.wrap(this.mount()),
      clock: this.clock,
      random: this.dice.random,
      logger: { info: log("info"), warn: log("warn"), error: log("error") },
      onSnapshotChunk: (chunk) => chunks.push(chunk),
      segmentBytes: this.segmentBytes,
      hasPeers: () => this.hasPeers,
    });
    this.storage = storage;
    const { mended, ...rest } = recovered;
    this.mended = mended.map(({ file }) => file);
    return { ...rest, chunks };
  }

  run(promise) {
    return this.time.settle(promise);
  }

  open() {
    return this.run(this.boot());
  }

  close() {
    return this.run(this.storage.close());
  }

  write(write) {
    return this.run(this.storage.write({ entries: [], commitIndex: 0, ...write }));
  }

  begin(index, term) {
    return this.run(this.storage.beginSnapshot({ index, term, configuration: CONFIGURATION }));
  }

  async snapshot(index, term, chunks = [bytesOf(`state ${index}`)]) {
    const writer = await this.begin(index, term);
    for (const chunk of chunks) await this.run(writer.write(chunk));
    await this.run(writer.commit());
  }

  afterPowerLoss() {
    this.disk.powerLoss();
    return this.open();
  }

  names(prefix = "") {
    return [...this.disk.contents().keys()].filter((name) => name.startsWith(prefix));
  }

  /** Kills the process, then durably replaces a file, or removes it if there are no bytes. */
  async tamper(name, bytes) {
    const disk = this.mount();
    if (this.names().includes(name)) await this.run(disk.remove(name));
    if (bytes !== undefined) {
      const file = await this.run(disk.create(name));
      await this.run(file.write(0, bytes));
      await this.run(file.sync());
    }
    await this.run(disk.syncDirectory());
  }
}

/** A closed directory with an identity, two votes, a snapshot and three segments. */
export async function sealed() {
  const machine = new Machine(1, 100);
  await machine.open();
  await machine.run(machine.storage.saveIdentity(bytesOf("me")));
  await machine.write({ vote: { term: 1, votedFor: 7n } });
  for (let index = 1; index <= 5; index++) await machine.write({ entries: entriesOf(index, index, 1) });
  await machine.snapshot(1, 1);
  await machine.write({ vote: { term: 2, votedFor: 8n }, commitIndex: 4 });
  await machine.close();
  return machine;
}

export async function copyOf(files, seed = 1) {
  const machine = new Machine(seed);
  for (const [name, bytes] of files) await machine.tamper(name, bytes);
  return machine;
}

/** Passes each call, on the disk or one of its files, through `around(method, name, proceed, args)`. */
export function intercept(disk, around) {
  const wrap = (target, fileName) =>
    new Proxy(target, {
      get: (_, method) =>
        typeof target[method] !== "function"
          ? target[method]
          : async (...args) => {
              const name = fileName ?? args[0];
              const result = await around(method, name, () => target[method](...args), args);
              return method === "create" || method === "open" ? wrap(result, name) : result;
            },
    });
  return wrap(disk, undefined);
}
