import type { Metadata } from "../service.js";
import type { Authenticator } from "./authenticator.js";
import type { AuthorizedCall, Credentials } from "./authorized-call.js";

/** When a call began that makes further calls, perhaps for longer than its token lasts. No client can send it. */
export const BEGAN_MS = ":began-ms";
export const BASIC = /^Basic +([\w+/=]+)$/i;

export function textIn(metadata: Metadata, name: string): string | undefined {
  const value = metadata[name];
  return typeof value === "string" ? value : value?.[0];
}

export function credentialsIn(metadata: Metadata): Credentials {
  const token = textIn(metadata, "token") || textIn(metadata, "authorization")?.replace(/^Bearer /i, "");
  return { token, certificateName: textIn(metadata, ":client-name") };
}

export function authenticate(authenticator: Authenticator, metadata: Metadata): AuthorizedCall {
  const began = metadata[BEGAN_MS];
  return authenticator.authenticate(credentialsIn(metadata), began === undefined ? undefined : Number(began));
}
