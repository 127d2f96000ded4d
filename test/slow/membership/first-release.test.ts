// A running cluster of the first release is upgraded as the manual says, under load.
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { FIRST_RELEASE } from "../../../harness/installed.js";
import { TENURE } from "../../../harness/servers.js";
import { until } from "../../../harness/until.js";
import { FEATURE_LEVEL } from "../../../src/base/version.js";
import { askerAt } from "../../formats/answers.js";
import { clientOf, start, tenure, urlsOf } from "../../support/commands.js";
import { keysUnder, MANY_STARTS, prepared, statusOf } from "../../support/members.js";

async function founders(releases) {
  const members = [];
  for (const name of "abc") members.push(await prepared(name, ["--scrub-interval", "500ms"]));
  for (const [at, member] of members.entries()) {
    member.command[1] = releases[at];
    member.command.push("--initial-cluster", members.map(({ name, peerUrl }) => `${name}=${peerUrl}`).join());
  }
  await Promise.all(members.map(start));
  return members;
}

/** Waits for a comparison of the whole state that began after this call. */
async function expectAgreement(members) {
  const { commitIndex } = await statusOf(members[0]);
  for (const member of members) {
    const { integrity } = await until(async () => {
      const status = await statusOf(member);
      return (
        status.integrity.scrub?.index > commitIndex && status.integrity.scrub.result === "agreed" && status
      );
    });
    expect(integrity).toMatchObject({ repairs: 0, alarms: [] });
  }
}

test(
  "members are upgraded one at a time, while its library holds a lock, writes and watches",
  MANY_STARTS,
  async () => {
    const members = await founders([FIRST_RELEASE, FIRST_RELEASE, FIRST_RELEASE]);
    const [a, b, c] = members;
    const library = await import(pathToFileURL(join(FIRST_RELEASE, "../../client/index.js")).href);
    const old = await library.connect(urlsOf(members).join());
    onTestFinished(() => old.close());
    const lock = await old.lock("job", { ttl: 20_000 });
    const next = (await clientOf(members)).lock("job", { ttl: 20_000 });
    const ask = await askerAt(a.url);
    const { ID } = await ask("/v1/session/create", {}, "PUT");
    await ask(`/v1/kv/held?acquire=${ID}`, "holder", "PUT");

    const [acknowledged, watched, stopping] = [[], [], new AbortController()];
    const watching = (async () => {
      const options = { prefix: true, fromRevision: lock.token, signal: stopping.signal };
      for await (const { key } of old.kv.watch("k", options)) watched.push(key);
    })();
    let writing = true;
    const load = (async () => {
      for (let count = 0; writing; count++) {
        await old.kv.put(`k${count}`, "v").then(
          () => acknowledged.push(`k${count}`),
          (error) => expect(["UnknownOutcomeError", "UnavailableError"]).toContain(error.name),
        );
      }
    })();

    const levels = [];
    try {
      // Until the last is upgraded, a member can go back.
      for (const [member, release] of [
        [a, TENURE],
        [b, TENURE],
        [a, FIRST_RELEASE],
        [c, TENURE],
        [a, TENURE],
      ]) {
        await until(async () => (await tenure(members, "status", "--safe-to-stop", member.name)).code === 0);
        expect(await member.kill("SIGTERM")).toEqual([0, null]);
        member.command[1] = release;
        await start(member);
        await lock.kv.put("fenced", member.name);
        await expectAgreement(members);
        levels.push((await statusOf(member)).featureLevel);
      }
    } finally {
      writing = false;
      await load;
    }
    expect(levels).toEqual([1, 1, 1, 1, FEATURE_LEVEL]);

    await until(() => watched.includes(acknowledged.at(-1)));
    stopping.abort();
    await watching;
    for (const member of members) {
      const stored = await keysUnder(member, "k");
      expect(acknowledged.filter((key) => !stored.has(key))).toEqual([]);
      expect(watched.toSorted()).toEqual([...stored.keys()].sort());
    }
    expect(await ask("/v1/kv/held")).toMatchObject([{ Session: ID }]);
    expect(lock.held).toBe(true);
    await lock.release();
    const successor = await next;
    expect(successor.token).toBeGreaterThan(lock.token);
    await successor.release();
    expect((await old.lock("job")).token).toBeGreaterThan(10n ** 15n);
  },
);

test("founders of both releases form one cluster, at the older level", async () => {
  const members = await founders([TENURE, FIRST_RELEASE, TENURE]);
  await (await clientOf(members)).kv.put("k", "v");
  await expectAgreement(members);
  for (const member of members) expect((await statusOf(member)).featureLevel).toBe(1);
});
