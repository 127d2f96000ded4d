import { expect, test } from "vitest";
import { simulate } from "../script.js";
import { consulIn } from "./consul.fixture.js";

const step = (Verb, more) => ({ KV: { Verb, Key: "k", ...more } });

test("a request for another namespace, partition, peer or datacenter reads and writes nothing", () =>
  simulate({ members: 1 }, async (world) => {
    const { ask, ok, session } = consulIn(world);
    await ok("PUT kv/k", "ours");
    const id = await session({ TTL: "1h" });
    const before = [await ok("GET kv/?recurse"), await ok("GET session/list")];
    const requests = [
      ...["GET kv/k", "PUT kv/k", "DELETE kv/k", "PUT session/create", `PUT session/destroy/${id}`].map(
        (line) => [line],
      ),
      ["PUT txn", [step("delete")]],
    ];
    const refusal = (name) =>
      /^(dc|datacenter)$/i.test(name)
        ? { status: 500, text: expect.stringContaining("No path to datacenter") }
        : { status: 400, text: expect.stringMatching(new RegExp(`Invalid .*"${name}"`, "i")) };

    for (const [line, body] of requests) {
      for (const name of ["ns", "partition", "peer", "sameness-group", "dc", "datacenter"])
        expect(await ask(`${line}?${name}=theirs`, body), `${line} ${name}`).toMatchObject(refusal(name));
      for (const name of ["x-consul-namespace", "x-consul-partition"])
        expect(await consulIn(world, { [name]: "theirs" }).ask(line, body)).toMatchObject(refusal(name));
    }
    for (const name of ["Namespace", "namespace", "Partition", "Peer", "Datacenter"]) {
      const scope = { [name]: "theirs" };
      for (const request of [
        ["PUT txn", [step("get", scope)]],
        ["PUT txn", [step("delete"), step("set", scope)]],
        ["PUT txn", [{ ...step("delete"), ...scope }]],
        ["PUT session/create", scope],
      ])
        expect(await ask(...request), JSON.stringify(request)).toMatchObject(refusal(name));
    }
    expect([await ok("GET kv/?recurse"), await ok("GET session/list")]).toEqual(before);
  }));

test.each(["default", ""])("the namespace and partition %j are served", (name) =>
  simulate({ members: 1 }, async (world) => {
    const { ok } = consulIn(world, { "x-consul-namespace": name, "x-consul-partition": name });
    const scope = { Namespace: name, Partition: name };
    await ok("PUT session/create", scope);
    await ok(`PUT txn?ns=${name}&partition=${name}&dc=dc1&peer=`, [step("set", scope)]);
    expect(await ok("GET kv/k")).toMatchObject([{ Key: "k" }]);
  }),
);
