import { randomBytes, type X509Certificate } from "node:crypto";
import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { codeOf, OptionError } from "../../base/errors.js";
import { certificatesIn, keyIn, lapseOf, readPem } from "../../net/tls/pem.js";
import { certify, certifyAuthority, newKey, type Pair } from "./authority.js";

const DAY_MS = 24 * 3_600_000;
const AUTHORITY_DAYS = 3650;
/** Another machine's clock may be behind. */
const BACKDATE_MS = 3_600_000;
const LOOPBACK = ["localhost", "127.0.0.1", "::1"];

export interface Subject {
  readonly name: string;
  /** Undefined for a client. */
  readonly hosts: readonly string[] | undefined;
}

export interface IssueOptions {
  readonly dir: string;
  readonly subjects: readonly Subject[];
  readonly days: number;
  readonly renew: boolean;
}

export interface Issued {
  readonly cert: string;
  readonly key: string;
  readonly expires: string;
  readonly hosts: readonly string[];
}

interface Found {
  readonly key: string | undefined;
  readonly certificate: X509Certificate | undefined;
}

/** Checks the whole order before it writes anything. A key that is there is used, and never replaced. */
export async function makeCertificates({ dir, subjects, days, renew }: IssueOptions): Promise<Issued[]> {
  const ca = await find(dir, "ca");
  const lapse = ca.certificate && lapseOf(ca.certificate);
  if (lapse) throw new OptionError(`${join(dir, "ca.crt")} ${lapse}. Make a new CA in another --dir`);
  if (ca.key && keyIn({ name: "ca.key", text: ca.key }).asymmetricKeyDetails?.namedCurve !== "prime256v1") {
    throw new OptionError(
      `${join(dir, "ca.key")} is not a P-256 key. Use the tool that made it, or another --dir`,
    );
  }
  const plans = [];
  for (const subject of subjects) {
    const found = await find(dir, subject.name);
    if (found.certificate && !renew) {
      throw new OptionError(
        `${join(dir, subject.name)}.crt exists. To replace it and keep its key, add --renew`,
      );
    }
    if (found.certificate && !ca.certificate) throw new OptionError(`there is no CA in ${dir} to renew with`);
    plans.push({ name: subject.name, key: found.key, hosts: hostsFor(subject, found.certificate) });
  }

  const made: Issued[] = [];
  const notBefore = new Date(Date.now() - BACKDATE_MS);
  let endMs = ca.certificate ? Date.parse(ca.certificate.validTo) : Date.now() + AUTHORITY_DAYS * DAY_MS;
  const store = (name: string, { cert, key }: Pair, hosts: readonly string[]): void => {
    made.push({ ...write(dir, name, cert, key), expires: new Date(endMs).toISOString().slice(0, 10), hosts });
  };
  const key = ca.key ?? newKey();
  // A name of its own shows in an error which CA signed a certificate.
  const name = `Tenure CA ${randomBytes(4).toString("hex")}`;
  const cert =
    ca.certificate?.toString() ??
    (await certifyAuthority({ name, key, notBefore, notAfter: new Date(endMs) }));
  if (!ca.certificate) store("ca", { cert, key }, []);
  endMs = Math.min(endMs, Date.now() + days * DAY_MS);
  for (const plan of plans) {
    const request = { name: plan.name, key: plan.key ?? newKey(), notBefore, notAfter: new Date(endMs) };
    store(
      plan.name,
      { cert: await certify({ cert, key }, request, plan.hosts), key: request.key },
      plan.hosts,
    );
  }
  return made;
}

async function find(dir: string, name: string): Promise<Found> {
  const read = (what: string, path: string) => (existsSync(path) ? readPem(what, path) : undefined);
  const cert = await read("certificate", join(dir, `${name}.crt`));
  const key = await read("key", join(dir, `${name}.key`));
  const certificate = cert && certificatesIn(cert)[0];
  const secret = key && keyIn(key);
  if (certificate && !(secret && certificate.checkPrivateKey(secret))) {
    throw new OptionError(`the key of ${cert.name} is not in ${join(dir, `${name}.key`)}`);
  }
  return { key: key?.text, certificate };
}

/** A renewal that names no hosts keeps those that it had. */
function hostsFor({ name, hosts }: Subject, old: X509Certificate | undefined): string[] {
  const had = old?.subjectAltName?.match(/(?<=(?:DNS|IP Address):)[^,]+/g) ?? undefined;
  if (old && (had === undefined) !== (hosts === undefined)) {
    throw new OptionError(
      `${name} is a ${had ? "member; name it without" : "client; name it with"} --client`,
    );
  }
  if (hosts === undefined) return [];
  return hosts.length === 0 && had ? had : [...new Set([...hosts, ...LOOPBACK])];
}

function write(dir: string, name: string, cert: string, key: string): Pair {
  const paths = { cert: join(dir, `${name}.crt`), key: join(dir, `${name}.key`) };
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    if (!existsSync(paths.key)) writeFileSync(paths.key, key, { flag: "wx", mode: 0o600 });
    // A member may be reading the old one.
    writeFileSync(`${paths.cert}.new`, cert, { mode: 0o644 });
    renameSync(`${paths.cert}.new`, paths.cert);
  } catch (error) {
    throw new OptionError(`cannot write ${paths.cert} and its key: ${codeOf(error)}`);
  }
  return paths;
}
