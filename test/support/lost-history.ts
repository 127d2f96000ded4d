import { cpSync } from "node:fs";
import { onTestFinished } from "vitest";
import { startServer } from "../../harness/servers.js";
import { etcdctl, ok, wipe } from "./commands.js";
import { scratchDirectory } from "./scratch.js";

export const ROOT = { auth: { user: "root", password: "secret" } };
/** May read and write every key, and no more. */
export const ANN = { auth: { user: "ann", password: "secret" } };

export async function serverOf(release, flags = []) {
  const server = await startServer(release, flags);
  onTestFinished(() => server.remove());
  return server;
}

export async function enableAuth(server) {
  for (const command of [
    ...["user add root:secret", "role add root", "user grant-role root root"],
    ...[
      "user add ann:secret",
      "role add all",
      "role grant-permission all readwrite ! ~",
      "user grant-role ann all",
    ],
    "auth enable",
  ])
    await ok(etcdctl(server, ...command.split(" ")));
}

/** Copies the data directory of a server, which is stopped meanwhile. */
export async function copyOf(server) {
  const copy = scratchDirectory();
  await server.kill("SIGTERM");
  cpSync(server.directory.path, copy, { recursive: true });
  await server.start();
  return copy;
}

export async function putBack(server, copy) {
  if (server.child) await server.kill();
  wipe(server);
  cpSync(copy, server.directory.path, { recursive: true });
  await server.start();
}
