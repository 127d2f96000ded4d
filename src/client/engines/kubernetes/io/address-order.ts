// Node connects to the first address of a name that takes a connection, and a frozen API server takes one.
import { lookup } from "node:dns";
import type { Agent } from "node:http";
import type { LookupFunction } from "node:net";

/** Orders the addresses of the API server's name for each new connection, by how they have served. */
export class AddressOrder {
  #lastAnswered: string | undefined;
  #retries = 0;

  constructor(private readonly agent: Agent) {}

  answered(address: string | undefined): void {
    this.#lastAnswered = address;
  }

  /** A retry takes turns among those that owe the fewest answers. Others go where the last answer came from. */
  lookupFor(retry: boolean): LookupFunction {
    const turn = retry ? ++this.#retries : 0;
    const rank = (address: string): number =>
      retry ? this.#owed(address) : Number(address !== this.#lastAnswered);
    return (host, options, done) =>
      lookup(host, { ...options, all: true }, (error, found) => {
        if (error) return done(error, []);
        const at = turn % found.length;
        const ordered = [...found.slice(at), ...found.slice(0, at)].sort(
          (a, b) => rank(a.address) - rank(b.address),
        );
        const [first] = ordered;
        if (options.all || !first) done(null, ordered);
        else done(null, first.address, first.family);
      });
  }

  #owed(address: string): number {
    const busy = Object.values(this.agent.sockets).flat();
    return busy.filter((socket) => socket?.remoteAddress === address).length;
  }
}
