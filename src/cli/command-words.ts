// Rewrites the command line where Commander would read it otherwise than users expect.
import type { Command } from "commander";

/** The last argument of each subcommand that runs a program. */
export const COMMAND_ARGUMENT = "command";

/** As Commander reads it: a lone dash and a negative number are no flags. */
const FLAG = /^-(?!$|\d*\.?\d+(e[+-]?\d+)?$)/;

export function normalizeWords(program: Command, words: readonly string[]): readonly string[] {
  const subcommand = program.commands.find((each) => each.name() === words[0]);
  if (subcommand?.name() === "serve") return doubleDashes(subcommand, words);
  const runsProgram = subcommand?.registeredArguments.at(-1)?.name() === COMMAND_ARGUMENT;
  return runsProgram ? separateCommand(subcommand, words) : words;
}

/** Go's programs take `-name a` as they take `--name a`, and many scripts for etcd are written so. */
function doubleDashes(subcommand: Command, given: readonly string[]): string[] {
  const optionOf = (word = "") => subcommand.options.find(({ long }) => long === word);
  const words: string[] = [];
  for (const word of given) {
    const isFlag = !optionOf(words.at(-1))?.required && optionOf(`-${word.split("=")[0]}`);
    words.push(isFlag ? `-${word}` : word);
  }
  return words;
}

/**
 * Puts `--` before the first word of the program that a subcommand is to run, unless it is there. Commander would
 * take its own flags from anywhere, and can only be told to stop at the first argument, which is the lock's name.
 */
function separateCommand(subcommand: Command, words: readonly string[]): readonly string[] {
  let argumentsLeft = subcommand.registeredArguments.length;
  for (let at = 1; at < words.length && words[at] !== "--"; at++) {
    const word = String(words[at]);
    if (subcommand.options.some(({ long, short, required }) => required && [long, short].includes(word)))
      at++;
    else if (!FLAG.test(word) && --argumentsLeft === 0) return words.toSpliced(at, 0, "--");
  }
  return words;
}
