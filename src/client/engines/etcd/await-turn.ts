import { mark } from "../../../base/coverage.js";
import type { AwaitTurnRequestInit } from "../../../protocol/generated/library_codec.js";
import { abortable, type Signal } from "../../signals.js";
import { callOnce } from "./connection.js";
import type { Failover } from "./failover.js";
import type { Link } from "./link.js";
import type { Login } from "./login.js";
import { AWAIT_TURN, lacksMethod } from "./methods.js";

/** Each takes one of the connection's streams, of which a proxy may allow only a hundred. */
const CALLS_OPEN_MAX = 32;

/** Lets a Tenure member do a contender's waiting, which saves the round trips between a release and the next win. */
export class AwaitTurnCalls {
  readonly #lacking = new WeakSet<Link>();
  #open = 0;

  constructor(
    private readonly failover: Failover,
    private readonly login: Login,
  ) {}

  /** Resolves to true once the contender is first. False says nothing: it must then look for itself. */
  async wait(contender: AwaitTurnRequestInit, signal: Signal): Promise<boolean> {
    const link = this.failover.trusted;
    if (!link || this.#lacking.has(link) || this.#open >= CALLS_OPEN_MAX) return false;
    // An abort leaves the call open: it ends when the key goes, and servers limit how often a client may reset one.
    return abortable<boolean>(signal, (resolve) => {
      this.#ask(link, contender).then(resolve, (error) => {
        mark("client: the server did not see a wait through");
        if (lacksMethod(error)) this.#lacking.add(link);
        resolve(false);
      });
    });
  }

  async #ask(link: Link, contender: AwaitTurnRequestInit): Promise<boolean> {
    this.#open++;
    try {
      const response = await abortable<Uint8Array>(link.retired, (resolve, reject) => {
        const [request, metadata] = [AWAIT_TURN.encode(contender), this.login.pass];
        const call = callOnce(link.connection, { path: AWAIT_TURN.path, request, metadata, resolve, reject });
        return () => call.cancel();
      });
      return AWAIT_TURN.decode(response).first;
    } finally {
      this.#open--;
    }
  }
}
