import { once } from "node:events";
import { connect, createServer } from "node:net";

/** One contender's way to the members: a loopback relay before each, which can hold up what it sends. */
export async function openRoute(members) {
  let held;
  const relay = async (member) => {
    const { hostname: host, port } = new URL(member.url);
    const server = createServer({ noDelay: true }, (near) => {
      const far = connect({ host, port, noDelay: true });
      near.on("data", (bytes) => (held ? held.push({ far, bytes }) : far.write(bytes)));
      near.on("close", () => far.end());
      far.on("close", () => near.destroy());
      far.pipe(near);
      for (const socket of [near, far]) socket.on("error", () => {});
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    return `http://127.0.0.1:${server.address().port}`;
  };
  return {
    endpoints: (await Promise.all(members.map(relay))).join(),
    hold() {
      held = [];
    },
    holds: (text) => held.some(({ bytes }) => bytes.includes(text)),
    deliver() {
      for (const { far, bytes } of held) far.write(bytes);
      held = undefined;
    },
  };
}
