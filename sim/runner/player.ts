// A child process that plays each seed that it is sent, with a planted bug if its argument names one.
import { register } from "node:module";

const bug = process.argv[2];
if (bug !== undefined) register("../planted/loader.js", import.meta.url, { data: bug });
const { playSeed } = await import("./outcome.js");

process.on("message", async (seed: number) => process.send?.(await playSeed(seed)));
process.on("disconnect", () => process.exit());
process.send?.("ready");
