// Brings a checkout up to date: dependencies, generated codecs and dist/. With --tools, also the
// simulator and benchmarks in build/. Each step is skipped while its inputs are unchanged, because
// `npx tenure` runs this too, and must not rewrite dist/ under a running server.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const STAMPS = "node_modules/.cache/tenure";

function run(command, args) {
  // Tools write to stderr, so that stdout belongs to whatever runs after the build.
  const { status, error } = spawnSync(command, args, { stdio: ["ignore", 2, 2], shell: command === "npm" });
  if (status === 0) return;
  console.error(`build: \`${[command, ...args].join(" ")}\` failed${error ? `: ${error.message}` : ""}`);
  process.exit(1);
}

function sourcesIn(directory) {
  if (!existsSync(directory)) return [];
  return readdirSync(directory, { recursive: true })
    .filter((name) => /\.(ts|proto)$/.test(name) && !/\.(test|fixture)\.ts$/.test(name))
    .map((name) => join(directory, name))
    .sort();
}

function step(name, output, inputs, make) {
  const hash = createHash("sha256");
  for (const file of ["package-lock.json", ...inputs].filter((path) => existsSync(path))) {
    hash.update(file).update(readFileSync(file));
  }
  const digest = hash.digest("hex");
  const stamp = join(STAMPS, name);
  if (existsSync(output) && existsSync(stamp) && readFileSync(stamp, "utf8") === digest) return;
  rmSync(stamp, { force: true });
  rmSync(output, { recursive: true, force: true });
  make();
  mkdirSync(STAMPS, { recursive: true });
  writeFileSync(stamp, digest);
}

function compile(project) {
  run(process.execPath, ["node_modules/typescript/bin/tsc", "--project", project]);
}

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const { dependencies, devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
if (
  Object.keys({ ...dependencies, ...devDependencies }).some((name) => !existsSync(`node_modules/${name}`))
) {
  run("npm", ["ci", "--include=dev", "--ignore-scripts", "--global=false", "--dry-run=false"]);
}

step(
  "codecs",
  "src/protocol/generated",
  ["buf.gen.yaml", "scripts/codecs.js", ...sourcesIn("src/protocol/proto")],
  () => {
    run(process.execPath, ["node_modules/@bufbuild/buf/bin/buf", "generate"]);
  },
);

step("package", "dist", ["tsconfig.json", "tsconfig.package.json", ...sourcesIn("src")], () => {
  compile("tsconfig.package.json");
  if (existsSync("dist/cli/main.js")) chmodSync("dist/cli/main.js", 0o755);
});

const assets = readdirSync("ui").filter((name) => /\.(html|css|svg)$/.test(name));
const page = [...["tsconfig.json", ...assets].map((name) => join("ui", name)), ...sourcesIn("ui")];
step("dashboard", "dist/ui", page, () => {
  compile("ui/tsconfig.json");
  for (const name of assets) copyFileSync(join("ui", name), join("dist/ui", name));
});

if (process.argv.includes("--tools")) {
  step(
    "tools",
    "build",
    ["tsconfig.json", ...["src", "sim", "bench", "chaos", "harness"].flatMap(sourcesIn)],
    () => {
      compile("tsconfig.json");
    },
  );
}
