import { finished, type Readable } from "node:stream";

/**
 * Reads a stream to its end, and rejects if it is cut short. Resolves to undefined as soon as it passes the bound.
 * The rest is then read and dropped, so that a client gets to read why it was refused; destroy the stream to stop that.
 */
export function readBody(stream: Readable, maxBytes: number): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let sizeBytes = 0;
    stream.on("data", (chunk: Buffer) => {
      sizeBytes += chunk.length;
      if (sizeBytes <= maxBytes) return void chunks.push(chunk);
      chunks.length = 0;
      resolve(undefined);
    });
    finished(stream, { writable: false }, (error) =>
      error ? reject(error) : resolve(Buffer.concat(chunks.splice(0))),
    );
  });
}

/** As `readBody`, but parsed. Undefined if it is too large, or is not JSON. */
export async function readJson(stream: Readable, maxBytes: number): Promise<unknown> {
  const body = await readBody(stream, maxBytes);
  try {
    return body && JSON.parse(body.toString());
  } catch {
    return undefined;
  }
}
