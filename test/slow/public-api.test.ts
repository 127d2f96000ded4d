// A program written against one release must work with every later one. So whatever it can rely on is written
// down in test/public-api/, where a change shows in review.
import { execFile } from "node:child_process";
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { scratchDirectory } from "../support/scratch.js";

const RECORDED = "test/public-api";

const filesIn = (directory) =>
  Object.fromEntries(
    readdirSync(directory).map((name) => [name, readFileSync(join(directory, name), "utf8")]),
  );

function describePackage(root) {
  const output = scratchDirectory();
  return new Promise((done) => {
    execFile(process.execPath, ["scripts/api.js", root, output], (error, _, stderr) =>
      done({ code: error?.code ?? 0, stderr, files: filesIn(output) }),
    );
  });
}

test("the public API is the recorded one, and every export has a doc comment", async () => {
  const { code, stderr, files } = await describePackage(".");
  expect(code, stderr).toBe(0);
  expect(files, "if the change only adds, record it with `npm run api`").toEqual(filesIn(RECORDED));
});

test("a changed type, a changed flag, a lost route and a bare export are each noticed", async () => {
  const root = scratchDirectory();
  for (const name of ["dist", "package.json"]) cpSync(name, join(root, name), { recursive: true });
  symlinkSync(resolve("node_modules"), join(root, "node_modules"));
  const change = (path, from, to) => {
    const file = join(root, "dist", path);
    writeFileSync(file, readFileSync(file, "utf8").replace(from, to));
  };
  change("client/api.d.ts", "readonly held: boolean", "readonly held: number");
  change("cli/program.js", ".version(VERSION)", '.version(VERSION, "--release")');
  change("api/auth/permissions.js", '["/version", "anyone"],', "");
  change("server/index.d.ts", /$/, "export declare const bare: number;");

  const { code, stderr, files } = await describePackage(root);
  const recorded = filesIn(RECORDED);
  const changed = Object.keys(recorded).filter((name) => files[name] !== recorded[name]);
  expect(changed).toEqual(expect.arrayContaining(["commands.txt", "routes.txt", "server.txt", "tenure.txt"]));
  expect(code).toBe(1);
  expect(stderr).toContain("no doc comment: export const bare");
});
