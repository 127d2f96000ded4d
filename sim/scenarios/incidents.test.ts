// Two outages of Consul clusters, replayed step by step.
import { describe, expect, test } from "vitest";
import { promoteLearner } from "../../src/member/membership/edits.js";
import { MOVE_WAIT_MS } from "../../src/member/peers/runs.js";
import { simulate } from "../script.js";
import {
  change,
  haltOf,
  handOver,
  idOf,
  install,
  join,
  overhear,
  roleOf,
  rolesOf,
} from "./membership.fixture.js";
import { hold } from "./scenario.fixture.js";

describe("the non-voter that led", () => {
  const settings = { stableAfterMs: 500 };

  // Servers of another edition did not know the mark, and promoted it as they would any healthy newcomer.
  test("among members of another release, no leader promotes it or hands over to it", () =>
    simulate({ settings }, async (world) => {
      const voters = [...world.machines];
      const nonVoter = await join(world, { nonVoter: true });
      for (const voter of voters) await install(world, voter, 2);
      for (const voter of voters) {
        await handOver(world, voter);
        await world.advance(2 * settings.stableAfterMs);
        const promotion = world.settle(voter.member.change(promoteLearner(idOf(nonVoter))));
        await expect(promotion).rejects.toMatchObject({ kind: "non-voter" });
        const handover = world.settle(voter.member.moveLeader(idOf(nonVoter)));
        await expect(handover).rejects.toMatchObject({ reason: "bad-transferee" });
      }
      expect(roleOf(world, nonVoter)).toBe("non-voter");
    }));

  // It then won an election. Here it has the longest log of those left, and nobody else can win.
  test("it never campaigns, and makes no quorum", () =>
    simulate({ settings }, async (world) => {
      const leader = await world.leader();
      const [second, behind] = world.others(leader);
      const nonVoter = await join(world, { nonVoter: true });
      await world.converge();
      world.cut(leader, behind);
      await world.put("k", "v", { via: nonVoter });
      const requests = overhear(world, "voteRequest");
      leader.crash();
      second.crash();
      await world.advance(4000);
      expect(new Set(requests.map(({ from }) => from))).toEqual(new Set([behind.name]));
      expect(world.currentLeader).toBeUndefined();
    }));

  // The mark travelled with the name, so the alias had none.
  test("reinstalled under a temporary name and address, without the flag, it stays a non-voter", () =>
    simulate({ settings }, async (world) => {
      const leader = await world.leader();
      const nonVoter = await join(world, { nonVoter: true });
      await world.converge();
      for (const name of ["temporary", nonVoter.name]) {
        nonVoter.move(name);
        nonVoter.nonVoter = false;
        await world.start(nonVoter);
        await world.advance(MOVE_WAIT_MS + 4 * settings.stableAfterMs);
        expect(leader.member.members().slice(3)).toMatchObject([
          { id: idOf(nonVoter), name, peerUrls: [nonVoter.peerUrl], role: "non-voter" },
        ]);
      }
    }));

  // Once demoted, it asked for votes every five seconds until every voter had been restarted.
  test("demoted behind its back, it unseats nobody, and stops asking for votes once it hears", () =>
    simulate({ members: 4, settings }, async (world) => {
      const leader = await world.leader();
      const { term } = leader.member;
      const [demoted] = world.others(leader);
      const requests = overhear(world, "voteRequest");
      const appends = hold(world, ({ to, kind }) => to === demoted && kind === "append");
      await change(world, "demote", demoted);
      await world.advance(2000);
      expect(requests.splice(0)).not.toEqual([]);
      appends.release();
      await world.converge();

      requests.length = 0;
      world.isolate(demoted);
      await world.advance(2500);
      demoted.restart();
      await world.advance(2500);
      world.heal();
      await world.converge();
      expect(requests).toEqual([]);
      expect(leader.member.status()).toMatchObject({ role: "leader", term });
    }));
});

// Removing the holder's server ended its session, so a rival had the lock at 28 s while the holder worked on
// until 30 s, as it had been promised that it could.
test("the lock that autopilot gave away: removing the holder's member takes nothing from its 30 s", () =>
  simulate({ members: 5, settings: { deadAfterMs: 10_000 } }, async (world) => {
    const leader = await world.leader();
    const cutOff = world.others(leader).slice(0, 2);
    const holder = await world.connect("holder", { endpoints: [cutOff[0]] });
    const rival = await world.connect("rival", { endpoints: [leader] });
    const startMs = world.time.nowMs;
    const reach = (seconds) => world.advance(startMs + seconds * 1000 - world.time.nowMs);
    const tenure = await world.settle(holder.client.lock("job", { ttl: 30_000 }));
    const events = [];
    tenure.signal.addEventListener("abort", () => events.push("the holder gives up"));
    const rivalry = rival.client.lock("job").finally(() => events.push("the rival wins"));

    await reach(4);
    world.isolate(holder, ...cutOff);
    await reach(16);
    expect(rolesOf(world, cutOff)).toEqual([undefined, undefined]);
    expect(tenure.held).toBe(true);

    await reach(29.99);
    expect(events).not.toContain("the rival wins");
    const next = await world.settle(rivalry, 500);
    expect(events).toEqual(["the holder gives up", "the rival wins"]);
    expect(next.token).toBeGreaterThan(tenure.token);

    world.halts.expected = (machine) => cutOff.includes(machine);
    world.heal();
    for (const machine of cutOff) expect(await haltOf(world, machine)).toMatchObject({ kind: "removed" });
  }));
