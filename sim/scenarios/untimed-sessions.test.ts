// What operators are shown of Consul's sessions that have no TTL.
import { expect, test } from "vitest";
import { untimedSessions } from "../../src/api/admin/sessions.js";
import { simulate } from "../script.js";
import { callsIn, prefix, READWRITE, ROOT } from "./auth.fixture.js";
import { consulIn } from "./consul.fixture.js";

const listedFor = ({ machines: [{ member }] }, user) =>
  untimedSessions(
    member,
    user && member.state.auth.accessOf({ user, loginRevision: member.state.auth.revision }),
  );

test("the list is bounded, has the holders first, and is the same after a restart", () =>
  simulate({ members: 1 }, async (world) => {
    const { ok, session, acquire } = consulIn(world);
    await acquire("timed", await session({ TTL: "1h" }));
    const ids = [];
    while (ids.length < 51) ids.push(await session({ Name: "n".repeat(300) }));
    const id = ids.toSorted().at(-1);
    for (const key of "abcd") await acquire(key, id);
    const listed = listedFor(world);
    expect([listed.sessions.length, listed.more]).toEqual([50, true]);
    expect(listed.sessions[0]).toEqual({
      id,
      name: `${"n".repeat(256)}…`,
      node: "a",
      keys: [..."abc"],
      moreKeys: true,
    });
    world.machines[0].restart();
    await world.converge();
    expect(listedFor(world)).toEqual(listed);
    await ok(`PUT session/destroy/${id}`);
    expect(listedFor(world)).toMatchObject({ sessions: Array(50).fill({ keys: [] }), more: false });
  }));

test("a user is shown only its own sessions, and only keys that it may still read", () =>
  simulate({ members: 1 }, async (world) => {
    const etcd = callsIn(world);
    await etcd.enable("ann", "bob");
    await etcd.root("roleGrantPermission", {
      name: "ann",
      perm: { ...prefix("secret/"), permType: READWRITE },
    });
    const ann = consulIn(world, { ":client-name": "ann" });
    const id = await ann.session({});
    for (const key of ["ann/1", "secret/1"]) await ann.acquire(key, id);
    await etcd.withdraw("ann", prefix("secret/"));
    await consulIn(world, ROOT).session({});
    expect(listedFor(world, "ann").sessions).toMatchObject([{ id, keys: ["ann/1"], moreKeys: true }]);
    expect(["bob", "root"].map((user) => listedFor(world, user).sessions.length)).toEqual([0, 2]);
  }));
