import { readFile } from "node:fs/promises";
import { codeOf, OptionError } from "./errors.js";

/** Its first line. */
export async function readPasswordFile(path: string): Promise<string> {
  const text = await readFile(path, "utf8").catch((error) => {
    throw new OptionError(`cannot read the password file ${path}: ${codeOf(error)}`);
  });
  const [password] = text.split(/\r?\n/);
  if (!password) throw new OptionError(`the first line of the password file ${path} is empty`);
  return password;
}
