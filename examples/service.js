// A ticket counter that runs in several copies. Any copy takes requests, and only the leader counts.
//   node examples/service.js http://127.0.0.1:8080
//   node examples/service.js http://127.0.0.1:8081
//   curl -X POST http://127.0.0.1:8081/tickets
import { connect } from "tenure";
import { startService } from "tenure/curator";

const client = await connect(process.env.TENURE_ENDPOINTS);
const service = await startService(client, {
  name: "tickets",
  listen: process.argv[2] ?? "http://127.0.0.1:0",
  // Called once per tenure, so what it reads is never left over from an earlier one.
  async handler(tenure) {
    const { entries } = await tenure.kv.list("issued/");
    let last = entries.reduce((most, { value }) => Math.max(most, Number(value)), 0);
    return async (request, response) => {
      if (request.method !== "POST" || request.url !== "/tickets") return response.writeHead(404).end();
      const ticket = ++last;
      await tenure.kv.put(`issued/${ticket}`, String(ticket)); // refused unless this tenure still stands
      response.end(`ticket ${ticket}, from tenure ${tenure.token}\n`);
    };
  },
});
console.log(`listening at ${service.address}`);

for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => service.close().then(() => client.close()));
}
