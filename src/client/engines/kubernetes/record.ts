// A Lease object as this engine reads and writes it. The spec is client-go's; the rest is one annotation.
import { RequestError } from "../../errors.js";
import { type Fields, fieldsOf, parseJson, textIn } from "./transport.js";

const ANNOTATION = "tenure/claim";
/** For a holder that states none: client-go's usual one. */
const DURATION_DEFAULT_SECONDS = 15;

/** What tells one tenure from all others, even under the same id. */
export interface Terms {
  readonly id: string;
  readonly value: string;
  readonly nonce: string;
  readonly acquireTime: string;
  readonly seconds: number;
}

export interface LeaseRecord {
  readonly metadata: Fields;
  readonly spec: Fields;
  readonly uid: string;
  readonly version: bigint;
  /** Empty if it is vacant. */
  readonly holderId: string;
  /** How long the holder may believe in it after a write. */
  readonly durationMs: number;
  /** Absent if the holder is another program. */
  readonly claim: NotedClaim | undefined;
}

interface NotedClaim {
  readonly nonce: string;
  readonly value: string;
  readonly token: bigint;
  /** The token is written down, so the tenure has begun. */
  readonly begun: boolean;
}

export function recordOf(body: unknown): LeaseRecord {
  const metadata = fieldsOf(fieldsOf(body).metadata);
  const spec = fieldsOf(fieldsOf(body).spec);
  const version = numberIn(metadata.resourceVersion);
  if (version === undefined) {
    throw new RequestError("the server's answer is not a Lease with a number as its resourceVersion");
  }
  const holderId = textIn(spec.holderIdentity);
  const noted = fieldsOf(parseJson(textIn(fieldsOf(metadata.annotations)[ANNOTATION])));
  // client-go leaves the annotation in place when it takes over.
  const applies = noted.id === holderId && noted.acquireTime === spec.acquireTime;
  const seconds = Math.max(Number(spec.leaseDurationSeconds) || 0, (applies && Number(noted.seconds)) || 0);
  const token = numberIn(noted.token);
  return {
    metadata,
    spec,
    uid: textIn(metadata.uid),
    version,
    holderId,
    durationMs: 1000 * (seconds || DURATION_DEFAULT_SECONDS),
    // A write cannot hold its own version, so the token is that of the object until the next one notes it.
    claim: applies
      ? {
          nonce: textIn(noted.nonce),
          value: textIn(noted.value),
          token: token ?? version,
          begun: token !== undefined,
        }
      : undefined,
  };
}

/** The object that acquires the Lease or, given a token, renews it. */
export function held(base: LeaseRecord | undefined, terms: Terms, renewTime: string, token?: bigint): Draft {
  const transitions = Number(base?.spec.leaseTransitions ?? 0);
  return draft(base, JSON.stringify({ ...terms, token: token?.toString() }), {
    holderIdentity: terms.id,
    leaseDurationSeconds: terms.seconds,
    acquireTime: terms.acquireTime,
    renewTime,
    leaseTransitions: base && token === undefined ? (transitions + 1) % 2 ** 31 : transitions,
  });
}

/** The object that lets go, as client-go does it. */
export function vacant(base: LeaseRecord | undefined): Draft {
  return draft(base, undefined, { holderIdentity: "", leaseDurationSeconds: 1 });
}

export interface Draft {
  readonly metadata: Fields;
  readonly spec: Fields;
}

/** Keeps what others put there. That includes the uid, without which a PUT would revive a deleted Lease. */
function draft(base: LeaseRecord | undefined, note: string | undefined, spec: Fields): Draft {
  const annotations = { ...fieldsOf(base?.metadata.annotations), [ANNOTATION]: note };
  return { metadata: { ...base?.metadata, annotations }, spec: { ...base?.spec, ...spec } };
}

/** Kubernetes takes exactly six decimals. */
export function microTime(wallMs: number): string {
  return new Date(wallMs).toISOString().replace("Z", "000Z");
}

function numberIn(value: unknown): bigint | undefined {
  return /^\d{1,40}$/.test(textIn(value)) ? BigInt(textIn(value)) : undefined;
}
