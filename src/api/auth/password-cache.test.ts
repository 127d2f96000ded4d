import { expect, test } from "vitest";
import { HASH_MS } from "../../../sim/authenticator.js";
import { callsIn, passwordOf, WRONG } from "../../../sim/scenarios/auth.fixture.js";
import { simulate } from "../../../sim/script.js";
import { Auth } from "../../protocol/generated/auth_pb.js";

test("a fleet that shares a user keeps its tenures when auth is turned on", () =>
  simulate({ members: 1 }, async (world) => {
    const [locks, ttl] = [[], 2000];
    const auth = { user: "ann", password: passwordOf("ann") };
    for (let count = 0; count < (2 * ttl) / HASH_MS; count++) {
      const { client } = await world.connect(`worker-${count}`, { auth });
      locks.push(await world.settle(client.lock(`ann/${count}`, { ttl })));
    }
    await callsIn(world).enable("ann");
    await world.advance(2 * ttl);
    expect(locks.filter(({ held }) => !held).length).toBe(0);
  }));

test("a wrong guess still costs a slow hash, and so does a password that has been replaced", () =>
  simulate({ members: 1 }, async (world) => {
    const { call, enable, logIn, root } = callsIn(world);
    await enable("ann", "bob");
    for (const name of ["ann", "bob"]) await logIn(name);
    const attempt = async (password) => {
      const startMs = world.time.nowMs;
      const answer = await call(Auth.method.authenticate, { name: "ann", password });
      return [answer, world.time.nowMs - startMs >= HASH_MS];
    };
    expect(await attempt(passwordOf("bob"))).toEqual([WRONG, true]);
    await root("userChangePassword", { name: "ann", password: "new" });
    expect(await attempt(passwordOf("ann"))).toEqual([WRONG, true]);
  }));
