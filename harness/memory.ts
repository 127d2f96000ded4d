// Faults in the memory of a server that this process started, made through Linux's /proc.
import { closeSync, openSync, readFileSync, readSync, writeSync } from "node:fs";
import type { ServerProcess } from "./servers.js";

/** Private, writable and backed by no file: the heaps. */
const HEAPS = /^([0-9a-f]+)-([0-9a-f]+) rw-p \S+ \S+ 0 *(?:\[(?:heap|anon:.*)\])?$/gm;
const WINDOW_BYTES = 16 * 2 ** 20;

/**
 * Changes one bit in the first byte of each copy of a text, as nothing tells the live copy from the dead.
 * Resolves to how many there were.
 */
export async function flipInMemory(server: ServerProcess, text: string): Promise<number> {
  const proc = `/proc/${server.child.pid}`;
  const wanted = Buffer.from(text);
  const changed = wanted.subarray(0, 1).map((byte) => byte ^ 1);
  const window = Buffer.alloc(WINDOW_BYTES);
  const file = openSync(`${proc}/mem`, "r+");
  let count = 0;
  // Or its collector could move the text meanwhile.
  server.freeze();
  try {
    while (!/^State:\s+T/m.test(readFileSync(`${proc}/status`, "utf8"))) await new Promise(setImmediate);
    for (const [, from, to] of readFileSync(`${proc}/maps`, "utf8").matchAll(HEAPS)) {
      const [start, end] = [Number(`0x${from}`), Number(`0x${to}`)];
      for (let address = start; address < end; address += WINDOW_BYTES - wanted.length + 1) {
        const bytes = window.subarray(
          0,
          readSync(file, window, 0, Math.min(WINDOW_BYTES, end - address), address),
        );
        for (let at = bytes.indexOf(wanted); at >= 0; at = bytes.indexOf(wanted, at + 1))
          count += writeSync(file, changed, 0, 1, address + at);
      }
    }
    return count;
  } finally {
    closeSync(file);
    server.thaw();
  }
}
