import { CompactedError } from "../../src/client/index.js";
import { retry } from "../time.js";
import type { Actor } from "./actor.js";
import { MARK, WATCHED } from "./protocol.js";

/** Tells of every event, for as long as the process lives. */
export async function watch({ client, fromRevision, tell }: Actor): Promise<never> {
  for (;;) {
    try {
      for await (const { key, value, revision } of client.kv.watch(WATCHED, { prefix: true, fromRevision })) {
        tell({ type: "event", change: { key, value, revision } });
      }
      throw new Error("the watch ended by itself");
    } catch (error) {
      if (!(error instanceof CompactedError)) throw error;
    }
    fromRevision = (await retry("a read", Number.POSITIVE_INFINITY, () => client.kv.list(MARK))).revision;
    tell({ type: "rewatch", fromRevision });
  }
}
