/** These bytes, as a file to read. */
export function inMemory(bytes) {
  return {
    size: async () => bytes.length,
    read: async (offset, length) => new Uint8Array(bytes.subarray(offset, offset + length)),
  };
}
