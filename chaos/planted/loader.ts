// Module hooks that patch the product's code as it is loaded from `root`.
import type { InitializeHook, LoadHook } from "node:module";
import { applyPatch, type Patch } from "../../sim/planted/patch.js";

let plan = { root: "", patches: [] as readonly Patch[] };

export const initialize: InitializeHook<typeof plan> = (data) => {
  plan = data;
};

export const load: LoadHook = async (url, context, nextLoad) => {
  const loaded = await nextLoad(url, context);
  const due = plan.patches.filter(({ module }) => url === plan.root + module);
  return due.length === 0 ? loaded : { ...loaded, source: due.reduce(applyPatch, String(loaded.source)) };
};
