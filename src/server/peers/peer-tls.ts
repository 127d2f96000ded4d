import type { Socket } from "node:net";
import { isLoopback, isSecure } from "../../base/urls.js";
import type { Certificates } from "../../net/tls/certificates.js";
import { openSocket } from "../../net/tls/dial.js";
import { dialFault } from "../../net/tls/faults.js";
import type { FoldedLog } from "../logging/folded-log.js";
import { TlsAcceptor } from "../tls/acceptor.js";
import type { TlsConfig } from "../tls/config.js";
import { notAllowed, notAPeer } from "../tls/identity.js";

/** Sent in place of frames, none of which begins with a letter. */
const REFUSAL = "Tenure refuses: ";
const REFUSAL_MAX_BYTES = 1024;
const LINGER_MS = 1000;

export interface PeerTlsOptions extends Omit<TlsConfig["peer"], "source" | "dialSource"> {
  readonly listening: Certificates;
  readonly dialing: Certificates;
  /** The one IP address that it listens on. It dials from there too, as peers look for that in its certificate. */
  readonly address: string | undefined;
  /** Whether to send in the clear beyond loopback, to a member whose URL asks for that. */
  readonly dialsPlain: boolean;
}

/** Both ends of TLS between members. */
export class PeerTls {
  constructor(private readonly options: PeerTlsOptions) {}

  acceptor(log: FoldedLog, admit: (socket: Socket) => void): TlsAcceptor {
    const { options } = this;
    return new TlsAcceptor({
      certificates: options.listening,
      log,
      examine: (certificate, from) =>
        notAllowed(certificate, options.allowed) ?? notAPeer(certificate, from, options),
      admit,
      refuse(socket, why) {
        const deadline = setTimeout(() => socket.destroy(), LINGER_MS);
        socket.once("close", () => clearTimeout(deadline));
        socket.resume().end(`${REFUSAL}${why}\n`);
      },
    });
  }

  /** Why this member will not dial a URL. */
  objection(url: string): string | undefined {
    if (isSecure(url) || isLoopback(url) || this.options.dialsPlain) return undefined;
    return "its URL is not https://, and this member sends nothing in the clear without --allow-insecure";
  }

  dial(url: string): Socket {
    const { dialing, allowed, address } = this.options;
    return openSocket(url, dialing, {
      from: address,
      examine: (certificate) => notAllowed(certificate, allowed),
    });
  }

  faultOf(error: unknown): string | undefined {
    return dialFault(error, this.options.dialing.current.own);
  }
}

/** The reason, if these bytes are a peer's refusal of this connection. */
export function refusalIn(bytes: Buffer): string | undefined {
  const text = bytes.toString("utf8", 0, REFUSAL_MAX_BYTES);
  return text.startsWith(REFUSAL)
    ? `it refused this member: ${text.slice(REFUSAL.length).trim()}`
    : undefined;
}
