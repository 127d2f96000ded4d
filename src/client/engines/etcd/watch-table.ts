import { Rotation } from "../../../base/rotation.js";
import type { WatchResponse } from "../../../protocol/generated/etcd_pb.js";
import { EMPTY_WATCH, type Identity } from "./identity.js";
import type { RequestOf, WATCH } from "./methods.js";
import { keepsCompactedDelete } from "./versions.js";
import type { Watcher } from "./watcher.js";

/** A request to create a watch. */
interface Creation {
  /** Undefined once it is given up, and for one that only asks for an answer. */
  watcher: Watcher | undefined;
  /** The server's, once it has answered. */
  id?: bigint;
}

/**
 * The watches of one stream. A server answers creations in order, and its answer gives the id. etcd's gRPC proxy
 * ignores the id that was asked for and answers in any order, so there they are created one at a time.
 */
export class WatchTable {
  /** How many revisions early a watch starts. One turns a delete that the server would omit into an error. */
  readonly margin: bigint;
  readonly #creations = new Map<Watcher, Creation>();
  readonly #unsent = new Rotation<Creation>();
  readonly #unanswered = new Rotation<Creation>();
  readonly #byId = new Map<bigint, Watcher>();
  #lastId = 0n;
  /** Undefined until the first answer. */
  #inOrder: boolean | undefined;

  constructor(
    identity: Identity | undefined,
    private readonly send: (request: RequestOf<typeof WATCH>) => void,
  ) {
    this.margin = keepsCompactedDelete(identity) ? 0n : 1n;
    // The proxy does not pass on the call that gives a run.
    if (identity?.run !== undefined) this.#inOrder = true;
    else this.ping();
  }

  /** Those that the server has acknowledged. */
  get created(): Iterable<Watcher> {
    return this.#byId.values();
  }

  get proxied(): boolean {
    return this.#inOrder === false;
  }

  /** Asks for an answer, unless one is owed. */
  ping(): void {
    if (this.#unanswered.size > 0) return;
    this.#unanswered.add({ watcher: undefined });
    this.send(EMPTY_WATCH);
  }

  /** Creates the watch on the server, unless it is there or on its way. */
  add(watcher: Watcher): void {
    if (this.#creations.has(watcher)) return;
    const creation = { watcher };
    this.#creations.set(watcher, creation);
    this.#unsent.add(creation);
    this.#sendCreations();
  }

  remove(watcher: Watcher): void {
    const creation = this.#creations.get(watcher);
    if (!creation) return;
    this.#creations.delete(watcher);
    this.#unsent.delete(creation);
    creation.watcher = undefined;
    if (creation.id === undefined) return;
    this.#byId.delete(creation.id);
    this.#cancel(creation.id);
  }

  /** Takes a response about one watch, and gives that watch unless it has been removed. */
  route({ created, canceled, watchId, header }: WatchResponse): Watcher | undefined {
    if (!created) return this.#byId.get(watchId);
    // The proxy refuses the first creation by itself, and knows of no cluster.
    this.#inOrder ??= Boolean(header?.clusterId);
    const creation = this.#unanswered.take();
    const watcher = creation?.watcher;
    if (!canceled && watcher) {
      creation.id = watchId;
      this.#byId.set(watchId, watcher);
    } else if (!canceled) this.#cancel(watchId);
    this.#sendCreations();
    return watcher;
  }

  #sendCreations(): void {
    while (this.#inOrder || this.#unanswered.size === 0) {
      const creation = this.#unsent.take();
      const watcher = creation?.watcher;
      if (!watcher) return;
      this.#unanswered.add(creation);
      const [watchId, startRevision] = [++this.#lastId, watcher.start(this.margin)];
      const value = { ...watcher.range, watchId, startRevision, progressNotify: true, fragment: true };
      this.send({ requestUnion: { case: "createRequest", value } });
    }
  }

  #cancel(watchId: bigint): void {
    this.send({ requestUnion: { case: "cancelRequest", value: { watchId } } });
  }
}
