import { Etcd3 } from "etcd3";
import { startServer } from "../../harness/servers.js";

async function operate(server, action) {
  const operator = new Etcd3({ hosts: server.url });
  try {
    return await action(operator);
  } finally {
    operator.close();
  }
}

/** Drives a program that speaks etcd's API: "tenure" or "etcd". */
export function etcdDriver(program) {
  return {
    capabilities: { fairQueue: true, kv: true, watchHistory: true, minTtl: 1000, maxTtl: 9_000_000_000_000 },
    keepsCompactedDelete: program !== "etcd",
    start: (flags) => startServer(program, flags),
    revoke(server, key) {
      const ID = String(BigInt(`0x${key.split("/").at(-1)}`));
      return operate(server, ({ leaseClient }) => leaseClient.leaseRevoke({ ID }));
    },
    compact: (server, revision) =>
      operate(server, ({ kv }) => kv.compact({ revision: String(revision), physical: true })),
  };
}
