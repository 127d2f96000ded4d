// Checks that imports point down the layers, that the client half never reaches the server half, and
// that code which the simulator runs gets its time, randomness and I/O passed in.
import { readdirSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";

const CLIENT_HALF = ["tools", "curator", "client"];
const SERVER_HALF = ["server", "api", "member", "storage", "state", "raft"];
const LAYERS = ["cli", ...CLIENT_HALF, ...SERVER_HALF, "protocol", "net", "base"];
const PURE = ["state", "raft"];
const SIMULATED = ["member", "storage", ...PURE];

/** Where the client meets the real world. The simulator runs the rest of it. */
const CLIENT_IO = /^client\/(connect\.ts|engines\/(etcd\/http2\.ts|consul\/http\.ts|kubernetes\/io\/))/;

const IMPORT = /(?:\bfrom|\bimport)\s*\(?\s*"([^"]+)"/g;
const AMBIENT =
  /\b(?:setTimeout|setInterval|setImmediate|Date\.now|new Date(?!\(\w)|performance\.now|Math\.random|systemClock|systemRandom)\b/;
const IO_MODULE = /^node:(?!zlib$|buffer$)/;

function* faultsIn(file, source) {
  const layer = file.split("/")[0];
  if (!LAYERS.includes(layer)) yield "is in no layer";
  const simulated = SIMULATED.includes(layer) || (layer === "client" && !CLIENT_IO.test(file));
  const code = source.replace(/\/\*[\s\S]*?\*\/|^\s*\/\/.*$/gm, "");
  for (const [, specifier] of code.matchAll(IMPORT)) {
    if (simulated && IO_MODULE.test(specifier)) yield `imports ${specifier}; have it passed in`;
    if (!specifier.startsWith(".")) continue;
    const target = posix.join(posix.dirname(file), specifier).split("/")[0];
    if (LAYERS.indexOf(target) < LAYERS.indexOf(layer)) yield `imports ${specifier}, which is not below it`;
    else if (CLIENT_HALF.includes(layer) && SERVER_HALF.includes(target)) {
      yield `imports ${specifier}, from the server half`;
    }
  }
  const ambient = simulated && AMBIENT.exec(code);
  if (ambient) yield `uses ${ambient[0]}; have it passed in`;
  if (PURE.includes(layer) && /\b(?:await|async|Promise)\b/.test(code)) yield "must be synchronous";
}

const root = process.argv[2] ?? "src";
for (const name of readdirSync(root, { recursive: true })) {
  if (!name.endsWith(".ts") || /\.(test|fixture)\.ts$/.test(name)) continue;
  for (const fault of faultsIn(name.replaceAll("\\", "/"), readFileSync(join(root, name), "utf8"))) {
    console.error(`${join(root, name)} ${fault}`);
    process.exitCode = 1;
  }
}
