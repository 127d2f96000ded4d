import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { messageOf } from "../../base/errors.js";
import { IntegrityNoteSchema } from "../../protocol/generated/integrity_pb.js";
import { StorageError } from "../../storage/errors.js";
import type { Storage } from "../../storage/storage.js";
import type { Context } from "../context.js";

const RETRY_AFTER_MS = 1000;
/** Only a long outage with many changes of membership could name more. The latest are kept. */
const SOURCES_MAX = 64;

/** As `IntegrityNote` in integrity.proto describes them. */
interface Facts {
  readonly quarantine?: { readonly index: bigint; readonly trusted: bigint } | undefined;
  readonly sources: readonly bigint[];
  readonly copiedByChoice: boolean;
  readonly disputed: boolean;
  /** Stored as `disputed`, so that after a restart only a scrub ends it. */
  readonly digestsDisputed?: boolean;
  readonly recentRepairs: number;
}

/** What is known of this member's state. A change counts at once, and is stored as soon as the disk allows. */
export class IntegrityStatus {
  /** The state is being held against the member's own files. A restart ends that, as it loads them. */
  rebuilding = false;
  #facts: Facts;
  /** Of a snapshot that may be on the disk without being in memory. A restart would make it the state. */
  #storedSources: readonly bigint[] = [];
  #retryAtMs = Number.POSITIVE_INFINITY;

  constructor(
    private readonly context: Context,
    private readonly storage: Storage,
    note: Uint8Array | undefined,
  ) {
    this.#facts = fromBinary(IntegrityNoteSchema, note ?? new Uint8Array());
  }

  get facts(): Facts {
    return this.#facts;
  }

  /** The state is known to be wrong. */
  get quarantined(): boolean {
    return this.#facts.quarantine !== undefined;
  }

  /** The voters differ, and no side is a majority. */
  get disputed(): boolean {
    return this.#facts.disputed || this.#facts.digestsDisputed === true;
  }

  /** Nobody can say yet whether the state is right. */
  get inDoubt(): boolean {
    return !this.quarantined && (this.disputed || this.rebuilding);
  }

  /** A leader's snapshot may have reached the disk without becoming the state. */
  get filesMayBeCopy(): boolean {
    return this.#storedSources.length > 0;
  }

  change(changes: Partial<Facts>): void {
    this.#facts = { ...this.#facts, ...changes };
    this.#storeSoon();
  }

  /** Resolves once a snapshot from these members may go to the disk, as no restart can then forget them. */
  expectCopy(sources: readonly bigint[]): Promise<void> {
    this.#storedSources = union(this.#storedSources, sources);
    return this.#store();
  }

  /** One snapshot, from these members or vouched for, is now both the state and what a restart would load. */
  replaced(sources: readonly bigint[], by: "repair" | "catch-up"): void {
    this.#storedSources = [];
    // A repair has sources only where no majority vouched for it.
    this.change({ sources: union([], sources), copiedByChoice: by === "repair" && sources.length > 0 });
  }

  tick(): void {
    if (this.context.clock.monotonicMs() >= this.#retryAtMs) this.#storeSoon();
  }

  #storeSoon(): void {
    const { clock, logger, fail } = this.context;
    this.#retryAtMs = Number.POSITIVE_INFINITY;
    this.#store().catch((error) => {
      if (!(error instanceof StorageError && error.kind === "full")) return fail(error);
      this.#retryAtMs = clock.monotonicMs() + RETRY_AFTER_MS;
      logger.warn({ cause: messageOf(error) }, "could not store what is known of the state; will try again");
    });
  }

  #store(): Promise<void> {
    const { quarantine, recentRepairs } = this.#facts;
    const { disputed } = this;
    const sources = union(this.#facts.sources, this.#storedSources);
    const copiedByChoice = this.#facts.copiedByChoice && this.#storedSources.length === 0;
    const note = create(IntegrityNoteSchema, {
      quarantine,
      sources,
      copiedByChoice,
      disputed,
      recentRepairs,
    });
    return this.storage.saveNote(toBinary(IntegrityNoteSchema, note));
  }
}

function union(older: readonly bigint[], newer: readonly bigint[]): bigint[] {
  return [...new Set([...newer, ...older])].slice(0, SOURCES_MAX);
}
