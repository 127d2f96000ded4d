// Run this in two terminals. One leads and counts; stop it, and the other counts on.
import { setTimeout } from "node:timers/promises";
import { connect } from "tenure";

const client = await connect(process.env.TENURE_ENDPOINTS);
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => client.close());

await client.election("counter", { id: `process-${process.pid}` }).run({
  async leader(tenure) {
    console.log(`leading with token ${tenure.token}`);
    tenure.defer(() => console.log(tenure.signal.reason.message));
    let count = Number((await tenure.kv.get("count"))?.value ?? 0);
    for (;;) {
      await tenure.kv.put("count", String(++count));
      console.log(`counted to ${count}`);
      await setTimeout(1000, undefined, { signal: tenure.signal });
    }
  },
  follower(leader) {
    console.log(`following ${leader.id}, whose token is ${leader.token}`);
  },
});
