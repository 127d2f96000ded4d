import type { Settings } from "../member/settings.js";

/** What the objects for one key of a response take of the heap, and those of its JSON beside them. */
export const KEY_HEAP_BYTES = 500;
const JSON_KEY_HEAP_BYTES = 1000;
/** Bytes become base64, and are copied when the JSON is joined and again when it is sent. */
const JSON_HEAP_PER_BYTE = 4;

/** A name of metadata that no client can send. The gateway sets it. */
export const AS_JSON = ":json";

/** Whether this member can build a response of so many keys, whose keys and values come to so many bytes. */
export function responseFits(settings: Settings, keys: number, bytes: number, asJson: boolean): boolean {
  const heapBytes = asJson ? keys * JSON_KEY_HEAP_BYTES + bytes * JSON_HEAP_PER_BYTE : keys * KEY_HEAP_BYTES;
  return heapBytes <= settings.responseHeapBytes && bytes <= settings.responseMaxBytes;
}
