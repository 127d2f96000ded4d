import type { KeyObject } from "node:crypto";
import { Backoff, type BackoffRange, withJitter } from "../../base/backoff.js";
import type { Clock } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import type { Random } from "../../base/random.js";
import type { AgentOptions, NodeState } from "../api.js";
import { Condition } from "../condition.js";
import { CuratorError, type ErrorKind } from "../errors.js";
import type { Log } from "../log.js";
import { Prover, publicKeyOf, SCHEME } from "../proof.js";
import { type NodeStatus, STATES } from "../registry/node.js";
import type { Remote } from "../remote.js";

export const HEARTBEAT_MS = 5000;
/** Longer than a copy waits for a leader. Two in a row, at a frozen leader and its follower, take one period. */
export const ANSWER_MAX_MS = 2500;
/**
 * More time-outs in a row than a frozen leader causes mean a curator that is overloaded. Each retry is a new
 * connection at the back of its queue, so agents that did not wait longer would keep it overloaded for ever.
 * But a wait at a frozen leader, after one at its follower, must end before the next would time the node out.
 */
const OVERLOAD = { afterTimeouts: 6, answerMaxMs: 5000 };
const RETRY: BackoffRange = { firstMs: 100, maxMs: 1000 };
/** Refusals that no retry can mend. */
const FINAL: readonly ErrorKind[] = ["invalid", "forbidden", "not-found", "name-taken"];

export interface HeartbeatSettings extends Pick<AgentOptions, "name" | "joinToken" | "prepare"> {
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
  readonly remote: Pick<Remote, "call" | "nextCopy" | "disconnect">;
  readonly identity: KeyObject;
  readonly status: NodeStatus;
}

/** One run of an agent: it registers, sends heartbeats, and commits once it is approved and prepared. */
export class HeartbeatLoop {
  state: NodeState | undefined;
  readonly #stop = new AbortController();
  readonly #wake: Condition;
  #prover: Prover | undefined;
  #timeouts = 0;
  #preparation: "due" | "running" | "done";

  constructor(private readonly settings: HeartbeatSettings) {
    this.#wake = new Condition(settings.clock);
    this.#preparation = settings.prepare ? "due" : "done";
  }

  /** Resolves when it is stopped or the node is decommissioned. */
  async run(): Promise<void> {
    const { clock, random, log, remote } = this.settings;
    const { signal } = this.#stop;
    const backoff = new Backoff(RETRY);
    let stayed = false;
    try {
      while (!signal.aborted) {
        const [startMs, prover] = [clock.monotonicMs(), this.#prover];
        let waitMs: number;
        try {
          await this.#heartbeat();
          if (this.state === "DECOMMISSIONED") return;
          backoff.reset();
          stayed = false;
          this.#timeouts = 0;
          // A fleet meets a new leader all at once, and then spreads out again.
          waitMs =
            prover === this.#prover
              ? startMs + HEARTBEAT_MS - clock.monotonicMs()
              : withJitter(HEARTBEAT_MS, random);
        } catch (error) {
          if (signal.aborted) return;
          if (!(error instanceof CuratorError) || FINAL.includes(error.kind)) throw error;
          if (error.kind === "no-leader") this.#timeouts = 0;
          else if (clock.monotonicMs() - startMs > 0.9 * ANSWER_MAX_MS) this.#timeouts++;
          log.warn(error.kind, `still trying: ${error.message}`);
          const full = error.kind === "too-many" || error.kind === "unreadable";
          // In an election no copy is better, and a fleet that reconnects is costly. But this one may be cut off.
          stayed = !stayed && error.kind === "no-leader";
          if (!full && !stayed) remote.nextCopy();
          // An attempt that was slow to fail has been its own pause.
          const pauseMs = backoff.next();
          const leftMs = startMs + (full ? HEARTBEAT_MS : pauseMs) - clock.monotonicMs();
          waitMs = withJitter(Math.max(leftMs, RETRY.firstMs), random);
        }
        await this.#wake.wait(waitMs, signal);
      }
    } finally {
      this.stop();
    }
  }

  stop(): void {
    this.#stop.abort();
    this.settings.remote.disconnect();
  }

  async #heartbeat(): Promise<void> {
    const { identity, status, joinToken } = this.settings;
    // It registers only at the start, so that a node which an operator deletes does not come back by itself.
    if (this.state) await this.#send("heartbeat", { status });
    else await this.#send("register", { publicKey: publicKeyOf(identity), status, joinToken });
    if (this.state !== "STANDBY") return;
    if (this.#preparation === "due") void this.#prepare();
    else if (this.#preparation === "done") await this.#send("commit", {});
  }

  /** Heartbeats go on meanwhile. */
  async #prepare(): Promise<void> {
    this.#preparation = "running";
    try {
      await this.settings.prepare?.(this.#stop.signal);
      this.#preparation = "done";
      this.#wake.notifyAll();
    } catch (error) {
      this.#preparation = "due";
      if (!this.#stop.signal.aborted)
        this.settings.log.warn("prepare", `prepare failed: ${messageOf(error)}`);
    }
  }

  async #send(action: string, fields: object): Promise<void> {
    const { name, remote, log } = this.settings;
    const message = { method: "POST", path: `/v1/nodes/${name}/${action}`, body: JSON.stringify(fields) };
    const limitMs = this.#timeouts > OVERLOAD.afterTimeouts ? OVERLOAD.answerMaxMs : ANSWER_MAX_MS;
    const call = (): Promise<Record<string, unknown>> => {
      this.#stop.signal.throwIfAborted();
      return remote.call({ ...message, authorization: this.#prover?.prove(message), limitMs });
    };
    const answer = await call().catch((error) => {
      if (!(error instanceof CuratorError) || error.kind !== "challenge") throw error;
      this.#prover = this.#proverFor(error);
      return call();
    });
    const state = STATES.find((each) => each === answer.state);
    if (!state) throw new CuratorError("internal", "the curator's answer names no state that is known here");
    if (state !== this.state) log.info({ node: name, state }, `node ${name} is ${state}`);
    this.state = state;
  }

  #proverFor({ headers }: CuratorError): Prover {
    const challenge = new RegExp(`^${SCHEME} ([\\w.-]+)$`).exec(headers["www-authenticate"] ?? "")?.[1];
    try {
      return new Prover(this.settings.identity, challenge ?? "");
    } catch {
      throw new CuratorError("internal", "the curator's challenge cannot be read");
    }
  }
}
