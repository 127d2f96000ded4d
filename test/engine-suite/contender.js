// A contender in a process of its own. It says what it does on stdout, and waits for stdin to close.
import { once } from "node:events";
import { readFileSync, writeSync } from "node:fs";
import { connect } from "tenure";

const { role, endpoints, options, name, short, long } = JSON.parse(process.argv[2]);
const say = (line) => writeSync(1, `${line}\n`);
const client = await connect(endpoints, options);

if (role === "blocked") {
  const tenure = await client.lock(name, { ttl: short });
  say("holding");
  readFileSync(0);
  const writing = client.capabilities.kv && tenure.kv.put(`${name}-data`, "stale").catch((error) => error);
  say(`${tenure.held} ${((await writing) || tenure.signal.reason).kind}`);
} else {
  const election = client.election(name, { id: "restarting", ttl: long });
  await new Promise((leader) => election.run({ leader, follower() {} }));
  await client.lock(`${name}-lock`);
  client.lock(`${name}-lock`).catch(() => {});
  if (client.capabilities.kv) client.kv.watch(name).next();
  await election.observe().next();
  say("holding");
  await once(process.stdin.resume(), "end");
}
await client.close();
