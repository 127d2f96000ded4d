import { expect, test, vi } from "vitest";
import { WatchResponseCodec as codec } from "../../protocol/generated/etcd_codec.js";
import { sharingEvents } from "./event-encoder.js";

test("watches share the bytes of one event, and each still gets its own response", () => {
  const [event, other] = ["a", "b"].map((key) => ({ kv: { key: Buffer.from(key), modRevision: 7n } }));
  const to = (watchId, fields) => ({ header: { revision: 7n }, watchId, events: [event], ...fields });
  const alike = [3n, 0n, 1n, 2n ** 40n, -5n].map((id) => to(id));
  const unlike = [
    { events: [other] },
    { events: [event, other] },
    { fragment: true },
    { header: { revision: 8n } },
  ];
  const plain = vi.fn(codec.encode);
  const encode = sharingEvents(plain);
  const check = (response) =>
    expect(codec.decode(Buffer.from(encode(response)))).toEqual(
      codec.decode(Buffer.from(codec.encode(response))),
    );
  alike.forEach(check);
  expect(plain).toHaveBeenCalledTimes(2);
  for (const fields of unlike) [to(1n), to(2n), to(3n, fields)].forEach(check);
});
