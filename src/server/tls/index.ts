import { isIP } from "node:net";
import { endpointOf, isLoopback, isSecure, isWildcard } from "../../base/urls.js";
import type { Config } from "../config/config.js";
import type { DoorOptions } from "../listeners/client-door.js";
import { PeerTls } from "../peers/peer-tls.js";
import type { CertificateKeeper } from "./keeper.js";

export interface MemberTls {
  readonly client: DoorOptions["tls"];
  readonly peer: PeerTls | undefined;
}

/** Loads every certificate that a member was given. */
export async function openTls({ tls, ...config }: Config, keeper: CertificateKeeper): Promise<MemberTls> {
  const certificates = await keeper.open("client", tls.client.source);
  const listening = await keeper.open("peer", tls.peer.source);
  const dialing = await keeper.open("peer-client", tls.peer.dialSource);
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
