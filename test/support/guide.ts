// Runs the examples of docs/guide/. A line "# > text" is part of what the shell prints, with any numbers.
import { readFileSync } from "node:fs";
import { expect } from "vitest";

export function blocksOf(chapter, language) {
  const page = readFileSync(new URL(`../../docs/guide/${chapter}.md`, import.meta.url), "utf8");
  const blocks = [...page.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"))];
  expect(blocks).not.toEqual([]);
  return blocks.map(([, block]) => block);
}

/** Runs the script in one shell, expects its promised lines in their order, and returns all that it printed. */
export async function follow(scene, script) {
  // A chapter may itself end what it put in the background.
  const { code, stdout, stderr } = await scene.example(
    `trap 'kill $pids 2>/dev/null || true; wait' EXIT\n${script}`,
  );
  expect(code, stderr).toBe(0);
  let rest = stdout.replace(/\d+/g, "N");
  for (const [, line] of script.matchAll(/^# > (.*)/gm)) {
    const promised = line.replace(/\d+/g, "N");
    expect(rest).toContain(promised);
    rest = rest.slice(rest.indexOf(promised) + promised.length);
  }
  return stdout;
}
