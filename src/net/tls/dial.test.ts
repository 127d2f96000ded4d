import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { handshakeCut, openSocket } from "./dial.js";

// A plain etcd does either, by whether it has read all of the greeting when it closes.
test.each([
  ["https", "end", true],
  ["https", "resetAndDestroy", true],
  ["http", "resetAndDestroy", false],
])("over %s, a server's %s is taken for a cut handshake: %s", async (scheme, hangUp, cut) => {
  const server = createServer((accepted) => accepted.once("data", () => accepted[hangUp]()));
  onTestFinished(() => void server.close());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const socket = openSocket(`${scheme}://127.0.0.1:${server.address().port}`, undefined);
  socket.write("request");
  const [error] = await once(socket, "error");
  expect(handshakeCut(socket, error) !== undefined).toBe(cut);
});
