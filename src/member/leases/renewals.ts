import { create } from "@bufbuild/protobuf";
import { type Deferred, deferred } from "../../base/deferred.js";
import { RenewLeasesSchema } from "../../protocol/generated/command_pb.js";
import type { Actor } from "../../protocol/generated/users_pb.js";
import type { Results } from "../../state/operation.js";
import type { Context } from "../context.js";
import type { Proposals } from "../writes/proposals.js";

const BATCH_MAX = 1000;
/** Past this, each stream is read only as fast as it is answered. */
export const RENEWALS_PENDING_MAX = 200_000;

type Renewed = Results["renewLeases"];

/** Gathers the renewals of one turn of the loop into one entry. */
export class Renewals {
  #batch: (Deferred<Renewed> & { readonly ids: bigint[]; readonly actors: Actor[] }) | undefined;
  #pending = 0;

  constructor(
    private readonly context: Context,
    private readonly proposals: Proposals,
  ) {}

  get crowded(): boolean {
    return this.#pending >= RENEWALS_PENDING_MAX;
  }

  /** Resolves to the TTL in seconds, or 0 if the lease is gone. */
  async add(lease: bigint, actor: Actor): Promise<number> {
    this.#batch ??= { ...deferred<Renewed>(), ids: [], actors: [] };
    const { ids, actors, promise } = this.#batch;
    actors.push(actor);
    const count = ids.push(lease);
    if (count === BATCH_MAX) this.flush();
    this.context.wake();
    this.#pending++;
    try {
      return (await promise).ttlSeconds[count - 1] ?? 0;
    } finally {
      this.#pending--;
    }
  }

  /** The open batch becomes a proposal, and fails with the others. */
  withdraw(): void {
    this.flush();
  }

  stop(): void {
    this.flush();
  }

  flush(): void {
    if (this.#batch === undefined) return;
    const { ids, actors, resolve, reject } = this.#batch;
    this.#batch = undefined;
    this.proposals
      .add({ case: "renewLeases", value: create(RenewLeasesSchema, { ids, actors }) })
      .then(resolve, reject);
  }
}
