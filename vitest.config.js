import { defineConfig } from "vitest/config";

// The time limits only catch a hang: a rule about time is tested on the simulated clock. CommonJS
// packages must look here as they do in Node.
const shared = { testTimeout: 60_000, hookTimeout: 60_000, deps: { interopDefault: false } };

// What needs other programs, and what would take `npm test` past three minutes.
const INTEROP = ["test/interop/**/*.test.ts"];

export default defineConfig({
  test: {
    maxWorkers: 3,
    projects: [
      {
        test: {
          ...shared,
          name: "default",
          include: ["{src,ui,sim,chaos,test}/**/*.test.ts"],
          exclude: INTEROP,
        },
      },
      { test: { ...shared, name: "interop", include: INTEROP } },
    ],
  },
});
