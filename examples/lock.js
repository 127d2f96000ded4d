// Start as many of these at once as you like. Each migration runs once.
import { connect } from "tenure";

const MIGRATIONS = ["create the tables", "add an index"];

const client = await connect(process.env.TENURE_ENDPOINTS);
try {
  const lock = await client.lock("migrate", { onWait: (holder) => console.log(`waiting for ${holder.id}`) });
  let version = Number((await lock.kv.get("schema-version"))?.value ?? 0);
  for (const migration of MIGRATIONS.slice(version)) {
    console.log(`migrating: ${migration}`);
    await lock.kv.put("schema-version", String(++version));
  }
  await lock.release();
  console.log(`the schema is at version ${version}`);
} finally {
  await client.close();
}
