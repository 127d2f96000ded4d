import type { Socket } from "node:net";
import { OptionError } from "../../base/errors.js";
import type { Tenure } from "../../client/index.js";
import type { RequestHandler, ServiceOptions, UpgradeHandler } from "../api.js";
import type { Exchange } from "./port.js";

/** One tenure's handlers and the work that they have under way. Nothing here is used by another tenure. */
export class Serving {
  /** What to cut when the tenure ends. */
  readonly #open = new Set<Exchange["response"] | Socket>();

  private constructor(
    readonly tenure: Tenure,
    private readonly handler: RequestHandler,
    private readonly upgrade: UpgradeHandler | undefined,
  ) {
    // No error is sent in their place: a handler that then began its own answer would throw.
    tenure.defer(() => {
      for (const each of this.#open) if (!("req" in each && each.writableEnded)) each.destroy();
    });
  }

  static async start(tenure: Tenure, options: ServiceOptions): Promise<Serving> {
    const handler = await options.handler(tenure);
    const upgrade = await options.upgrade?.(tenure);
    if (typeof handler !== "function" || (options.upgrade && typeof upgrade !== "function")) {
      throw new OptionError("handler and upgrade are given a tenure, and must each return a function");
    }
    return new Serving(tenure, handler, upgrade);
  }

  /** Passes on whatever the handler returns or throws. */
  take({ request, response, head }: Exchange): unknown {
    const work = head ? request.socket : response;
    this.#open.add(work);
    work.on("close", () => this.#open.delete(work));
    if (!head) return this.handler(request, response);
    response.detachSocket(request.socket);
    return this.upgrade?.(request, request.socket, head);
  }
}
