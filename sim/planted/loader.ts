// Module hooks that plant one bug as the product's code is loaded. No file changes.
import type { InitializeHook, LoadHook } from "node:module";
import { present } from "../../src/base/assert.js";
import { BUGS } from "./bugs.js";
import { applyPatch, type Patch } from "./patch.js";

let patches: readonly Patch[] = [];

export const initialize: InitializeHook<string> = (name) => {
  patches = present(BUGS[name], "the bug has been named rightly");
};

export const load: LoadHook = async (url, context, nextLoad) => {
  const loaded = await nextLoad(url, context);
  const due = patches.filter(({ module }) => url === new URL(`../../src/${module}`, import.meta.url).href);
  return due.length === 0 ? loaded : { ...loaded, source: due.reduce(applyPatch, String(loaded.source)) };
};
