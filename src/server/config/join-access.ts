import { OptionError } from "../../base/errors.js";
import { isSecure } from "../../base/urls.js";
import type { TlsOptions } from "../../protocol/access.js";
import { needs, textOf } from "./option-values.js";
import type { ServeOptions } from "./options.js";

/** How a member shows itself at `--join`. No file is read unless it really joins, so they may be gone by a restart. */
export interface JoinAccess {
  readonly tls: TlsOptions | undefined;
  readonly user: string | undefined;
  readonly password: string | undefined;
  readonly passwordFile: string | undefined;
}

export function joinAccessOf(options: ServeOptions, urls: readonly string[]): JoinAccess {
  needs(options, "joinCert", "joinKey");
  needs(options, "joinKey", "joinCert");
  needs(options, "joinUser", "joinPassword", "joinPasswordFile");
  const [ca, cert, key] = [
    textOf(options, "joinCacert"),
    textOf(options, "joinCert"),
    textOf(options, "joinKey"),
  ];
  const plain = urls.find((url) => !isSecure(url));
  if (plain !== undefined && (ca ?? cert) !== undefined) {
    throw new OptionError(
      `--join: ${plain} would not be encrypted, though TLS settings were given; write https://`,
    );
  }
  const tls = {
    ca: ca ?? options.trustedCaFile ?? options.peerTrustedCaFile,
    cert: cert ?? options.certFile,
    key: key ?? options.keyFile,
  };
  return {
    tls: urls.some(isSecure) ? tls : undefined,
    user: textOf(options, "joinUser"),
    password: textOf(options, "joinPassword"),
    passwordFile: textOf(options, "joinPasswordFile"),
  };
}
