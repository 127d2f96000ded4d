// The examples in the README and docs/server.md. Those of the other pages run beside their subjects.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

import { startServer, TENURE } from "../harness/servers.js";
import { Scene } from "./cli/harness.js";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const read = (page) => readFileSync(join(ROOT, page), "utf8");
const block = (page, language) => new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "ms").exec(read(page))[1];
const evaluate = (code) => [process.execPath, "--input-type=module", "--eval", code];

test("the README's election and job run", async (context) => {
  const server = await startServer("tenure");
  context.onTestFinished(() => server.remove());
  const scene = new Scene(context, server.url);
  const election = scene.spawn(evaluate(block("README.md", "js")), { cwd: ROOT });
  const [, command] = /^npx tenure (.*?) +#/m.exec(block("README.md", "sh"));
  const job = scene.spawn([process.execPath, TENURE, ...command.split(" ")], { cwd: ROOT });
  await scene.until(() => /leading, token \d+/.test(election.stdout) && /with token \d+/.test(job.stdout));
  // The example prints on a timer, whether or not its put is done.
  const get = () => scene.run(["get", "jobs/next"]);
  await scene.until(async () => (await get()).code === 0);
  expect((await get()).stdout).toBe("42");
  job.child.kill("SIGTERM");
  expect(await job.closed).toBe(143);
});

test("the embedded server prints what its page says", async (context) => {
  const scene = new Scene(context, "");
  const env = { DATA_DIR: join(scene.path, "data") };
  const program = scene.spawn(evaluate(block("docs/server.md", "js")), { cwd: ROOT, env });
  expect(await program.result()).toEqual({ code: 0, stdout: "hello\n", stderr: "" });
});

test("the chart is the one that the figures give", () => {
  const drawn = execFileSync(process.execPath, [join(ROOT, "scripts/chart.js")], { encoding: "utf8" });
  expect(read("docs/performance.svg"), "draw it again: node scripts/chart.js > docs/performance.svg").toBe(
    drawn,
  );
});

test("every link between pages leads to a file, and to a heading if it names one", () => {
  const below = ["docs", "src"].flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true }).map((name) => join(folder, name)),
  );
  const pages = [...readdirSync(ROOT), ...below].filter((name) => name.endsWith(".md"));
  expect(pages).toEqual(expect.arrayContaining(["CHANGELOG.md", "docs/guide/cluster.md"]));
  const proseOf = (page) => read(page).replace(/^ *```.*?^ *```/gms, "");
  const anchorsOf = (page) =>
    [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, path, anchor]) => {
      const target = path === "" ? page : join(dirname(page), path);
      const found = existsSync(join(ROOT, target)) && (anchor === "" || anchorsOf(target).includes(anchor));
      return found ? [] : [`${page}: ${link}`];
    }),
  );
  expect(broken).toEqual([]);
});
