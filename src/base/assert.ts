/** A bug in Tenure. Nothing catches it to carry on: a process that is wrong about itself must stop. */
export class InvariantError extends Error {
  override readonly name = "InvariantError";
}

/** Stays on in production. Input from outside must be checked before it can reach one. */
export function assert(condition: unknown, invariant: string): asserts condition {
  if (!condition) throw new InvariantError(`broken invariant: ${invariant}`);
}

/** Returns a value that an invariant says is present. */
export function present<T>(value: T | undefined, invariant: string): T {
  assert(value !== undefined, invariant);
  return value;
}

/** Makes a `switch` exhaustive, for the compiler and at run time. */
export function unreachable(value: never): never {
  throw new InvariantError(`broken invariant: unhandled case ${String(value)}`);
}
