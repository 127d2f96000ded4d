import { isSecure } from "../../../base/urls.js";
import { Certificates } from "../../../net/tls/certificates.js";
import type { Access, Credentials } from "../../../protocol/access.js";
import { type AdminOptions, callAdmin } from "../../../protocol/admin-call.js";
import { RELOAD_LISTENER } from "../certificate-reload.js";
import type { Connection } from "./connection.js";
import { type DialOptions, dialWith } from "./http2.js";

/** A cluster, and the ways to call its members with the caller's certificates and credentials. */
export interface Target {
  readonly origins: readonly string[];
  readonly auth: Credentials | undefined;
  /** gRPC to any member. It does not log in. */
  dial(origin: string, options?: DialOptions): Connection;
  /** An admin route of any member. */
  admin<Report>(origin: string, path: string, options: AdminOptions): Promise<Report>;
  /** The credentials, unless a caller who chose TLS would be sending them in the clear to a URL that a member named. */
  authFor(origin: string): Credentials | undefined;
}

/** Reads the certificates, and sends nothing. */
export async function openTarget(origins: readonly string[], { tls, auth }: Access = {}): Promise<Target> {
  const certificates = tls && (await Certificates.open(tls));
  const authFor = (origin: string) => (isSecure(origin) || !origins.every(isSecure) ? auth : undefined);
  return {
    origins,
    auth,
    authFor,
    dial(origin, options) {
      // If the old certificate no longer serves, the next attempt has the new one.
      void certificates?.refresh(RELOAD_LISTENER);
      return dialWith(certificates, options)(origin);
    },
    admin: (origin, path, options) =>
      callAdmin(origin, path, { ...options, certificates, auth: authFor(origin) }),
  };
}
