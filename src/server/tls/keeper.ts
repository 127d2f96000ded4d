import type { X509Certificate } from "node:crypto";
import type { Logger } from "../../base/logger.js";
import { type CertificateSource, Certificates } from "../../wire/tls/certificates.js";
import { lapseOf, nameIn } from "../../wire/tls/pem.js";

const RELOAD_PERIOD_MS = 1000;
/** Of a certificate's life. Tools that renew by themselves do so earlier. */
const LAST_SHARE = 0.1;

/** Loads a member's certificates, takes up replacements, and warns of those that run out. */
export class CertificateKeeper {
  readonly #opened = new Map<CertificateSource, Certificates>();
  readonly #timers: NodeJS.Timeout[] = [];

  constructor(private readonly logger: Logger) {}

  /** Resolves to nothing if the source has no certificate. */
  async open(use: string, source: CertificateSource): Promise<Certificates | undefined> {
    if (source.cert === undefined || this.#opened.has(source)) return this.#opened.get(source);
    const certificates = await Certificates.open(source);
    this.#opened.set(source, certificates);
    const { logger } = this;
    const listener = {
      reloaded: () =>
        logger.info({ use, validTo: certificates.current.own?.validTo }, "reloaded certificates"),
      kept: (cause: string) =>
        logger.warn({ use, cause }, "cannot reload certificates, and keeps the old ones"),
    };
    let told: string | undefined;
    const check = (): void => {
      const { own } = certificates.current;
      const trouble = own && troubleOf(own);
      if (trouble && trouble !== told)
        logger.warn({ use }, `the certificate ${nameIn(own.subject)} ${trouble}`);
      told = trouble;
    };
    check();
    this.#timers.push(setInterval(() => void certificates.refresh(listener).then(check), RELOAD_PERIOD_MS));
    return certificates;
  }

  close(): void {
    for (const timer of this.#timers) clearInterval(timer);
  }
}

function troubleOf(certificate: X509Certificate): string | undefined {
  const [fromMs, toMs] = [Date.parse(certificate.validFrom), Date.parse(certificate.validTo)];
  const soon = toMs - Date.now() < (toMs - fromMs) * LAST_SHARE;
  return lapseOf(certificate) ?? (soon ? `expires at ${new Date(toMs).toISOString()}; renew it` : undefined);
}
