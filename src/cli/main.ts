#!/usr/bin/env node
import { normalizeWords } from "./command-words.js";
import { reportFailure } from "./failure.js";
import { programFor } from "./program.js";

const words = process.argv.slice(2);
const program = await programFor(words[0]);
await program.parseAsync(normalizeWords(program, words), { from: "user" }).catch(reportFailure);
