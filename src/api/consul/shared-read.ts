import type { Access } from "../../state/auth/access.js";
import type { TablesView } from "../../state/consul/tables.js";
import type { Steps } from "../../state/steps.js";
import type { Need } from "../auth/authorized-call.js";
import type { ApiMember } from "../member.js";
import type { Slicer } from "../slicer.js";
import type { ConsulRequest } from "./call.js";
import type { Reply } from "./reply.js";
import type { Topic } from "./topics.js";

/** The last index at which it may have changed, and the index to tell the client. */
export type Indexes = [changed: number, reported: number];

/** What a read shows. */
export interface View {
  readonly topic: Topic;
  /** Equal for reads that show one user the same. */
  readonly name: string;
  readonly need: Need;
  indexes(tables: TablesView): Steps<Indexes>;
  /** There is no access while auth is off. */
  render(tables: TablesView, access: Access | undefined): Steps<Reply>;
}

export interface Shown {
  readonly reported: number;
  /** There is none if nothing has changed since the index that was given. */
  readonly reply?: Reply | undefined;
}

type Found = [Indexes, Reply | undefined];

/** Those who wait for one reading in slices. */
interface SlicedRead {
  readonly readers: { readonly since: number; readonly request: ConsulRequest }[];
  readonly found: Promise<Found | undefined>;
}

/** One view of the present state, which queries may share. */
export class SharedRead {
  readonly #tables: TablesView;
  readonly #index: number;
  #indexes: Indexes | undefined;
  #reply: Reply | undefined;
  #large = false;
  #pending: SlicedRead | undefined;

  constructor(
    private readonly member: ApiMember,
    private readonly slicer: Slicer,
    private readonly view: View,
    readonly access: Access | undefined,
  ) {
    this.#tables = member.state.consul.tables;
    this.#index = this.#tables.index;
  }

  holdsFor(tables: TablesView, access: Access | undefined): boolean {
    return tables === this.#tables && tables.index === this.#index && access === this.access;
  }

  /** Undefined if it is too large to be read at once. */
  atOnce(since: number): Shown | undefined {
    this.#indexes ??= this.#slice(this.view.indexes(this.#tables));
    if (this.#indexes === undefined) return undefined;
    const [changed, reported] = this.#indexes;
    if (changed <= since) return { reported };
    this.#reply ??= this.#slice(this.#render(this.#tables));
    return this.#reply && { reported, reply: this.#reply };
  }

  /** Reads a later state, in slices, and with the same access. Undefined if every client has gone. */
  async inSlices(since: number, request: ConsulRequest): Promise<Shown | undefined> {
    this.#pending ??= this.#enqueue();
    this.#pending.readers.push({ since, request });
    const found = await this.#pending.found;
    if (found === undefined) return undefined;
    const [[changed, reported], reply] = found;
    return { reported, reply: changed > since ? reply : undefined };
  }

  #enqueue(): SlicedRead {
    const readers: SlicedRead["readers"] = [];
    const begin = (): Steps<Found> => {
      this.#pending = undefined;
      return this.#read(this.member.state.consul.tables.clone(), readers);
    };
    const wanted = (): boolean => {
      if (readers.some(({ request }) => !request.gone)) return true;
      // Nobody may join one that is given up before it began.
      if (this.#pending?.readers === readers) this.#pending = undefined;
      return false;
    };
    return { readers, found: this.slicer.run(begin, wanted) };
  }

  *#read(tables: TablesView, readers: SlicedRead["readers"]): Steps<Found> {
    const indexes = yield* this.view.indexes(tables);
    const needed = readers.some(({ since }) => indexes[0] > since);
    return [indexes, needed ? yield* this.#render(tables) : undefined];
  }

  *#render(tables: TablesView): Steps<Reply> {
    const reply = yield* this.view.render(tables, this.access);
    // A socket copies a string, but shares a buffer.
    return typeof reply.body === "string" ? { ...reply, body: Buffer.from(reply.body) } : reply;
  }

  #slice<Result extends object>(steps: Steps<Result>): Result | undefined {
    const result = this.#large ? undefined : this.slicer.slice(steps);
    this.#large = result === undefined;
    return result;
  }
}
