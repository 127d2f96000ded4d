// Well-framed messages with wild fields, delivered to the members of a working cluster.
import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { simulate } from "../../sim/script.js";
import { HaltError } from "../../src/member/halt.js";
import { FrameSchema } from "../../src/protocol/generated/peer_pb.js";
import { fuzz } from "../support/fuzz.js";
import { mutateMessage, noise, wildEncoding, wildMessage } from "./wild.js";

const FRAMES_A_RUN = 100;
const SETTINGS = { logKeptBytes: 0, logPinnedBytes: 0 };

/** Evidence that consensus has already failed. To go on could spread the harm. */
const CONTRADICTIONS =
  /^broken invariant: (a term has one leader|a committed entry is never replaced|a leader holds every committed entry)$/;

const STILL_BINDING = ["no halt", "no exception", "no unhandled rejection"];

/** Has a cluster forward, read and send a snapshot. Returns its frames, grouped by kind. */
async function overhear(world) {
  const heard = new Map();
  const listen = (_from, _to, bytes) => {
    const kind = fromBinary(FrameSchema, bytes).body.case;
    heard.set(kind, [...(heard.get(kind) ?? []), bytes]);
    return true;
  };
  world.peerLinks.filters.add(listen);
  const [via, late] = world.others(await world.leader());
  late.crash();
  await world.put("a/1", "v", { via, lease: await world.grant(60) });
  await world.get("a/1", { via });
  await world.advance(100);
  late.start();
  await world.converge();
  world.peerLinks.filters.delete(listen);
  return [...heard.values()];
}

/** A real frame with a field or two changed, or a wild one, as `from` would address it to `to`. */
function wildFrame(dice, heard, from, to) {
  const real = dice.chance(0.5);
  const frame = real
    ? fromBinary(FrameSchema, dice.pick(dice.pick(heard)).slice())
    : wildMessage(dice, FrameSchema);
  const { clusterId: cluster, id, description, term } = from;
  if (real || dice.chance(0.9)) frame.term = BigInt(term + dice.pick([0, 0, 0, 0, 0, 1]));
  for (let left = real ? dice.integer(1, 3) : 0; left > 0; left--) mutateMessage(dice, FrameSchema, frame);
  if (frame.body.case === "rejection") frame.body.value.incarnation = to.description.incarnation;
  const { incarnation, featureLevel } = description;
  return Object.assign(frame, { cluster, from: id, to: to.id, incarnation, featureLevel });
}

/** Returns what the member did on the spot. */
function deliver(world, machine, bytes) {
  const { member } = machine;
  world.timeline.note(machine.name, `is sent ${Buffer.from(bytes).toString("hex").slice(0, 600)}`);
  const answer = member.inbox.receive(bytes);
  return answer ? fromBinary(FrameSchema, answer).body.case : "no answer";
}

const standingOf = ({ member }) => {
  const { term, leader, log } = member.raft;
  return { term, leader, last: log.last, commitIndex: log.commitIndex, members: member.members() };
};

test("nothing from a sender that is not admitted has any effect", () =>
  fuzz({ runs: 3, reaches: ["rejection", "no answer"] }, (dice, count, seed) =>
    simulate({ seed, settings: SETTINGS }, async (world) => {
      // Until their first restart, founders give way to another cluster's leader that calls them by their ids.
      for (const machine of world.machines) machine.restart();
      await world.converge();
      const heard = await overhear(world);
      await world.advance(1000);
      const before = world.machines.map(standingOf);
      for (let left = FRAMES_A_RUN; left > 0; left--) {
        const to = dice.pick(world.machines);
        const frame = wildFrame(dice, heard, dice.pick(world.others(to)).member, to.member);
        const wrong = dice.pick(["cluster", "cluster", "incarnation", "to"]);
        frame[wrong] = dice.pick([0n, frame[wrong] ^ 1n]);
        // A rejection may come from another cluster, so it is believed of whoever knows the receiver's incarnation.
        if (frame.body.case === "rejection") frame.body.value.incarnation ^= 1n;
        // A founder's greeting names no cluster yet.
        if (frame.cluster === 0n && frame.body.case === "hello") frame.incarnation ^= 1n;
        count(deliver(world, to, dice.chance(0.9) ? toBinary(FrameSchema, frame) : noise(dice)));
        await world.advance(1);
      }
      await world.advance(200);
      expect(world.machines.map(standingOf)).toEqual(before);
      await world.put("after", "v");
    }),
  ));

test("a frame from a member is taken or dropped, or stops the receiver for a stated cause", () =>
  fuzz({ runs: 6, reaches: ["no answer", "dropped", "halt", "contradiction"] }, (dice, count, seed) =>
    simulate({ seed, settings: SETTINGS }, async (world) => {
      const heard = await overhear(world);
      // A lie that could be true is believed, so Raft's promises are void from here on.
      const fail = world.fail.bind(world);
      world.fail = (checker, finding) => void (STILL_BINDING.includes(checker) && fail(checker, finding));
      world.observers.splice(0, Number.POSITIVE_INFINITY, {
        halted(machine, error) {
          if (error instanceof HaltError) count("halt");
          else if (CONTRADICTIONS.test(error.message)) count("contradiction");
          else world.fail("no halt", `${machine.name} halted: ${error.stack}`);
        },
      });
      const senders = new Map(world.machines.map((machine) => [machine, machine.member]));
      for (let left = FRAMES_A_RUN; left > 0; left--) {
        const to = dice.pick(world.machines);
        if (!to.run) continue;
        const { warnings } = to.member.inbox.parts.peers;
        warnings.add = (text) => void (text.startsWith("dropped") && count("dropped"));
        const frame = wildFrame(dice, heard, senders.get(dice.pick(world.others(to))), to.member);
        // A member that is told of its removal stops, which would cut most runs short.
        if (frame.body.case === "rejection" && left > 30) continue;
        count(deliver(world, to, wildEncoding(dice, FrameSchema, frame)));
        await world.advance(5);
      }
      await world.advance(1500);
    }),
  ));
