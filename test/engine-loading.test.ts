// Users of one engine load no code of the others.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { reservePort } from "../harness/ports.js";

const HOOK = `import { writeSync } from "node:fs";
export function load(url, context, next) { writeSync(1, url + "\\n"); return next(url, context); }`;
const ENGINE_CODE = {
  // `tenure role` parses its arguments with key-range.js, which imports nothing.
  etcd: /\/engines\/etcd\/(?!key-range)|\/protocol\/generated\/|@bufbuild/,
  consul: /\/engines\/consul\//,
  kubernetes: /\/engines\/kubernetes\/|\/node_modules\/yaml\//,
};

/** The engines of which a new process loads any code in running this. */
async function enginesLoadedBy(code) {
  const hook = JSON.stringify(`data:text/javascript,${encodeURIComponent(HOOK)}`);
  const program = `(await import("node:module")).register(${hook}); ${code}`;
  const { stdout } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", program]);
  expect(stdout).toContain("/client/connect.js");
  return Object.keys(ENGINE_CODE).filter((engine) => ENGINE_CODE[engine].test(stdout));
}

test("importing the library loads no engine", async () => {
  expect(await enginesLoadedBy('await import("tenure")')).toEqual([]);
});

test.each([
  ["etcd", "http"],
  ["consul", "consul"],
])("connecting to %s loads that engine alone", async (engine, scheme) => {
  const endpoint = `${scheme}://127.0.0.1:${await reservePort()}`;
  const code = `await (await import("tenure")).connect("${endpoint}").catch(() => {})`;
  expect(await enginesLoadedBy(code)).toEqual([engine]);
});

test("the command loads no other engine for Consul", async () => {
  const argv = [
    "",
    "tenure",
    "run",
    "job",
    "--endpoints",
    `consul://127.0.0.1:${await reservePort()}`,
    "--",
    "true",
  ];
  const code = `process.execArgv = []; process.argv = ${JSON.stringify(argv)};
    process.on("exit", () => (process.exitCode = 0)); await import("./dist/cli/main.js")`;
  expect(await enginesLoadedBy(code)).toEqual(["consul"]);
});

test("connecting to kubernetes loads that engine alone", async () => {
  const code = 'await (await import("tenure")).connect("kubernetes://a?kubeconfig=absent").catch(() => {})';
  expect(await enginesLoadedBy(code)).toEqual(["kubernetes"]);
});
