import { resolve } from "node:path";
import { systemClock } from "../../base/clock.js";
import { messageOf, OptionError } from "../../base/errors.js";
import { systemRandom } from "../../base/random.js";
import { VERSION } from "../../base/version.js";
import type { AgentOptions, NodeState } from "../api.js";
import { Log } from "../log.js";
import { A_LOGGER, A_PEM, A_TOKEN, checkShape, type Shape } from "../options.js";
import { type NodeStatus, parseName, parseStatus } from "../registry/node.js";
import { openAuthority, parseCopies, Remote } from "../remote.js";
import { HeartbeatLoop } from "./heartbeat-loop.js";
import { loadIdentity } from "./identity.js";

const SHAPE: Shape = {
  name: "a string",
  dataDir: "a string",
  curator: "a list of URLs",
  address: "a string",
  version: "a string",
  joinToken: A_TOKEN,
  tls: "an object",
  prepare: "a function",
  logger: A_LOGGER,
};

/**
 * Keeps one node in a curator's registry.
 *
 * @example
 * await new Agent({ name: "n1", dataDir: "/var/lib/n1", curator: "http://127.0.0.1:7400" }).run({ signal });
 */
export class Agent {
  readonly #options: AgentOptions;
  readonly #status: NodeStatus;
  readonly #copies: readonly string[];
  #loop: HeartbeatLoop | undefined;
  #running = false;

  constructor(options: AgentOptions) {
    checkShape("the agent", options, SHAPE, ["name", "dataDir", "curator"]);
    checkShape("tls", options.tls ?? {}, { ca: A_PEM });
    if (options.dataDir === "") throw new OptionError("the agent's data directory has an empty path");
    try {
      parseName(options.name);
      this.#status = parseStatus({ address: options.address ?? "", version: options.version ?? VERSION });
    } catch (error) {
      throw new OptionError(messageOf(error));
    }
    this.#options = { ...options, dataDir: resolve(options.dataDir) };
    this.#copies = parseCopies(options.curator);
  }

  /** The node's state as last heard, or `undefined` before it has registered. */
  get state(): NodeState | undefined {
    return this.#loop?.state;
  }

  /**
   * Runs through outages of any length. Resolves when the signal aborts or the node is decommissioned, and
   * rejects with `CuratorError` if it is refused for good.
   */
  async run(options: { readonly signal?: AbortSignal | undefined } = {}): Promise<void> {
    checkShape("run()", options, { signal: "an AbortSignal" });
    if (this.#running) throw new OptionError("this agent already runs");
    const { name, dataDir, joinToken, prepare, logger, tls } = this.#options;
    const log = new Log(systemClock, logger);
    const stop = (): void => this.#loop?.stop();
    this.#running = true;
    options.signal?.addEventListener("abort", stop);
    try {
      const remote = new Remote(systemClock, this.#copies, await openAuthority(tls?.ca), systemRandom());
      const node = { name, joinToken, prepare, status: this.#status, identity: await loadIdentity(dataDir) };
      this.#loop = new HeartbeatLoop({ ...node, clock: systemClock, random: systemRandom, log, remote });
      if (!options.signal?.aborted) await this.#loop.run();
    } finally {
      this.#running = false;
      options.signal?.removeEventListener("abort", stop);
      log.close();
    }
  }
}
