// What every engine must do, shown on its real server. The tests share one server and run at once, each
// on a name of its own.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { elections } from "./elections.js";
import { faults } from "./faults.js";
import { fencing } from "./fencing.js";
import { gaps } from "./gaps.js";
import { limits } from "./limits.js";
import { locks } from "./locks.js";
import { Scene } from "./scene.js";
import { signals } from "./signals.js";
import { store } from "./store.js";
import { watches } from "./watches.js";

/**
 * The driver starts the engine's server, and does to it what an operator can and the library cannot:
 *
 * - `capabilities`: what the engine declares. `scenario.given({ kv: true })` runs only where they match.
 * - `start()`: a server with `url`, `kill()`, `start()` and `remove()`.
 * - `revoke(server, key)`, if there are leases or sessions apart from keys; `compact(server, revision)`,
 *   if there is history; `remove(server, key)` and `overwrite(server, key)`, if there is no `kv`.
 * - Optional: `address(urls)` gives `{ endpoints, options }` for `connect`, from the URLs of the server
 *   or of relays to it. `fitTtl(ms)` gives the TTL to use where a test asks for this one.
 *
 * `more` are further parts, for what only this engine does.
 */
export function engineSuite(driver, { timeout, more = [] } = {}) {
  const shared = {};
  let scenes = 0;
  beforeAll(async () => {
    shared.server = await driver.start();
  }, timeout);
  afterAll(() => shared.server?.remove());

  const given = (needs) => {
    const can = { ...driver.capabilities, revoke: driver.revoke !== undefined };
    const scenario = (title, play) => {
      if (Object.entries(needs).some(([name, wanted]) => can[name] !== wanted)) return;
      test.concurrent(title, { timeout }, async ({ onTestFinished }) => {
        const scene = new Scene(driver, shared.server, `scene-${++scenes}`);
        onTestFinished(() => scene.end());
        await play(scene);
      });
    };
    return Object.assign(scenario, { given: (more) => given({ ...needs, ...more }) });
  };
  describe.concurrent("engine", () => {
    given({})("it declares the capabilities that it is tested for", async (scene) => {
      expect((await scene.connect()).capabilities).toEqual(driver.capabilities);
    });
    for (const part of [faults, elections, fencing, locks, watches, gaps, store, signals, limits, ...more])
      part(given({}));
  });
}
