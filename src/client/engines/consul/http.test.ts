import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer as createPlainServer } from "node:net";
import { createServer } from "node:tls";
import { expect, onTestFinished, test } from "vitest";
import { makeDirectory } from "../../../../harness/directory.js";
import { LOOPBACK, makePki } from "../../../../harness/pki.js";
import { Certificates } from "../../../net/tls/certificates.js";
import { callAdmin } from "../../../protocol/admin-call.js";
import { scoped } from "../../signals.js";
import { openTransport } from "./http.js";

test("a TLS error in place of the answer does not make a write or an admin call count as unsent", async () => {
  const directory = makeDirectory();
  const { ca, cert, key } = await (await makePki(directory.path)).issue("server", LOOPBACK);
  let [raw, received] = [undefined, ""];
  const secure = createServer({ cert: readFileSync(cert), key: readFileSync(key) }, (socket) =>
    socket
      .on("error", () => {})
      .once("data", (data) => {
        received += data;
        raw.write("HTTP/1.1 502 from a proxy, outside TLS\r\n\r\n");
      }),
  );
  // A socket that TLS has taken over can no longer be written to directly, so this one is relayed.
  const relay = createPlainServer((socket) => {
    raw = socket.on("error", () => {});
    const onward = connect(secure.address().port, "127.0.0.1").on("error", () => {});
    socket
      .once("close", () => onward.destroy())
      .pipe(onward)
      .pipe(socket);
  });
  for (const server of [secure, relay]) await once(server.listen(0, "127.0.0.1"), "listening");
  const transport = await openTransport({ tls: { ca } });
  onTestFinished(() => {
    for (const each of [transport, secure, relay]) each.close();
    directory.remove();
  });
  const origin = `https://127.0.0.1:${relay.address().port}`;
  const sending = scoped([], (scope) => transport.send(origin, { method: "PUT", path: "txn" }, scope));
  await expect(sending).rejects.toMatchObject({ kind: "unanswered" });
  expect(received).toContain("PUT /v1/txn");

  const certificates = await Certificates.open({ ca });
  const changing = callAdmin(origin, "/change", { body: {}, timeoutMs: 30_000, certificates });
  await expect(changing).rejects.toMatchObject({ kind: "unanswered" });
  expect(received).toContain("POST /change");
});
