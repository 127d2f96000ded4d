// Runs before a member or a client, and plants the bugs that its URL names. No file changes.
import { register } from "node:module";
import { pathToFileURL } from "node:url";
import { flipped } from "../../sim/corruption.js";
import { BUGS } from "../../sim/planted/bugs.js";
import type { Operation } from "../../src/state/operation.js";
import type { State } from "../../src/state/state.js";
import { HEIRLOOM } from "../client/protocol.js";
import { DEFECTS, DOUBLE, FLIP, FLIP_UNSCRUBBED, HALT, LEAK, LEAK_BYTES_PER_SECOND } from "./defects.js";

const VICTIM = "e";

const { searchParams } = new URL(import.meta.url);
const bugs = searchParams.getAll("bug");
/** The folder of the product's modules: dist/ for a member, and build/src/ for a client. */
const program = pathToFileURL(process.argv[1] ?? "");
const root = program.href.endsWith("/cli/main.js")
  ? new URL("..", program)
  : new URL("../../src/", import.meta.url);

const patches = bugs.flatMap((bug) => BUGS[bug] ?? DEFECTS[bug]?.patches ?? []);
if (patches.length > 0) register("./loader.js", import.meta.url, { data: { root: root.href, patches } });

if (bugs.includes(LEAK)) {
  const leaked: Buffer[] = [];
  setInterval(() => leaked.push(Buffer.alloc(LEAK_BYTES_PER_SECOND, 1)), 1000).unref();
}

async function beforeEachEntry(act: (state: State, operation: Operation, apply: () => void) => void) {
  const { State: Loaded }: { State: typeof State } = await import(new URL("state/state.js", root).href);
  const { apply } = Loaded.prototype;
  Loaded.prototype.apply = function (this: State, index, operation) {
    act(this, operation, () => apply.call(this, index, operation));
    return apply.call(this, index, operation);
  };
}

if (bugs.includes(DOUBLE))
  await beforeEachEntry((_, operation, apply) => operation.case === "put" && apply());

if (searchParams.get("name") === VICTIM && [FLIP, FLIP_UNSCRUBBED, HALT].some((bug) => bugs.includes(bug))) {
  let armed = true;
  await beforeEachEntry((state) => {
    const heirloom = armed && [...state.freeze().live].find(({ key }) => key === HEIRLOOM);
    if (!heirloom) return;
    armed = false;
    if (bugs.includes(HALT)) throw new Error("a planted bug");
    Object.assign(heirloom, { value: flipped(heirloom.value, 0) });
  });
}
