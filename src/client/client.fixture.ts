// A client on virtual time, for rules about time and about what is sent. Its members keep no keys: every
// campaign wins at once. What the store does is tested on real servers, in test/engine-suite.

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { expect } from "vitest";
import { Dice } from "../../sim/random.js";
import { SimulatedClock, VirtualTime } from "../../sim/time.js";
import { GrpcError, Status } from "../net/grpc.js";
import { KV, Lease, Maintenance, Watch } from "../protocol/generated/etcd_pb.js";
import { createClient } from "./client.js";
import { ConnectionError } from "./engines/etcd/connection.js";
import { openEtcd } from "./engines/etcd/engine.js";

const METHODS = new Map(
  [KV, Lease, Maintenance, Watch].flatMap((service) =>
    service.methods.map((method) => [`/${service.typeName}/${method.name}`, method]),
  ),
);

function isEmptyWatch({ requestUnion }) {
  const { key, rangeEnd } = requestUnion?.value ?? {};
  return key !== undefined && Buffer.compare(key, rangeEnd) === 0 && key[0] !== 0;
}

function scriptedMember(name, cluster) {
  return {
    name,
    clusterId: 1n,
    version: "3.5.13",
    delayMs: 1,
    silent: false,
    down: false,
    dials: 0,
    /** All that the client sent here, answered or not: `{ method, request, atMs, reply }`. */
    sent: [],
    of(method) {
      return this.sent.filter((each) => each.method === method);
    },
    /** By method name. Each returns a response, an error, or nothing for no answer. */
    answers: {
      // A contender finds its own key.
      Range: ({ key }) =>
        /\/\w+$/.test(Buffer.from(key)) ? { kvs: [{ key, modRevision: cluster.revision }] } : {},
      Put: () => ({}),
      Txn: () => ({ succeeded: true, responses: [{ response: { case: "responseRange", value: {} } }] }),
      LeaseGrant: ({ TTL }) => {
        cluster.ttls.set(++cluster.leases, TTL);
        return { ID: cluster.leases, TTL };
      },
      LeaseKeepAlive: ({ ID }) => ({ ID, TTL: cluster.ttls.get(ID) }),
      LeaseRevoke: () => ({}),
      Status() {
        return { version: this.version };
      },
      Watch({ requestUnion: { case: kind, value } }) {
        if (kind === "progressRequest") return { watchId: -1n };
        return {
          watchId: value.watchId,
          created: kind === "createRequest",
          canceled: kind === "cancelRequest",
        };
      },
    },
  };
}

export function scriptedWorld(size = 1, more = {}) {
  const time = new VirtualTime();
  const clock = new SimulatedClock(time);
  const cluster = { leases: 0n, ttls: new Map(), revision: 10n };
  const members = [..."abcde".slice(0, size)].map((name) => scriptedMember(name, cluster));
  const connections = new Set();
  const warnings = [];

  function open(member, calls, path, listener) {
    const method = METHODS.get(path);
    const call = {
      cancel: () => calls.delete(call),
      end: (error) => call.cancel() && listener.end(error),
      send(bytes) {
        if (member.down || calls.closed)
          return later(() => call.end(new ConnectionError("connection refused", true)));
        if (!method) return later(() => call.end(new GrpcError(Status.UNIMPLEMENTED, "unknown service")));
        const request = fromBinary(method.input, bytes);
        if (isEmptyWatch(request))
          return member.silent || reply({ watchId: -1n, created: true, canceled: true });
        member.sent.push({ method: method.name, request, atMs: time.nowMs, reply });
        if (!member.silent) reply(member.answers[method.name].call(member, request));
      },
    };
    const later = (callback) => time.after(member.delayMs, () => clock.deliver(callback));
    function reply(answer) {
      if (answer instanceof Error) return later(() => call.end(answer));
      if (!answer) return;
      const header = { clusterId: member.clusterId, revision: cluster.revision };
      const bytes = toBinary(method.output, create(method.output, { header, ...answer }));
      later(() => {
        if (calls.has(call)) listener.message(bytes);
        if (method.methodKind === "unary") call.end();
      });
    }
    calls.add(call);
    return call;
  }

  function dial(origin, { address = origin }) {
    const member = members.find(({ name }) => address.endsWith(name));
    const calls = new Set();
    member.dials++;
    const connection = {
      member,
      stream: (path, listener) => open(member, calls, path, listener),
      call(path, request, listener) {
        const call = open(member, calls, path, listener);
        call.send(request);
        return call;
      },
      close() {
        calls.closed = true;
        connections.delete(connection);
        for (const call of calls)
          queueMicrotask(() => call.end(new ConnectionError("connection lost", false)));
      },
    };
    connections.add(connection);
    return connection;
  }

  const settings = {
    endpoints: members.map(({ name }) => name),
    dial,
    clock,
    random: new Dice(1).random,
    processName: "client",
    warn: (error) => warnings.push(error),
    ...more,
  };
  return {
    time,
    clock,
    cluster,
    members,
    member: members[0],
    warnings,
    connect: async () => createClient(await time.settle(openEtcd(settings)), settings),
    /** Breaks the member's connections. */
    reset(member) {
      for (const connection of connections) if (connection.member === member) connection.close();
    },
    /** Checks that no connection or timer is left, once answers on their way have arrived. */
    async expectQuiet() {
      expect(connections.size).toBe(0);
      await time.advance(Math.max(...members.map(({ delayMs }) => delayMs)));
      expect(time.pending).toBe(0);
    },
  };
}

export async function connected(size = 1, settings = {}) {
  const world = scriptedWorld(size, settings);
  return { ...world, client: await world.connect() };
}

/** A client that holds a lock. */
export async function holding(options = {}, size = 1, settings = {}) {
  const world = await connected(size, settings);
  return { ...world, tenure: await world.time.settle(world.client.lock("job", options)) };
}
