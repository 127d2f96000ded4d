import { ADDRCONFIG } from "node:dns";
import { lookup } from "node:dns/promises";
import { endpointOf } from "../base/urls.js";

/** Every address of a URL's host, as Node itself would find them in order to connect. */
export async function resolveHost(url: string): Promise<string[]> {
  const found = await lookup(endpointOf(url).host, { all: true, hints: ADDRCONFIG });
  return found.map(({ address }) => address);
}
