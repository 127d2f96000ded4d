import { readdir, readFile } from "node:fs/promises";
import { extname, join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { type Answer, failure } from "../../api/admin/route.js";
import { messageOf } from "../../base/errors.js";

const TYPES = new Map([
  [".html", "text/html; charset=utf-8"],
  [".css", "text/css; charset=utf-8"],
  [".js", "text/javascript; charset=utf-8"],
  [".svg", "image/svg+xml"],
]);

let files: Promise<Map<string, Answer>> | undefined;

/** One of the page's files. All are read at the first visit, so no request ever names a path on the disk. */
export async function dashboardFile(name: string): Promise<Answer> {
  try {
    files ??= readAll(fileURLToPath(new URL("../../../dist/ui", import.meta.url)));
    return (await files).get(name || "index.html") ?? failure(404, "no-route", "the dashboard is at /ui/");
  } catch (error) {
    files = undefined;
    return failure(500, "no-files", `the dashboard's files cannot be read: ${messageOf(error)}`);
  }
}

async function readAll(directory: string): Promise<Map<string, Answer>> {
  const answers = new Map<string, Answer>();
  for (const name of await readdir(directory, { recursive: true })) {
    const contentType = TYPES.get(extname(name));
    if (contentType === undefined) continue;
    const body = await readFile(join(directory, name), "utf8");
    answers.set(name.replaceAll(sep, "/"), { status: 200, contentType, body });
  }
  return answers;
}
