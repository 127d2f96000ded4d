// One contender, written as any program that uses Tenure is. It takes its cues from main.js, and reports to it.
import { connect } from "tenure";

const [id, endpoints, ttl] = process.argv.slice(2);
process.on("disconnect", () => process.exit());

const client = await connect(endpoints, { timeout: 60_000 });
let latest;

process.on("message", async (value) => {
  try {
    const { revision } = await latest.kv.put("report", value);
    process.send({ type: "written", revision, token: latest.token });
  } catch (error) {
    process.send({ type: "failed", name: error.name, message: error.message });
  }
});

await client.election("scheduler", { id, ttl: Number(ttl) }).run({
  leader(tenure) {
    latest = tenure;
    tenure.defer(() => process.send({ type: "ended" }));
    process.send({ type: "elected", token: tenure.token });
  },
  follower: () => process.send({ type: "following" }),
  // Outages are part of the story, and main.js judges what comes of them.
  onError() {},
});
