// The Dockerfile's steps, each stage in a directory of its own. No container engine takes part.
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { launch, makeShell, PATIENTLY, ROOT, read, SLOW } from "./harness.js";

const AS_ITS_USER = ["unshare", "--map-user=1000", "--map-group=1000", "--keep-caps", "--net"];
const linesOf = (path) => read(path).match(/^[^#\n].*/gm);

function copyContext(to) {
  const [everything, ...rules] = linesOf(".dockerignore");
  expect(everything).toBe("*");
  for (const rule of rules) {
    const path = rule.replace(/^!/, "");
    if (rule === path) rmSync(join(to, path), { recursive: true, force: true });
    else cpSync(join(ROOT, path), join(to, path), { recursive: true });
  }
}

/** In place of `npm ci`, which needs a registry: links the packages that it would install. */
function linkPackages(directory, withDevelopment) {
  const { packages } = JSON.parse(readFileSync(join(directory, "package-lock.json"), "utf8"));
  for (const [path, { dev }] of Object.entries(packages)) {
    if (path.lastIndexOf("node_modules") !== 0 || (dev && !withDevelopment)) continue;
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    if (existsSync(join(ROOT, path))) symlinkSync(join(ROOT, path), join(directory, path));
  }
}

test(
  "the image builds from its context, serves as process 1, and stops cleanly on SIGTERM",
  SLOW,
  async () => {
    const { cwd: scratch } = makeShell();
    const context = join(scratch, "context");
    copyContext(context);
    const image = {};
    let [root, cwd] = ["", ""];
    for (const line of linesOf("deploy/Dockerfile")) {
      const [instruction, ...words] = line.split(" ");
      image[instruction] = words.join(" ");
      if (instruction === "FROM") {
        root = join(scratch, words[2] ?? "image");
        mkdirSync(join(root, "usr/local/bin"), { recursive: true });
      } else if (instruction === "WORKDIR") {
        cwd = join(root, words[0]);
        mkdirSync(cwd, { recursive: true });
      } else if (instruction === "COPY") {
        const from = words[0].startsWith("--from=") ? join(scratch, words.shift().slice(7)) : context;
        const to = words.pop();
        for (const path of words)
          cpSync(join(from, path), join(cwd, to === "./" ? path : to), { recursive: true });
      } else if (line.startsWith("RUN npm ci ")) {
        linkPackages(cwd, !words.includes("--omit=dev"));
      } else if (instruction === "RUN") {
        const step = launch([...AS_ITS_USER, "sh", "-ec", image.RUN.replaceAll(" /", ` ${root}/`)], { cwd });
        expect(await step.closed, step.output).toBe(0);
      } else expect(["USER", "VOLUME", "EXPOSE", "ENTRYPOINT", "CMD"]).toContain(instruction);
    }

    expect(image.USER).toBe("1000:1000");
    const shipped = JSON.parse(read("package.json")).files.filter(
      (path) => !["CHANGELOG.md", "docs", "deploy"].includes(path),
    );
    for (const path of shipped) expect(existsSync(join(root, "opt/tenure", path)), path).toBe(true);
    const command = [...JSON.parse(image.ENTRYPOINT), ...JSON.parse(image.CMD)];
    const start = ["--pid", "--kill-child", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh", ...command];
    const env = { PATH: `${root}/usr/local/bin:${process.env.PATH}:/usr/sbin` };
    const container = launch([...AS_ITS_USER, ...start], { cwd, env });
    await expect.poll(() => container.output, PATIENTLY).toContain(`its data in ${root}${image.VOLUME}/`);
    const { pid } = container.child;
    const member = Number(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8"));
    expect(readFileSync(`/proc/${member}/status`, "utf8")).toMatch(/^NSpid:.*\s1$/m);
    process.kill(member, "SIGTERM");
    expect(await container.closed).toBe(0);
    expect(container.output).toMatch(/"stopped"/);
  },
);
