import { type Clock, sleep } from "../../base/clock.js";
import { OptionError } from "../../base/errors.js";
import { isSecure } from "../../base/urls.js";
import { Certificates } from "../../net/tls/certificates.js";
import type { CopyOptions } from "../api.js";
import type { Log } from "../log.js";
import { A_PEM, checkShape } from "../options.js";

const RELOAD_PERIOD_MS = 1000;

export async function openCertificates(
  listen: string,
  tls: CopyOptions["tls"] = {},
): Promise<Certificates | undefined> {
  checkShape("tls", tls, { cert: A_PEM, key: A_PEM, ca: A_PEM });
  if (!isSecure(listen) && (tls.cert || tls.key)) {
    throw new OptionError(`${listen} would not use the certificate: listen on https://`);
  }
  if (isSecure(listen) && !(tls.cert && tls.key)) {
    throw new OptionError(`listening on ${listen} needs a certificate and its key`);
  }
  return tls.cert || tls.ca !== undefined ? Certificates.open(tls) : undefined;
}

/** Takes up files that are replaced, until the signal aborts. */
export async function keepFresh(
  certificates: Certificates,
  { clock, log, signal }: { clock: Clock; log: Log; signal: AbortSignal },
  onReload: () => void,
): Promise<void> {
  const listener = {
    reloaded() {
      onReload();
      log.info({ validTo: certificates.current.own?.validTo }, "reloaded certificates");
    },
    kept: (why: string) => log.warn("certificates", `keeps its old certificates: ${why}`),
  };
  while (!signal.aborted) {
    await certificates.refresh(listener);
    await sleep(clock, RELOAD_PERIOD_MS, signal).catch(() => {});
  }
}
