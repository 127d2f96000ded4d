// A contender in a process of its own. It says what it does on stdout, and waits for stdin to close.
import { once } from "node:events";
import { readFileSync, writeSync } from "node:fs";
import { connect } from "tenure";

const [role, url, name] = process.argv.slice(2);
const say = (line) => writeSync(1, `${line}\n`);
const client = await connect(url);

if (role === "blocked") {
  const tenure = await client.lock(name, { ttl: 4000 });
  say("holding");
  readFileSync(0);
  const writing = tenure.kv.put(`${name}-data`, "stale").catch((error) => error.kind);
  say(`${tenure.held} ${await writing}`);
} else {
  const election = client.election(name, { id: "restarting", ttl: 300_000 });
  await new Promise((leader) => election.run({ leader, follower() {} }));
  await client.lock(`${name}-lock`);
  client.lock(`${name}-lock`).catch(() => {});
  client.kv.watch(name).next();
  await election.observe().next();
  say("holding");
  await once(process.stdin.resume(), "end");
}
await client.close();
