#!/usr/bin/env node
import { reportFailure } from "./failure.js";
import { programFor } from "./program.js";

const program = await programFor(process.argv[2]);
await program.parseAsync().catch(reportFailure);
