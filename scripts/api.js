// Writes down what programs may rely on: the exported types, the commands and flags, and the routes.
// A test compares this with test/public-api/, so none of them changes unnoticed. Usage: api.js [PACKAGE [OUTPUT]]
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { CompilerState, Extractor, ExtractorConfig } from "@microsoft/api-extractor";

const root = resolve(process.argv[2] ?? ".");
const output = resolve(process.argv[3] ?? "test/public-api");
const reports = mkdtempSync(join(tmpdir(), "tenure-api-"));
process.on("exit", () => rmSync(reports, { recursive: true }));
const load = (path) => import(pathToFileURL(join(root, "dist", path)));
const write = (name, lines) => writeFileSync(join(output, name), `${lines.join("\n")}\n`);

function configOf(name, types) {
  const packageJsonFullPath = join(root, "package.json");
  const compilerOptions = { module: "nodenext", lib: ["es2023", "esnext.disposable"], skipLibCheck: true };
  const configObject = {
    projectFolder: root,
    mainEntryPointFilePath: types,
    compiler: {
      overrideTsconfig: { compilerOptions: { ...compilerOptions, types: ["node"] }, files: [types] },
    },
    newlineKind: "lf",
    apiReport: {
      enabled: true,
      reportFileName: name,
      reportFolder: reports,
      reportTempFolder: join(reports, "temp"),
      // A type that is not exported still shapes the ones that are.
      includeForgottenExports: true,
    },
    messages: { compilerMessageReporting: { default: { logLevel: "error" } } },
  };
  return ExtractorConfig.prepare({ configObject, packageJsonFullPath });
}

/** The declarations in a report, less those that an earlier entry point has shown. */
function declarationsIn(report, shown) {
  const lines = [];
  for (const block of report.split("\n\n").filter((text) => text.startsWith("// @public"))) {
    const code = block.split("\n").filter((line) => !/^\s*\/\//.test(line));
    const bare = code.join().replace(/^export /, "");
    const exported = code[0].startsWith("export ");
    if (exported && block.startsWith("// @public (undocumented)")) {
      console.error(`api: this export has no doc comment: ${code[0]}`);
      process.exitCode = 1;
    }
    if (exported || !shown.has(bare)) lines.push(...code);
    shown.add(bare);
  }
  return lines;
}

function writeTypes() {
  const { exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const entries = Object.entries(exports).map(([path, { types }]) => {
    const name = path.slice(2) || "tenure";
    return { name, config: configOf(name, join(root, types)) };
  });
  const additionalEntryPoints = entries.map(({ config }) => config.mainEntryPointFilePath);
  const compilerState = CompilerState.create(entries[0].config, { additionalEntryPoints });
  const messageCallback = (message) => {
    message.handled = message.logLevel !== "error";
  };
  const shown = new Set();
  for (const { name, config } of entries) {
    const { errorCount } = Extractor.invoke(config, { localBuild: true, compilerState, messageCallback });
    if (errorCount > 0) process.exitCode = 1;
    write(`${name}.txt`, declarationsIn(readFileSync(join(reports, `${name}.api.md`), "utf8"), shown));
  }
}

function* commandLines(command, parents = []) {
  const names = [...parents, [command.name(), ...command.aliases()].join("|")];
  const operands = command.registeredArguments.map((argument) => {
    const name = `${argument.name()}${argument.variadic ? "..." : ""}`;
    return argument.required ? `<${name}>` : `[${name}]`;
  });
  yield [...names, ...operands].join(" ");
  const options = command.options.map(({ flags, envVar }) => `  ${flags}${envVar ? ` (${envVar})` : ""}`);
  yield* options.sort();
  for (const child of command.commands) yield* commandLines(child, names);
}

mkdirSync(output, { recursive: true });
writeTypes();
write("commands.txt", [...commandLines(await (await load("cli/program.js")).programFor())]);
const { LEVELS } = await load("api/auth/permissions.js");
write("routes.txt", [...LEVELS].map(([path, level]) => `${path} ${level}`).sort());
