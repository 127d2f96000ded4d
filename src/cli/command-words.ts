import type { Command } from "commander";

/** The last argument of each subcommand that runs a program. */
export const COMMAND_ARGUMENT = "command";

/** As Commander reads it: a lone dash and a negative number are no flags. */
const FLAG = /^-(?!$|\d*\.?\d+(e[+-]?\d+)?$)/;

/**
 * Puts `--` before the first word of the program that a subcommand is to run, unless it is there. Commander would
 * take its own flags from anywhere, and can only be told to stop at the first argument, which is the lock's name.
 */
export function separateCommand(program: Command, words: readonly string[]): readonly string[] {
  const subcommand = program.commands.find((each) => each.name() === words[0]);
  if (subcommand?.registeredArguments.at(-1)?.name() !== COMMAND_ARGUMENT) return words;
  let argumentsLeft = subcommand.registeredArguments.length;
  for (let at = 1; at < words.length && words[at] !== "--"; at++) {
    const word = String(words[at]);
    if (subcommand.options.some(({ long, short, required }) => required && [long, short].includes(word)))
      at++;
    else if (!FLAG.test(word) && --argumentsLeft === 0) return words.toSpliced(at, 0, "--");
  }
  return words;
}
