import type { X509Certificate } from "node:crypto";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { createSecureContext, type SecureContext, type SecureContextOptions, type TLSSocket } from "node:tls";
import { messageOf, OptionError } from "../../base/errors.js";
import { isDistrusted, type Trust, trustOf } from "./distrust.js";
import type { TlsOptions } from "./options.js";
import { certificatesIn, keyIn, lacksRoot, lapseOf, type Pem, readPem } from "./pem.js";

/** A certificate and its key are two files, and are not replaced at one instant. */
const SETTLE_MS = 100;

export interface CertificateSource extends TlsOptions {
  readonly crl?: string | undefined;
  readonly protocol?: Pick<SecureContextOptions, "minVersion" | "maxVersion" | "ciphers">;
}

export interface ReloadListener {
  reloaded?(): void;
  /** Called once for each fault, however long it lasts. */
  kept(why: string): void;
}

type Pems = Readonly<Record<"ca" | "cert" | "key" | "crl", Pem | undefined>>;

interface Loaded {
  readonly pems: Pems;
  readonly options: SecureContextOptions;
  readonly context: SecureContext;
  readonly trust: Trust;
  /** The certificate that this side shows. */
  readonly own: X509Certificate | undefined;
}

/** One side's certificate, key and authorities: always the last set that was whole and usable. */
export class Certificates {
  #current: Loaded;
  /** Each with the trust that it was last judged by. */
  readonly #connections = new Map<TLSSocket, Trust>();
  #refreshing = false;
  #fault: string | undefined;

  /** Rejects with an `OptionError` that names the file at fault. */
  static async open(source: CertificateSource): Promise<Certificates> {
    return new Certificates(source, load(await readAll(source), source));
  }

  private constructor(
    private readonly source: CertificateSource,
    loaded: Loaded,
  ) {
    this.#current = loaded;
  }

  get current(): Omit<Loaded, "pems"> {
    return this.#current;
  }

  /** Has a connection, which was verified by this trust, closed once the files no longer trust its other side. */
  track(socket: TLSSocket, trust: Trust): void {
    if (socket.destroyed) return;
    socket.once("close", () => this.#connections.delete(socket));
    this.#judge(socket, trust);
  }

  /** Reads the files again. Comparing contents is right however they were replaced, as a watch or a date is not. */
  async refresh(listener: ReloadListener): Promise<void> {
    if (this.#refreshing) return;
    this.#refreshing = true;
    try {
      const first = await readAll(this.source);
      if (!same(first, this.#current.pems)) {
        await sleep(SETTLE_MS, undefined, { ref: false });
        if (!same(first, await readAll(this.source))) return;
        this.#replace(load(first, this.source));
        listener.reloaded?.();
        for (const [socket, trust] of this.#connections) {
          this.#judge(socket, trust);
          await nextTurn();
        }
      }
      this.#fault = undefined;
    } catch (error) {
      if (!(error instanceof OptionError)) throw error;
      if (error.message !== this.#fault) listener.kept(error.message);
      this.#fault = error.message;
    } finally {
      this.#refreshing = false;
    }
  }

  #judge(socket: TLSSocket, then: Trust): void {
    const { trust } = this.#current;
    if (then !== trust && isDistrusted(socket, then, trust)) socket.destroy();
    else this.#connections.set(socket, trust);
  }

  #replace(next: Loaded): void {
    const lapse = next.own && lapseOf(next.own);
    const { own } = this.#current;
    if (lapse && own && !lapseOf(own)) throw new OptionError(`${next.pems.cert?.name} ${lapse}`);
    this.#current = next;
  }
}

async function readAll({ ca, cert, key, crl }: CertificateSource): Promise<Pems> {
  const read = (what: string, given: TlsOptions["ca"]) =>
    given === undefined ? undefined : readPem(what, given);
  return {
    ca: await read("CA", ca),
    cert: await read("certificate", cert),
    key: await read("key", key),
    crl: await read("revocation list", crl),
  };
}

function same(a: Pems, b: Pems): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}

function load(pems: Pems, { protocol }: CertificateSource): Loaded {
  const { ca, cert, key, crl } = pems;
  if (cert && !key) throw new OptionError(`${cert.name} was given without its key`);
  if (key && !cert) throw new OptionError(`${key.name} was given without its certificate`);
  const own = cert && certificatesIn(cert)[0];
  if (own && key && !own.checkPrivateKey(keyIn(key))) {
    throw new OptionError(`${key.name} does not match ${cert.name}`);
  }
  const authorities = ca && certificatesIn(ca);
  // OpenSSL wants a list for every link of a chain, and cannot check one without its issuer.
  if (crl && authorities?.every(({ subject, issuer }) => subject !== issuer)) {
    throw new OptionError(
      `${crl.name} cannot be used, as ${ca?.name} holds no root CA. Add the root, and the root's revocation list`,
    );
  }
  const options: SecureContextOptions = {
    minVersion: "TLSv1.2",
    ...protocol,
    ...(authorities && {
      ca: authorities.map(String),
      allowPartialTrustChain: !crl && lacksRoot(authorities),
    }),
    ...(cert && key && { cert: cert.text, key: key.text }),
    // Node reads only the first list in a text.
    ...(crl && { crl: crl.text.split(/(?<=-----END X509 CRL-----)\s*(?=-)/) }),
  };
  try {
    return {
      pems,
      options,
      own,
      trust: trustOf(authorities, crl?.text),
      context: createSecureContext(options),
    };
  } catch (error) {
    const names = Object.values(pems).flatMap((pem) => pem?.name ?? []);
    throw new OptionError(`TLS cannot use ${names.join(", ")}: ${messageOf(error)}`);
  }
}
