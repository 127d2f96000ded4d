#!/usr/bin/env node
import { reportFailure } from "./failure.js";
import { program } from "./program.js";

await program.parseAsync().catch(reportFailure);
