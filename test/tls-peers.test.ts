import { expect, onTestFinished, test, vi } from "vitest";
import { LOOPBACK, makePki } from "../harness/pki.js";
import { reservePort } from "../harness/ports.js";
import { Certificates } from "../src/net/tls/certificates.js";
import { PeerTls } from "../src/server/peers/peer-tls.js";
import { TcpNetwork } from "../src/server/peers/tcp-network.js";
import { scratchDirectory } from "./support/scratch.js";

const WAIT_MAX_MS = 30_000;

async function peerTls(names = []) {
  const certificates = await Certificates.open(
    await (await makePki(scratchDirectory())).issue("m", LOOPBACK),
  );
  const options = { listening: certificates, dialing: certificates, checksAddress: true, dialsPlain: false };
  return new PeerTls({ ...options, allowed: { names, hosts: [] } });
}

/** Two networks, of which the first has sent one frame to the second. */
async function sent(tls) {
  const [from, to] = [0, 1].map(() => {
    const warn = vi.fn();
    const network = Object.assign(new TcpNetwork({ info() {}, warn }), { warn });
    network.inbox = { receive: vi.fn(), peerGone: vi.fn() };
    network.useTls(tls);
    onTestFinished(() => network.close());
    return network;
  });
  const port = await to.listen({ host: "127.0.0.1", port: await reservePort() }, true);
  from.send({ id: 7n, name: "b", peerUrls: [`https://127.0.0.1:${port}`] }, Uint8Array.of(1));
  return { from, to };
}

test("a peer whose port closes is reported gone with nothing more sent, so no election waits for a timeout", async () => {
  const { from, to } = await sent(await peerTls());
  await vi.waitFor(() => expect(to.inbox.receive).toHaveBeenCalledWith(Buffer.of(1)), WAIT_MAX_MS);
  await to.close();
  await vi.waitFor(() => expect(from.inbox.peerGone).toHaveBeenCalledWith(7n), WAIT_MAX_MS);
});

test("nothing is sent to a peer whose name is not allowed, and it is not taken for dead", async () => {
  const { from, to } = await sent(await peerTls(["other"]));
  await vi.waitFor(
    () => expect(from.warn.mock.calls[0][0].cause).toMatch(/its certificate .* allowed common names/),
    WAIT_MAX_MS,
  );
  expect([to.inbox.receive.mock.calls, from.inbox.peerGone.mock.calls]).toEqual([[], []]);
});

test("a member with only TLS objects to a plain URL beyond loopback", async () => {
  const tls = await peerTls();
  const objections = ["http://10.0.0.1:1", "https://10.0.0.1:1", "http://127.0.0.1:1"].map((url) =>
    tls.objection(url),
  );
  expect(objections).toEqual([expect.stringMatching(/--allow-insecure/), undefined, undefined]);
});
