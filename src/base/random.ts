/** Randomness, passed in so that a seed replays a simulated run. Returns a number in [0, 1). */
export type Random = () => number;

/** Asking the system costs about as much for all of these as for one. */
const drawn = new Uint32Array(256);
let left = 0;

/** Draws from the system's generator, so that ids made on different machines do not collide. */
export const systemRandom: Random = () => {
  if (left === 0) left = crypto.getRandomValues(drawn).length;
  return (drawn[--left] ?? 0) / 2 ** 32;
};

/** A positive id that fits a signed 64-bit field. */
export function randomId(random: Random): bigint {
  const id = (BigInt(Math.floor(random() * 2 ** 31)) << 32n) | BigInt(Math.floor(random() * 2 ** 32));
  return id === 0n ? 1n : id;
}
