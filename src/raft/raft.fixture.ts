import { create } from "@bufbuild/protobuf";
import { ConfigurationSchema, Role } from "../protocol/generated/configuration_pb.js";
import { EntryKind } from "./durable.js";
import { Log } from "./log.js";
import { NOBODY } from "./message.js";
import { Raft } from "./raft.js";

export const idOf = (name) => BigInt(" abcdefg".indexOf(name));
const nameOf = (id) => " abcdefg"[Number(id)];

/** The one place where tests construct a Raft. */
function boot(name, voters, { vote, entries, commitIndex, lossTerm }) {
  const members = voters.map((voter) => ({ id: idOf(voter), name: voter, role: Role.VOTER }));
  const log = new Log({ index: 0, term: 0 }, create(ConfigurationSchema, { members }), entries, commitIndex);
  return new Raft(idOf(name), vote, log, lossTerm);
}

/**
 * Voters whose disks, messages and ticks move only when a script says so. Wherever a method takes
 * names, it takes them as one string, such as "abc".
 */
export class Group {
  /** Sent and not yet delivered, each as `{ from, to, ...message }`. */
  wire = [];
  #names;
  #disks = {};
  #writes = {};

  /** `logs` gives each member's stored log as the terms of its entries. */
  constructor(logs) {
    this.#names = Object.keys(logs);
    const term = Math.max(0, ...Object.values(logs).flat());
    for (const [name, terms] of Object.entries(logs)) {
      const entry = (term, at) => ({ index: at + 1, term, kind: EntryKind.COMMAND, data: new Uint8Array() });
      this.#disks[name] = { vote: { term, votedFor: NOBODY }, entries: terms.map(entry), commitIndex: 0 };
      this.restart(name);
    }
  }

  /** Empty members, of which `a` leads term 1 and has committed its first entry. */
  static led(names = "abc") {
    const group = new Group(Object.fromEntries([...names].map((name) => [name, []])));
    group.a.campaign("scripted");
    group.settle();
    return group;
  }

  /** A crash: only what is on the disk survives, and no more than `keptEntries` of that. */
  restart(names, keptEntries = Infinity) {
    for (const name of names) {
      const disk = this.#disks[name];
      disk.entries = disk.entries.slice(0, keptEntries);
      this.#writes[name] = undefined;
      this[name] = boot(name, this.#names, disk);
      this[name].stepDown("started");
    }
  }

  /** A restart that finds the log damaged. */
  damage(name) {
    this.#disks[name].lossTerm = this.#disks[name].vote.term;
    this.restart(name, 0);
  }

  /** Moves what members have to say onto the wire, and returns what is there that matches. */
  sent(pattern = {}) {
    for (const from of this.#names) {
      for (const { to, message } of this[from].takeMessages())
        this.wire.push({ from, to: nameOf(to), ...message });
    }
    return this.wire.filter((each) => Object.entries(pattern).every(([key, value]) => each[key] === value));
  }

  /** Takes matching messages off the wire. They are lost unless the script passes them to `receive`. */
  take(pattern = {}) {
    const taken = this.sent(pattern);
    this.wire = this.wire.filter((each) => !taken.includes(each));
    return taken;
  }

  receive(messages) {
    for (const { from, to, ...message } of messages) this[to].receive(idOf(from), message);
  }

  deliver(pattern = {}) {
    this.receive(this.take(pattern));
  }

  beginWrite(name) {
    this.#writes[name] ??= this[name].takeWrite();
    return this.#writes[name];
  }

  /** Ends the write that has begun, or else does a whole one. Returns whether there was any. */
  store(name) {
    const write = this.beginWrite(name);
    if (write === undefined) return false;
    const disk = this.#disks[name];
    disk.vote = write.vote ?? disk.vote;
    const firstIndex = write.entries[0]?.index ?? Infinity;
    disk.entries = [...disk.entries.filter(({ index }) => index < firstIndex), ...write.entries];
    this.#writes[name] = undefined;
    this[name].writeDone();
    return true;
  }

  /** Runs these members' disks and delivers what `passes` among them until all is quiet. The rest is lost. */
  settle(names = this.#names, passes = (_message) => true) {
    for (let step = 0; step < 100; step++) {
      const stored = [...names].filter((name) => this.store(name));
      const messages = this.take().filter((each) => names.includes(each.from) && names.includes(each.to));
      if (stored.length + messages.length === 0) return;
      this.receive(messages.filter(passes));
    }
    throw new Error("the members never fell quiet");
  }

  /** A member's jitter comes from its name, so that of two equal timers the earlier name's fires first. */
  tick(names, count = 1) {
    for (let tick = 0; tick < count; tick++) {
      for (const name of names) this[name].tick((Number(idOf(name)) - 1) / 5);
    }
  }

  /** Ticks these members and settles them after each tick. */
  run(names, count, passes = undefined) {
    for (let tick = 0; tick < count; tick++) {
      this.tick(names);
      this.settle(names, passes);
    }
  }

  propose(name, bytes = 1) {
    return this[name].leadership.propose(new Uint8Array(bytes));
  }

  terms(name) {
    const { log } = this[name];
    return log.after(log.base.index, Infinity).map(({ term }) => term);
  }

  /** What a leader knows of a follower. */
  progress(leader, follower) {
    return this[leader].leadership.followers.get(idOf(follower));
  }

  get leaders() {
    return this.#names.filter((name) => this[name].role === "leader").join("");
  }
}
