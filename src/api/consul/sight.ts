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
export type Indexes = [changed: number, told: number];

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
  readonly told: number;
  /** There is none if nothing has changed since the index that was given. */
  readonly reply?: Reply | undefined;
}

type Found = [Indexes, Reply | undefined];

/** Those who wait for one reading in slices. */
interface Study {
  readonly askers: { readonly since: number; readonly request: ConsulRequest }[];
  readonly found: Promise<Found | undefined>;
}

/** One view of the present state, which queries may share. */
export class Sight {
  readonly #tables: TablesView;
  readonly #index: number;
  #indexes: Indexes | undefined;
  #reply: Reply | undefined;
  #large = false;
  #study: Study | undefined;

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
  glance(since: number): Shown | undefined {
    this.#indexes ??= this.#slice(this.view.indexes(this.#tables));
    if (this.#indexes === undefined) return undefined;
    const [changed, told] = this.#indexes;
    if (changed <= since) return { told };
    this.#reply ??= this.#slice(this.#render(this.#tables));
    return this.#reply && { told, reply: this.#reply };
  }

  /** Reads a later state, in slices, and with the same access. Undefined if every client has gone. */
  async study(since: number, request: ConsulRequest): Promise<Shown | undefined> {
    this.#study ??= this.#enqueue();
    this.#study.askers.push({ since, request });
    const found = await this.#study.found;
    if (found === undefined) return undefined;
    const [[changed, told], reply] = found;
    return { told, reply: changed > since ? reply : undefined };
  }

  #enqueue(): Study {
    const askers: Study["askers"] = [];
    const begin = (): Steps<Found> => {
      this.#study = undefined;
      return this.#read(this.member.state.consul.tables.clone(), askers);
    };
    const wanted = (): boolean => {
      if (askers.some(({ request }) => !request.gone)) return true;
      // Nobody may join one that is given up before it began.
      if (this.#study?.askers === askers) this.#study = undefined;
      return false;
    };
    return { askers, found: this.slicer.run(begin, wanted) };
  }

  *#read(tables: TablesView, askers: Study["askers"]): Steps<Found> {
    const indexes = yield* this.view.indexes(tables);
    const needed = askers.some(({ since }) => indexes[0] > since);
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
