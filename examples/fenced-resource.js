// A holder can stall between checking its lock and using it, so a resource outside Tenure must check the
// token itself. This one refuses any token lower than the highest that it has seen.
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "tenure";

// A real resource stores this with its data, and compares and writes in one atomic step.
let highestToken = 0n;
const resource = createServer((request, response) => {
  const header = request.headers["fencing-token"] ?? "";
  const accepted = /^\d+$/.test(header) && BigInt(header) >= highestToken;
  if (accepted) highestToken = BigInt(header);
  response.writeHead(accepted ? 200 : 409).end(accepted ? "accepted" : "refused");
});
await once(resource.listen(0, "127.0.0.1"), "listening");

async function write({ id, token }) {
  const response = await fetch(`http://127.0.0.1:${resource.address().port}`, {
    method: "POST",
    headers: { "fencing-token": String(token) },
  });
  console.log(`${id} writes with token ${token}: ${await response.text()}`);
}

const client = await connect(process.env.TENURE_ENDPOINTS);
const first = await client.lock("report", { id: "first" });
await write(first);

// The first holder stalls and loses its lock. Deleting its key saves waiting for the TTL.
await client.kv.delete(first.key);
const second = await client.lock("report", { id: "second" });
await write(second);

// It wakes, and goes on where it was.
await write(first);

await client.close();
resource.close();
