// Keeps a copy of the keys under config/. Change them with `npx tenure put config/colour blue`.
import { CompactedError, connect } from "tenure";

const client = await connect(process.env.TENURE_ENDPOINTS);
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => client.close());

async function mirror() {
  const { entries, revision } = await client.kv.list("config/");
  const config = new Map(entries.map(({ key, value }) => [key, value]));
  console.log(config);
  const onStale = (error) => console.error(error.message);
  for await (const event of client.kv.watch("config/", {
    prefix: true,
    fromRevision: revision + 1n,
    onStale,
  })) {
    if (event.type === "put") config.set(event.key, event.value);
    else config.delete(event.key);
    console.log(config);
  }
}

for (;;) {
  try {
    await mirror();
    break;
  } catch (error) {
    // After a long outage the missed changes may be gone, so start again from a new list.
    if (!(error instanceof CompactedError)) throw error;
  }
}
