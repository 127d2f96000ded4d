import type { KeyDetail, KeyPage, KeyRow, Place } from "../../protocol/dashboard.js";
import type { Access } from "../../state/auth/access.js";
import type { StateView } from "../../state/view.js";
import { type Item, KeyBrowser, pageOf } from "./key-browser.js";
import { apiIn, bytesIn, countIn, placeIn, type Query } from "./query.js";

export const KEYS_PER_PAGE = 100;
const PREVIEW_BYTES = 120;
export const PART_BYTES = 32 * 1024;

export function keyPage(state: StateView, query: Query, access: Access | undefined): KeyPage {
  const walk = new KeyBrowser(state, apiIn(query), access).browse(bytesIn(query, "prefix"), placeIn(query));
  const [rows, next] = pageOf(walk, KEYS_PER_PAGE);
  return {
    rows: rows.map(([item, place]) =>
      typeof item === "string" ? { folder: item } : rowOf(item, place, 0, PREVIEW_BYTES),
    ),
    next,
  };
}

/** Undefined alike for a key that is absent and for one that may not be read. */
export function keyDetail(state: StateView, query: Query, access: Access | undefined): KeyDetail | undefined {
  const [place, offset] = [placeIn(query), countIn(query, "offset")];
  const [found] = new KeyBrowser(state, apiIn(query), access).walk(place.key, place);
  if (found?.[1].key !== place.key) return undefined;
  return { ...rowOf(...found, offset, PART_BYTES), offset, partBytes: PART_BYTES };
}

function rowOf({ key, value, ...rest }: Item, place: Place, offset: number, bytes: number): KeyRow {
  const part = value.slice(offset, offset + bytes);
  return { ...rest, ...place, keyBytes: key.length, value: part, valueBytes: value.length };
}
