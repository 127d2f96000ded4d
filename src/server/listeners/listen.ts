import { once } from "node:events";
import { createServer } from "node:net";
import { codeOf, messageOf } from "../../base/errors.js";
import { type Endpoint, endpointOf } from "../../base/urls.js";

export class ListenError extends Error {
  override readonly name = "ListenError";
  readonly kind = "listen";
}

const ADVICE: Readonly<Record<string, string>> = {
  EADDRINUSE:
    "the port is in use, perhaps by another Tenure or by etcd. Stop that program, or choose another port",
  EACCES: "this user may not use that port. Choose one above 1023",
  EADDRNOTAVAIL: "this machine has no such address. Choose one that it has",
  ENOTFOUND: "the host name is unknown. Give an IP address",
};

/** Runs `listen`, and turns the system's refusal into a message that names the flag. */
export async function listenOn<T>(
  flag: string,
  url: string,
  listen: (at: Endpoint) => Promise<T>,
): Promise<T> {
  try {
    return await listen(endpointOf(url));
  } catch (cause) {
    const advice = ADVICE[codeOf(cause) ?? ""] ?? `${messageOf(cause)}. Choose another address`;
    throw new ListenError(`cannot listen on ${url}: ${advice} with ${flag}`, { cause });
  }
}

/** Finds a bad address before the time is spent on recovery. Until that is done, clients should be refused. */
export async function probe(at: Endpoint): Promise<void> {
  const server = createServer((socket) => socket.destroy());
  await once(server.listen(at), "listening");
  await once(server.close(), "close");
}
