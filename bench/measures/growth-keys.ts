import { reserveAddress, ServerProcess } from "../../harness/servers.js";
import { until } from "../../harness/until.js";
import { method, RANGE } from "../../src/client/engines/etcd/methods.js";
import { STATUS_PATH, type StatusReport } from "../../src/protocol/admin.js";
import { KVMethods } from "../../src/protocol/generated/etcd_codec.js";
import { checkFilled, dataKey, fill } from "../fill.js";
import { addMeter, growthMeasure, holdFigure, longestHoldMs, secondsFor } from "../growth.js";
import { residentBytes } from "../machine.js";
import { check, VALUE_BYTES } from "../measure.js";
import { ask, revisionAt, under } from "../probe.js";

const COMPACT = method(KVMethods.compact);
const WAIT_LIMIT_MS = 120_000;

export const GROWTH_KEYS = growthMeasure({
  name: "growth-keys",
  members: 1,
  things: "keys",
  usualSize: 200_000,
  quickSize: 200,
  figures: [
    { title: "storing them", unit: "s" },
    { title: "resident memory", unit: "MB" },
    holdFigure("meanwhile, with snapshots"),
    holdFigure("while a tenth are overwritten and compacted"),
    { title: "one range of half of them", unit: "s" },
    holdFigure("meanwhile"),
    { title: "restart after kill -9", unit: "s" },
    holdFigure("while a second member joins and both scrub"),
  ],
  async job(members, keys, quick) {
    const [member] = members;
    check(member, "there is no member");
    const fillS = await secondsFor(() => fill(member, keys, VALUE_BYTES));
    if (!quick) await until(() => member.output.includes("saved a snapshot"), { what: "a snapshot" });
    const filling = [fillS, residentBytes(member) / 1e6, await longestHoldMs(members)];

    await fill(member, keys / 10, VALUE_BYTES, keys);
    await compact(member);
    const compactingMs = await longestHoldMs(members);

    const reading = [await secondsFor(() => readFirst(member, keys / 2)), await longestHoldMs(members)];

    await member.kill();
    // So few keys need no snapshot.
    if (quick) member.command.push("--scrub-interval", "1s");
    member.spawn();
    const restartS = await secondsFor(() => member.healthy(WAIT_LIMIT_MS));
    await checkFilled(member, keys);
    await longestHoldMs(members);
    return [...filling, compactingMs, ...reading, restartS, await holdOfJoining(member, keys)];
  },
});

async function compact(member: ServerProcess): Promise<void> {
  const revision = BigInt(await revisionAt(member));
  await ask(member, COMPACT, { revision });
  const past = await ask(member, RANGE, { key: dataKey(0), revision: revision - 1n }).catch(String);
  check(/compacted/.test(String(past)), "the past can be read after a compaction");
}

export async function readFirst(member: ServerProcess, count: number): Promise<void> {
  const { kvs } = await ask(member, RANGE, { ...under("data/"), limit: BigInt(count) });
  const right = kvs.filter(({ key, value }, at) => dataKey(at).equals(key) && value.length === VALUE_BYTES);
  check(right.length === count, `a range returned ${right.length} of ${count} keys in their places`);
}

/** A member that is alone does not scrub. One that was sent a snapshot asks for it. */
async function holdOfJoining(member: ServerProcess, keys: number): Promise<number> {
  const joiner = new ServerProcess("tenure", await reserveAddress("b"), [
    "--join",
    member.url,
    "--non-voter",
  ]);
  addMeter(joiner);
  joiner.spawn();
  try {
    await until(() => fetch(joiner.url + STATUS_PATH).catch(() => undefined), {
      what: "the new member to listen",
    });
    // Starting the program is not counted.
    await longestHoldMs([joiner]);
    await joiner.healthy(WAIT_LIMIT_MS);
    await checkFilled(joiner, keys);
    await until(() => hasScrubbed(joiner), { what: "a scrub to agree", limitMs: WAIT_LIMIT_MS });
    return await longestHoldMs([member, joiner]);
  } finally {
    await joiner.remove();
  }
}

async function hasScrubbed({ url }: ServerProcess): Promise<boolean> {
  const { integrity } = (await (await fetch(url + STATUS_PATH)).json()) as StatusReport;
  return integrity.scrub?.result === "agreed";
}
