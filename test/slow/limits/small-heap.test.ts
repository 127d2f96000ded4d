import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { PREFIX } from "../../../harness/installed.js";
import { reserveAddress, ServerProcess } from "../../../harness/servers.js";
import { KV } from "../../../src/protocol/generated/etcd_pb.js";
import { ALL, connectTo, fillUp } from "../../support/limits.js";

test("on Node 24, a member with a heap of 64 MiB can be filled to its quota and emptied", async () => {
  const member = new ServerProcess("tenure", await reserveAddress("a"), []);
  member.command.splice(0, 1, join(PREFIX, "node-24", "bin", "node"), "--max-old-space-size=64");
  onTestFinished(() => member.remove());
  await member.start();
  for (let round = 0; round < 2; round++) {
    await fillUp(member, 0);
    expect((await connectTo(member).call(KV.method.deleteRange, ALL)).response.deleted).toBeGreaterThan(
      50_000n,
    );
  }
}, 180_000);
