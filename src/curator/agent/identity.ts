import { createPrivateKey, generateKeyPairSync, type KeyObject, randomUUID } from "node:crypto";
import { link, mkdir, open, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { codeOf, messageOf, OptionError } from "../../base/errors.js";

/** Reads the node's private key, which it makes if there is none. A damaged one is never replaced. */
export async function loadIdentity(dataDir: string): Promise<KeyObject> {
  const path = join(dataDir, "node-key.pem");
  try {
    const pem = await readFile(path).catch(async (error) => {
      if (codeOf(error) !== "ENOENT") throw error;
      await create(path);
      return readFile(path);
    });
    const key = createPrivateKey(pem);
    if (key.asymmetricKeyType !== "x25519") throw new Error("it is not an X25519 key");
    return key;
  } catch (error) {
    throw new OptionError(
      `cannot use the node's key ${path}: ${messageOf(error)}. Mend that, or give a new data directory for a new identity`,
    );
  }
}

/** The key is on disk, whole, before it is used. Of two agents that race, both get the first one's. */
async function create(path: string): Promise<void> {
  const pem = generateKeyPairSync("x25519").privateKey.export({ type: "pkcs8", format: "pem" });
  const draft = `${path}.${randomUUID()}`;
  const firstMade = await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  try {
    await writeFile(draft, pem, { mode: 0o600, flush: true });
    await link(draft, path);
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  } finally {
    await rm(draft, { force: true });
  }
  // Windows cannot open a directory.
  if (process.platform === "win32") return;
  for (const directory of [dirname(path), ...(firstMade ? [dirname(firstMade)] : [])]) {
    await using handle = await open(directory);
    await handle.sync();
  }
}
