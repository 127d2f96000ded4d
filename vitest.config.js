import { defineConfig } from "vitest/config";

// The time limits only catch a hang: a rule about time is tested on the simulated clock. CommonJS
// packages must look here as they do in Node.
const shared = { testTimeout: 60_000, hookTimeout: 60_000, deps: { interopDefault: false } };

// What would take `npm test` past three minutes, and what needs other people's programs.
const SLOW = "test/slow/**/*.test.ts";
const INTEROP = "test/interop/**/*.test.ts";

export default defineConfig({
  test: {
    maxWorkers: 3,
    projects: [
      {
        test: {
          ...shared,
          name: "default",
          include: ["{src,ui,sim,chaos,test}/**/*.test.ts"],
          exclude: [SLOW, INTEROP],
        },
      },
      { test: { ...shared, name: "slow", include: [SLOW] } },
      { test: { ...shared, name: "interop", include: [INTEROP] } },
    ],
  },
});
