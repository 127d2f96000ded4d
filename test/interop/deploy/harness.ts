import { execFile } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished } from "vitest";
import { TENURE } from "../../../harness/servers.js";
import { Child } from "../../support/child.js";
import { scratchDirectory } from "../../support/scratch.js";

export const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
export const SLOW = { timeout: 300_000 };
export const PATIENTLY = { timeout: 120_000, interval: 100 };

export const read = (path) => readFileSync(join(ROOT, path), "utf8");

/** The code blocks of one section of a page. */
export function examples(heading, page = "docs/operations.md") {
  const [section] = read(page).split(`# ${heading}\n`)[1].split(/^##+ /m);
  return [...section.matchAll(/^```\w+\n(.*?)^```/gms)].map(([, block]) => block);
}

/** A scratch directory, and a shell there that has the command `tenure` and stops at the first failure. */
export function makeShell(variables = {}) {
  const cwd = scratchDirectory();
  symlinkSync(TENURE, join(cwd, "tenure"));
  symlinkSync(join(ROOT, "deploy"), join(cwd, "deploy"));
  const env = { HOME: cwd, ...variables, PATH: `${cwd}:${variables.PATH ?? process.env.PATH}:/usr/sbin` };
  const sh = async (script) => {
    const { stdout, stderr } = await promisify(execFile)("sh", ["-ec", script], { cwd, env, ...SLOW });
    return stdout + stderr;
  };
  return { cwd, env, sh };
}

/** A process that is gone before the next test, which may need its port. */
export function launch(command, options) {
  const launched = new Child(command, options);
  onTestFinished(() => launched.stop("SIGKILL"));
  return launched;
}

/** Waits until a URL answers so, and resolves to the body. */
export async function answers(url, status) {
  let body = "";
  const ask = async () => {
    const response = await fetch(url);
    body = await response.text();
    return response.status;
  };
  await expect.poll(ask, { ...PATIENTLY, message: url }).toBe(status);
  return body;
}
