import type { Patch } from "./patch.js";
export const BUGS: Record<string, readonly Patch[]> = {};
