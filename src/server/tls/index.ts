import { isIP } from "node:net";
import { endpointOf, isLoopback, isSecure, isWildcard } from "../../base/urls.js";
import type { Config } from "../config/config.js";
import type { ClientAcceptorOptions } from "../listeners/client-acceptor.js";
import { PeerTls } from "../peers/peer-tls.js";
import type { CertificateReloader } from "./reloader.js";

export interface MemberTls {
  readonly client: ClientAcceptorOptions["tls"];
  readonly peer: PeerTls | undefined;
}

/** Loads every certificate that a member was given. */
export async function openTls({ tls, ...config }: Config, reloader: CertificateReloader): Promise<MemberTls> {
  const certificates = await reloader.open("client", tls.client.source);
  const listening = await reloader.open("peer", tls.peer.source);
  const dialing = await reloader.open("peer-client", tls.peer.dialSource);
  const dialsPlain = config.allowInsecure || !config.listenPeerUrls.every(isSecure);
  return {
    client: certificates && { ...tls.client, certificates },
    peer:
      listening &&
      dialing &&
      new PeerTls({ ...tls.peer, listening, dialing, dialsPlain, address: addressOf(config.listenPeerUrls) }),
  };
}

function addressOf(listenUrls: readonly string[]): string | undefined {
  const [url, ...others] = listenUrls.filter((each) => !isLoopback(each));
  if (url === undefined || others.length > 0 || isWildcard(url)) return undefined;
  const { host } = endpointOf(url);
  return isIP(host) === 0 ? undefined : host;
}
