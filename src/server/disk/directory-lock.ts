// One member for each directory. The kernel holds the lock, so death frees it and a freeze does not.
//
// Node has no flock on Linux. There each contender listens on a Unix socket with a unique name in the
// directory, and only then looks for others that listen. Of two contenders, the later to look sees the
// earlier, so they never both win. A socket that refuses is dead for good, so anyone may remove it.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { constants, open, readdir, rename, rm } from "node:fs/promises";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../../base/errors.js";
import { StorageError } from "../../storage/errors.js";

type Unlock = () => Promise<void>;

/** The time, the process id and a random part. Names sort by age. */
const SOCKET_NAME = /^lock-[0-9a-f]{12}-(\d+)-[0-9a-f]{12}(\.new)?$/;
/** A socket has this suffix until it listens: before that it refuses, as if it were dead. */
const UNANNOUNCED = ".new";
const FLOCK_NAME = "lock";
/** macOS's flag that makes `open` take an flock. Node passes it on but does not name it. */
const O_EXLOCK = 0x20;
/** The kernel's limit on a socket's path. */
const SOCKET_PATH_MAX_BYTES = 107;
/** How long the oldest contender waits for younger ones to give way. */
const CONTEST_MAX_MS = 3000;
const CONTEST_POLL_MS = 10;

export function isLockName(name: string): boolean {
  return name === FLOCK_NAME || SOCKET_NAME.test(name);
}

/** Rejects with a StorageError of kind "locked" if it is taken. The lock keeps no process alive. */
export function lockDirectory(path: string): Promise<Unlock> {
  // On macOS a frozen listener refuses once its backlog is full, so sockets would not be safe there.
  return process.platform === "darwin" ? lockWithFlock(path) : lockWithSocket(path);
}

/** Whether a member holds the lock at this moment. It changes nothing in the directory. */
export async function isLocked(path: string): Promise<boolean> {
  const names = await readdir(path);
  if (process.platform === "darwin") {
    if (!names.includes(FLOCK_NAME)) return false;
    const taking = open(join(path, FLOCK_NAME), constants.O_RDONLY | constants.O_NONBLOCK | O_EXLOCK);
    return taking.then(
      (file) => file.close().then(() => false),
      (error) => codeOf(error) === "EAGAIN" || Promise.reject(error),
    );
  }
  const directory = await open(path, "r");
  try {
    for (const name of names) {
      if (SOCKET_NAME.test(name) && !(await isDead(socketAddress(path, directory.fd, name)))) return true;
    }
    return false;
  } finally {
    await directory.close();
  }
}

function socketAddress(path: string, descriptor: number, socket: string): string {
  return Buffer.byteLength(join(path, socket)) <= SOCKET_PATH_MAX_BYTES
    ? join(path, socket)
    : `/proc/self/fd/${descriptor}/${socket}`;
}

function locked(path: string, rival?: string): StorageError {
  const pid = rival === undefined ? undefined : SOCKET_NAME.exec(rival)?.[1];
  const holder = pid === undefined ? "" : ` (process ${pid}, as its own container counts them)`;
  return new StorageError(
    "locked",
    `the data directory ${path} is in use by another Tenure member${holder}. Stop that member, or choose ` +
      "another --data-dir. Do not delete the lock: it is freed when its holder ends",
  );
}

async function lockWithFlock(path: string): Promise<Unlock> {
  const flags = constants.O_RDWR | constants.O_CREAT | constants.O_NONBLOCK | O_EXLOCK;
  try {
    const file = await open(join(path, FLOCK_NAME), flags, 0o600);
    return () => file.close();
  } catch (error) {
    throw codeOf(error) === "EAGAIN" ? locked(path) : error;
  }
}

async function lockWithSocket(path: string): Promise<Unlock> {
  const name = `lock-${Date.now().toString(16).padStart(12, "0")}-${process.pid}-${randomBytes(6).toString("hex")}`;
  const directory = await open(path, "r");
  const addressOf = (socket: string): string => socketAddress(path, directory.fd, socket);
  const server = createServer((socket) => socket.destroy()).unref();
  const unlock = async (): Promise<void> => {
    await new Promise((resolve) => server.close(resolve));
    await removeDead(path, name);
    await directory.close();
  };
  try {
    // Without `exclusive`, a cluster worker would have its primary hold the socket.
    await once(server.listen({ path: addressOf(name + UNANNOUNCED), exclusive: true }), "listening");
    // A failed accept does not loosen the lock.
    server.on("error", () => {});
    await rename(join(path, name + UNANNOUNCED), join(path, name)).catch((error) => {
      // A rival found the socket before it listened, and removed it.
      throw codeOf(error) === "ENOENT" ? locked(path) : error;
    });
    await outlastRivals(path, name, addressOf);
    return unlock;
  } catch (error) {
    await unlock();
    throw error;
  }
}

/** Age only decides who gives way in a race. Nobody wins while another listens, whatever the clocks say. */
async function outlastRivals(path: string, own: string, addressOf: (name: string) => string): Promise<void> {
  const endMs = performance.now() + CONTEST_MAX_MS;
  for (;;) {
    let oldest: string | undefined;
    for (const name of (await readdir(path)).sort()) {
      if (name === own || !SOCKET_NAME.test(name)) continue;
      if (await isDead(addressOf(name))) await removeDead(path, name);
      else if (!name.endsWith(UNANNOUNCED)) oldest ??= name;
    }
    if (oldest === undefined) return;
    if (oldest < own || performance.now() > endMs) throw locked(path, oldest);
    await sleep(CONTEST_POLL_MS);
  }
}

async function isDead(address: string): Promise<boolean> {
  const socket = connect(address);
  try {
    await once(socket, "connect");
    return false;
  } catch (error) {
    const code = codeOf(error);
    if (code === "ECONNREFUSED" || code === "ENOENT") return true;
    // The backlog of a frozen holder is full, or a holder is just closing.
    if (code === "EAGAIN" || code === "ECONNRESET") return false;
    throw error;
  } finally {
    socket.destroy();
  }
}

/** A dead socket that stays harms nobody. */
async function removeDead(path: string, name: string): Promise<void> {
  await rm(join(path, name), { force: true }).catch(() => {});
}
