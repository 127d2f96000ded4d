// What every engine must do, shown on its real server. The tests share one server and run at once, each
// on a name of its own.
import { afterAll, beforeAll, describe, test } from "vitest";
import { elections } from "./elections.js";
import { faults } from "./faults.js";
import { fencing } from "./fencing.js";
import { locks } from "./locks.js";
import { Scene } from "./scene.js";
import { store } from "./store.js";
import { watches } from "./watches.js";

/** The driver starts the engine's server, and does to it what an operator can and the library cannot. */
export function engineSuite(driver) {
  const shared = {};
  let scenes = 0;
  beforeAll(async () => {
    shared.server = await driver.start();
  });
  afterAll(() => shared.server?.remove());

  const scenario = (title, play) =>
    test.concurrent(title, async ({ onTestFinished }) => {
      const scene = new Scene(driver, shared.server, `scene-${++scenes}`);
      onTestFinished(() => scene.end());
      await play(scene);
    });
  describe.concurrent("engine", () => {
    for (const part of [faults, elections, fencing, locks, watches, store]) part(scenario);
  });
}
