import type { Command } from "commander";

/** Go's programs take `-name a` as they take `--name a`, and many scripts for etcd are written so. */
export function acceptSingleDash(command: Command): void {
  const parseOptions = command.parseOptions.bind(command);
  const optionOf = (word = "") => command.options.find(({ long }) => long === word);
  command.parseOptions = (given) => {
    const words: string[] = [];
    for (const word of given) {
      const isFlag = !optionOf(words.at(-1))?.required && optionOf(`-${word.split("=")[0]}`);
      words.push(isFlag ? `-${word}` : word);
    }
    return parseOptions(words);
  };
}
