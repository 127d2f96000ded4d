// Reads and checks PEM. OpenSSL by itself takes a truncated or empty list of authorities in silence.
import { createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import { readFile, stat } from "node:fs/promises";
import { codeOf, messageOf, OptionError } from "../../base/errors.js";

const FILE_MAX_BYTES = 4 * 1024 * 1024;
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g;
const READ_FAILURES: Readonly<Record<string, string>> = {
  ENOENT: "there is no such file",
  EACCES: "this user may not read it",
};

export interface Pem {
  /** For messages, such as "the key file a.key". */
  readonly name: string;
  readonly text: string;
}

export async function readPem(what: string, given: string | Uint8Array): Promise<Pem> {
  if (typeof given !== "string" || /-----BEGIN|\n/.test(given)) {
    return { name: `the ${what}`, text: Buffer.from(given).toString() };
  }
  // This may be a key in base64, which no message may repeat.
  const name = /^[\w+/=]{60,}$/.test(given) ? `the ${what} file` : `the ${what} file ${given}`;
  let why = "it is not a file of at most 4 MiB";
  try {
    const status = await stat(given);
    if (status.isFile() && status.size <= FILE_MAX_BYTES)
      return { name, text: await readFile(given, "utf8") };
  } catch (error) {
    const code = codeOf(error) ?? messageOf(error);
    why = READ_FAILURES[code] ?? code;
  }
  throw new OptionError(`cannot read ${name}: ${why}`);
}

export function certificatesIn({ name, text }: Pem): [X509Certificate, ...X509Certificate[]] {
  const blocks = text.match(CERTIFICATE) ?? [];
  const rest = text
    .replace(CERTIFICATE, "")
    .replace(/-----BEGIN ([A-Z0-9 ]+)-----[\s\S]*?-----END \1-----/g, "");
  if (/^-/m.test(rest)) throw new OptionError(`${name} is cut short`);
  const [first, ...others] = blocks.map((block) => {
    try {
      return new X509Certificate(block);
    } catch {
      throw new OptionError(`${name} holds a damaged certificate`);
    }
  });
  if (first === undefined) throw new OptionError(`${name} holds no certificate in PEM form`);
  return [first, ...others];
}

/**
 * Whether one of these CAs lacks its issuer, as an intermediate that is trusted alone does. OpenSSL must then be
 * told that a chain may end short of a root. Otherwise it is not told, as it would stop checking at the first CA.
 */
export function lacksRoot(authorities: readonly X509Certificate[]): boolean {
  const subjects = new Set(authorities.map(({ subject }) => subject));
  return authorities.some(({ issuer }) => !subjects.has(issuer));
}

export function keyIn({ name, text }: Pem): KeyObject {
  // OpenSSL would ask for the passphrase at the terminal.
  if (/^(-----BEGIN |Proc-Type: 4,)ENCRYPTED/m.test(text)) {
    throw new OptionError(`${name} is encrypted. Decrypt it with \`openssl pkey\``);
  }
  try {
    return createPrivateKey(text);
  } catch {
    throw new OptionError(`${name} holds no whole private key in PEM form`);
  }
}

/** Why a certificate cannot be used now, as the rest of a sentence about it. */
export function lapseOf({ validFrom, validTo }: X509Certificate): string | undefined {
  const [from, to, now] = [new Date(validFrom), new Date(validTo), new Date()];
  if (now > to) return `expired at ${to.toISOString()}`;
  if (now < from) return `is not valid until ${from.toISOString()}; check the clocks`;
  return undefined;
}

/** A subject or issuer on one line. Node gives none for one that is empty. */
export function nameIn(distinguishedName: string | undefined): string {
  return JSON.stringify((distinguishedName ?? "").replaceAll("\n", ", ").slice(0, 200));
}
