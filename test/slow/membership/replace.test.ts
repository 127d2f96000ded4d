import { expect, test } from "vitest";
import { until } from "../../../harness/until.js";
import { UnavailableError, UnknownOutcomeError } from "../../../src/client/index.js";
import { clientOf, ok, rolesAt, settled, start, tenure, urlsOf } from "../../support/commands.js";
import { keysUnder, leaderOf, prepared, started } from "../../support/members.js";

const WRITERS = 4;

test("all three members are replaced under load, while a lock is held and no write is lost", async () => {
  const members = await started(3);
  const old = [...members];
  const fresh = [];
  for (const name of ["d", "e", "f"]) fresh.push(await prepared(name));
  const [holder, rival, writer] = await Promise.all([1, 2, 3].map(() => clientOf([...old, ...fresh])));
  const lock = await holder.lock("throughout", { ttl: 10_000 });
  const next = rival.lock("throughout", { ttl: 10_000 });
  let givenAway = false;
  next.then(
    () => (givenAway = true),
    () => {},
  );

  const acknowledged = [];
  let count = 0;
  let writing = true;
  const load = Promise.all(
    Array.from({ length: WRITERS }, async () => {
      while (writing) {
        const key = `k${count++}`;
        try {
          await writer.kv.put(key, key);
          acknowledged.push(key);
        } catch (error) {
          if (!(error instanceof UnknownOutcomeError || error instanceof UnavailableError)) throw error;
        }
      }
    }),
  );

  try {
    for (const newcomer of fresh) {
      newcomer.command.push("--join", urlsOf(members).join());
      await start(newcomer);
      members.push(newcomer);
      await settled(members);
      await ok(tenure(members, "member", "promote", newcomer.name));

      // Taking the leader whenever it is one of the old makes for the most handovers.
      const leader = await leaderOf(members);
      const leaving = old.includes(leader) ? leader : members[0];
      await ok(tenure(members, "member", "remove", leaving.name));
      expect(await leaving.exited).toEqual([0, null]);
      members.splice(members.indexOf(leaving), 1);

      const before = acknowledged.length;
      await until(() => acknowledged.length > before + 50);
      await lock.kv.put("fenced", newcomer.name);
    }
  } finally {
    writing = false;
    await load;
  }

  expect(await rolesAt(fresh[0])).toEqual({ d: "voter", e: "voter", f: "voter" });
  for (const member of fresh) {
    const stored = await keysUnder(member, "k");
    expect(acknowledged.filter((key) => stored.get(key) !== key)).toEqual([]);
  }
  expect({ held: lock.held, givenAway }).toEqual({ held: true, givenAway: false });
  await lock.release();
  expect((await next).token).toBeGreaterThan(lock.token);
}, 120_000);
