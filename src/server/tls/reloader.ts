import type { X509Certificate } from "node:crypto";
import type { CertificateLife } from "../../api/admin/metrics.js";
import type { Logger } from "../../base/logger.js";
import { type CertificateSource, Certificates } from "../../net/tls/certificates.js";
import { lapseOf, nameIn } from "../../net/tls/pem.js";

const RELOAD_PERIOD_MS = 1000;
/** Of a certificate's life. Tools that renew by themselves do so earlier. */
const LAST_SHARE = 0.1;

/** Loads a member's certificates, takes up replacements, and warns of those that run out. */
export class CertificateReloader {
  readonly #opened = new Map<CertificateSource, Certificates>();
  readonly #byUse = new Map<string, Certificates>();
  readonly #timers: NodeJS.Timeout[] = [];

  constructor(private readonly logger: Logger) {}

  /** Resolves to nothing if the source has no certificate. */
  async open(use: string, source: CertificateSource): Promise<Certificates | undefined> {
    if (source.cert === undefined || this.#opened.has(source)) return this.#opened.get(source);
    const certificates = await Certificates.open(source);
    this.#opened.set(source, certificates);
    this.#byUse.set(use, certificates);
    const { logger } = this;
    const listener = {
      reloaded: () =>
        logger.info({ use, validTo: certificates.current.own?.validTo }, "reloaded certificates"),
      kept: (cause: string) =>
        logger.warn({ use, cause }, "cannot reload certificates, and keeps the old ones"),
    };
    let told: string | undefined;
    const check = (): void => {
      const warning = warningOf(certificates.current.own);
      if (warning && warning !== told) logger.warn({ use }, warning);
      told = warning;
    };
    check();
    this.#timers.push(setInterval(() => void certificates.refresh(listener).then(check), RELOAD_PERIOD_MS));
    return certificates;
  }

  /** About certificates that are not valid, or soon will not be. */
  get warnings(): string[] {
    const all = [...this.#opened.values()].flatMap(({ current }) => warningOf(current.own) ?? []);
    return [...new Set(all)];
  }

  get lives(): CertificateLife[] {
    return [...this.#byUse].flatMap(([use, { current }]) =>
      current.own ? { use, ...lifeOf(current.own) } : [],
    );
  }

  close(): void {
    for (const timer of this.#timers) clearInterval(timer);
  }
}

function warningOf(certificate: X509Certificate | undefined): string | undefined {
  const trouble = certificate && troubleOf(certificate);
  return trouble && `the certificate ${nameIn(certificate.subject)} ${trouble}`;
}

function lifeOf({ validFrom, validTo }: X509Certificate): Omit<CertificateLife, "use"> {
  return { fromMs: Date.parse(validFrom), toMs: Date.parse(validTo) };
}

function troubleOf(certificate: X509Certificate): string | undefined {
  const { fromMs, toMs } = lifeOf(certificate);
  const soon = toMs - Date.now() < (toMs - fromMs) * LAST_SHARE;
  return lapseOf(certificate) ?? (soon ? `expires at ${new Date(toMs).toISOString()}; renew it` : undefined);
}
