// How a node proves a request. Its identity is an X25519 key pair, and each tenure has one too. Their shared
// secret and a challenge give the key of a session, in which a request costs one HMAC and bears a rising counter.
import { createHmac, createPublicKey, diffieHellman, type KeyObject } from "node:crypto";

export const SCHEME = "Tenure-Node";

export interface Message {
  readonly method: string;
  /** With its query, if any. */
  readonly path: string;
  readonly body: string;
}

/** The public half, as 32 bytes in base64url. */
export function publicKeyOf(privateKey: KeyObject): string {
  return createPublicKey(privateKey)
    .export({ type: "spki", format: "der" })
    .subarray(-32)
    .toString("base64url");
}

/** A challenge begins with its tenure's public key. */
export function tenureKeyOf(challenge: string): string {
  return challenge.slice(0, challenge.indexOf("."));
}

/** Each side gives its own private key and the other's public one. Throws if that is no usable key. */
export function sessionKey(privateKey: KeyObject, otherKey: string, challenge: string): Buffer {
  const publicKey = createPublicKey({ key: { kty: "OKP", crv: "X25519", x: otherKey }, format: "jwk" });
  const secret = diffieHellman({ privateKey, publicKey });
  return createHmac("sha256", secret).update(`tenure-node-1\n${challenge}`).digest();
}

export function macOf(key: Buffer, counter: number, { method, path, body }: Message): string {
  return createHmac("sha256", key).update(`${counter}\n${method}\n${path}\n${body}`).digest("base64url");
}

/** A node's side of one session. */
export class Prover {
  readonly #key: Buffer;
  #counter = 0;

  constructor(
    identity: KeyObject,
    private readonly challenge: string,
  ) {
    this.#key = sessionKey(identity, tenureKeyOf(challenge), challenge);
  }

  /** The Authorization header, good for this message once. */
  prove(message: Message): string {
    this.#counter++;
    return `${SCHEME} ${this.challenge}~${this.#counter}~${macOf(this.#key, this.#counter, message)}`;
  }
}
