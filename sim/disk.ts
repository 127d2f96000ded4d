import type { Clock } from "../src/base/clock.js";
import type { Disk, DiskFile } from "../src/storage/disk.js";
import { SimulatedFile } from "./disk-file.js";
import type { Dice } from "./random.js";

/** A creation, rename or removal. It reaches the platter whole or not at all. */
interface NameChange {
  readonly file: SimulatedFile;
  readonly from?: string;
  readonly to?: string;
  readonly order: number;
}

/** One process's use of the disk. */
interface Mount {
  readonly clock: Clock;
  /** For each write in flight, what happens if the process dies now. */
  readonly interruptions: Set<() => void>;
  held: (() => void)[];
}

function systemError(code: string, text: string): Error {
  return Object.assign(new Error(`${code}: ${text}`), { code });
}

function applyChange(names: Map<string, SimulatedFile>, { file, from, to }: NameChange): void {
  if (from !== undefined && names.get(from) === file) names.delete(from);
  if (to !== undefined) names.set(to, file);
}

/** A disk that outlives the processes that mount it, and is as unkind as the Disk interface allows. */
export class SimulatedDisk {
  /** Each operation takes from 0 to this long. The settings may be changed at any time. */
  latencyMs = 0;
  /** The same for a sync of a file or the directory. */
  syncLatencyMs = 0;
  /** A write also takes the time that its bytes need at this rate. */
  bytesPerSecond = Number.POSITIVE_INFINITY;
  /** The chance that a write fails with EIO, after storing a part. */
  writeFailureChance = 0;
  /** The chance that a sync fails with EIO. A file's dirty pages may then never be stored. */
  syncFailureChance = 0;
  /** A write that would take the files past this fails with ENOSPC, after storing what fits. */
  capacityBytes = Number.POSITIVE_INFINITY;
  /** Opening a file that exists fails with EMFILE. */
  outOfDescriptors = false;
  /** Set when synced data is harmed, which excuses its loss. Whoever sees it repaired clears this. */
  damaged = false;

  readonly #dice: Dice;
  readonly #path: string;
  #names = new Map<string, SimulatedFile>();
  readonly #durableNames = new Map<string, SimulatedFile>();
  #changes: NameChange[] = [];
  #mount: Mount | undefined;
  #hung = false;
  #operations = 0;
  #openFiles = 0;

  constructor(dice: Dice, path = "/simulated") {
    this.#dice = dice;
    this.#path = path;
  }

  /** How many have finished, over all mounts. */
  get operations(): number {
    return this.#operations;
  }

  /** How many the current mount has not closed. */
  get openFiles(): number {
    return this.#openFiles;
  }

  get usedBytes(): number {
    return [...this.#names.values()].reduce((sum, file) => sum + file.bytes.length, 0);
  }

  /** A copy of every file as a reader would see it, in order of name. */
  contents(): Map<string, Uint8Array> {
    return new Map([...this.#names.keys()].sort().map((name) => [name, this.#find(name).bytes.slice()]));
  }

  /** Another disk with the same files, as a snapshot of the volume would give. */
  copy(dice: Dice): SimulatedDisk {
    const copy = new SimulatedDisk(dice, this.#path);
    for (const [name, bytes] of this.contents()) {
      const file = copy.#create(name);
      file.write(0, bytes, 0);
      file.sync(0);
    }
    copy.#syncNames(0);
    return copy;
  }

  /** For one run of a process, whose clock carries every completion. An earlier mount crashes. */
  mount(clock: Clock): Disk {
    this.crash();
    const mount: Mount = { clock, interruptions: new Set(), held: [] };
    this.#mount = mount;
    const run = <T>(effect: () => T): Promise<T> => this.#run(mount, this.latencyMs, effect);
    return {
      path: this.#path,
      list: () => run(() => [...this.#names.keys()]),
      create: (name) => run(() => this.#open(mount, this.#create(name))),
      open: (name) =>
        run(() => {
          if (this.outOfDescriptors) throw systemError("EMFILE", "too many open files, open");
          return this.#open(mount, this.#find(name));
        }),
      rename: (from, to) => run(() => this.#change({ file: this.#find(from), from, to })),
      remove: (name) => run(() => this.#change({ file: this.#find(name), from: name })),
      syncDirectory: () => this.#sync(mount, (order) => this.#syncNames(order)),
    };
  }

  /** As kill -9: nothing in flight finishes, a write may have got part of the way, and the cache stays. */
  crash(): void {
    for (const interrupt of this.#mount?.interruptions ?? []) interrupt();
    this.#mount = undefined;
    this.#openFiles = 0;
  }

  /** A crash that also loses, tears and reorders whatever was not synced. */
  powerLoss(): void {
    this.crash();
    for (const change of this.#changes) if (this.#dice.chance(0.5)) applyChange(this.#durableNames, change);
    this.#changes = [];
    this.#names = new Map(this.#durableNames);
    for (const file of new Set(this.#names.values())) file.losePower(this.#dice);
  }

  /** No operation finishes until `resume`. */
  hang(): void {
    this.#hung = true;
  }

  resume(): void {
    this.#hung = false;
    const mount = this.#mount;
    for (const finish of mount?.held.splice(0) ?? []) mount?.clock.soon(finish);
  }

  /** Changes one stored byte. Doing it twice puts the byte back. */
  flipByte(name: string, offset: number, mask = 0xff): void {
    this.#find(name).flip(offset, mask);
    this.damaged = true;
  }

  truncate(name: string, size: number): void {
    this.#find(name).truncate(size);
    this.damaged = true;
  }

  /** The file is gone at once and for good, though whoever has it open can go on using it. */
  lose(name: string): void {
    this.#names.delete(name);
    this.#durableNames.delete(name);
    this.damaged = true;
  }

  /** A file's content, if a loss of power would leave this same file under the name. Not a copy. */
  settledBytes(name: string): Uint8Array | undefined {
    if (this.#changes.some(({ from, to }) => from === name || to === name)) return undefined;
    return this.#names.get(name)?.bytes;
  }

  #run<T>(mount: Mount, latencyMs: number, effect: () => T, transferMs = 0): Promise<T> {
    return new Promise((resolve, reject) => {
      const finish = (): void => {
        if (mount !== this.#mount) return;
        if (this.#hung) {
          mount.held.push(finish);
          return;
        }
        this.#operations++;
        try {
          resolve(effect());
        } catch (error) {
          reject(error);
        }
      };
      // A timer takes a whole millisecond, which is longer than most operations should.
      const delayMs = Math.round(transferMs + (latencyMs > 0 ? this.#dice.between(0, latencyMs) : 0));
      if (delayMs === 0) mount.clock.soon(finish);
      else mount.clock.after(delayMs, finish);
    });
  }

  #find(name: string): SimulatedFile {
    const file = this.#names.get(name);
    if (file === undefined) throw systemError("ENOENT", `no such file, ${name}`);
    return file;
  }

  #create(name: string): SimulatedFile {
    if (this.#names.has(name)) throw systemError("EEXIST", `file already exists, ${name}`);
    const file = new SimulatedFile();
    this.#change({ file, to: name });
    return file;
  }

  #change(what: Omit<NameChange, "order">): void {
    const change = { ...what, order: this.#operations };
    applyChange(this.#names, change);
    this.#changes.push(change);
  }

  #syncNames(order: number): void {
    for (const change of this.#changes) if (change.order <= order) applyChange(this.#durableNames, change);
    this.#changes = this.#changes.filter((change) => change.order > order);
  }

  #sync(mount: Mount, store: (order: number) => void, file?: SimulatedFile): Promise<void> {
    const order = this.#operations;
    return this.#run(mount, this.syncLatencyMs, () => {
      if (!this.#dice.chance(this.syncFailureChance)) return store(order);
      file?.failSync(this.#dice);
      throw systemError("EIO", "i/o error, fsync");
    });
  }

  #open(mount: Mount, file: SimulatedFile): DiskFile {
    let closed = false;
    this.#openFiles++;
    const ifOpen = <T>(operation: () => Promise<T>): Promise<T> =>
      closed ? Promise.reject(systemError("EBADF", "file closed")) : operation();
    const run = <T>(effect: () => T): Promise<T> => ifOpen(() => this.#run(mount, this.latencyMs, effect));
    return {
      size: () => run(() => file.bytes.length),
      read: (offset, length) => run(() => file.bytes.slice(offset, offset + length)),
      write: (offset, bytes) => ifOpen(() => this.#write(mount, file, offset, bytes)),
      sync: () => ifOpen(() => this.#sync(mount, (order) => file.sync(order), file)),
      close: async () => {
        if (closed) return;
        closed = true;
        await this.#run(mount, 0, () => this.#openFiles--);
      },
    };
  }

  #write(mount: Mount, file: SimulatedFile, offset: number, bytes: Uint8Array): Promise<void> {
    /** Returns whether that much fitted. */
    const store = (length: number): boolean => {
      const room = file.bytes.length - offset + Math.max(0, this.capacityBytes - this.usedBytes);
      file.write(offset, bytes.subarray(0, Math.max(0, Math.min(length, room))), this.#operations);
      return length <= room;
    };
    const interrupt = (): void => void store(this.#dice.pick([0, this.#dice.integer(0, bytes.length)]));
    // A disk that hangs already never begins the write.
    if (!this.#hung) mount.interruptions.add(interrupt);
    const effect = (): void => {
      mount.interruptions.delete(interrupt);
      if (this.#dice.chance(this.writeFailureChance)) {
        interrupt();
        throw systemError("EIO", "i/o error, write");
      }
      if (!store(bytes.length)) throw systemError("ENOSPC", "no space left on device, write");
    };
    return this.#run(mount, this.latencyMs, effect, (1000 * bytes.length) / this.bytesPerSecond);
  }
}
