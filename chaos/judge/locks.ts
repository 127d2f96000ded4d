import {
  type Change,
  checkExclusion,
  checkFencing,
  checkTokens,
  type FencedWrite,
} from "../../sim/check/history.js";
import { FENCED, type News } from "../client/protocol.js";
import type { Journal } from "../journal.js";
import { IGNORE_TOKENS } from "../planted/defects.js";

/** A tenure is told of when it ends, which a freeze delays by far fewer tenures than this. */
const TENURES_COMPARED = 500;
/** Nobody here revokes a lease or deletes a lock's key. */
const RIGHTFUL_ENDINGS = ["released", "expired"];

/** The resource that the locks guard, and the judge of their tenures. */
export class LockJudge {
  /** By lock, what the resource last took. Its `revision` counts the uses. */
  readonly #taken = new Map<string, FencedWrite & { readonly client: string; readonly atMs: number }>();
  readonly #stored = new Map<string, FencedWrite>();
  readonly #told = new Set<string>();

  constructor(private readonly journal: Journal) {}

  use(client: string, name: string, token: bigint): void {
    const { counts, options, nowMs } = this.journal;
    const last = this.#taken.get(name);
    if (last && token < last.token && !options.planted.includes(IGNORE_TOKENS)) {
      counts.staleTokens++;
      return;
    }
    const use = { name, token, revision: BigInt(++counts.resourceUses), client, atMs: nowMs };
    this.#taken.set(name, use);
    this.journal.report("fenced resource", checkFencing(last ? [last, use] : [])?.replace(/revision/, "use"));
  }

  /** Whether the resource has taken a use since then, other than from `except`. */
  usedSince(name: string, except: string | undefined, sinceMs: number): boolean {
    const last = this.#taken.get(name);
    return last !== undefined && last.client !== except && last.atMs > sinceMs;
  }

  stored({ key, value, revision }: Change): void {
    const write = { name: key.slice(FENCED.length), token: BigInt(value ?? 0), revision };
    const last = this.#stored.get(key);
    this.#stored.set(key, write);
    this.journal.counts.fencedWrites++;
    this.journal.report("fenced store", checkFencing(last ? [last, write] : []));
  }

  ended({ record, ending, why }: Extract<News, { type: "tenure" }>): void {
    const { journal } = this;
    journal.addTenure({ ...record, ending });
    if (!RIGHTFUL_ENDINGS.includes(ending))
      journal.report("no early end", `${record.client} still counted on it when ${why}`, record.heldUntilMs);
    const recent = journal.tenures.slice(-TENURES_COMPARED);
    for (const [check, breach] of [
      ["one holder", checkExclusion(recent)],
      ["rising tokens", checkTokens(recent)],
    ] as const) {
      if (breach === undefined || this.#told.has(breach)) continue;
      this.#told.add(breach);
      journal.report(check, breach, record.heldUntilMs);
    }
  }
}
