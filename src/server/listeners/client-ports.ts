import type { Metrics } from "../../api/admin/metrics.js";
import { adminRoutes } from "../../api/admin/routes.js";
import { Authenticator } from "../../api/auth/authenticator.js";
import { ConsulApi } from "../../api/consul/index.js";
import { etcdService, withLibraryMethods } from "../../api/etcd/index.js";
import { meteredConsul } from "../../api/traffic/consul.js";
import { meteredService } from "../../api/traffic/etcd.js";
import { dashboardRoutes } from "../../api/ui/routes.js";
import type { Logger } from "../../base/logger.js";
import { systemRandom } from "../../base/random.js";
import { isSecure, withPort } from "../../base/urls.js";
import type { Member } from "../../member/member.js";
import type { Config } from "../config/config.js";
import { BcryptHasher } from "./bcrypt-hasher.js";
import type { ClientAcceptorOptions } from "./client-acceptor.js";
import { type ClientListener, type ClientListenerOptions, listenForClients } from "./client-listener.js";
import { ConsulPort } from "./consul-port.js";
import { dashboardFile } from "./dashboard-files.js";
import { Gateway } from "./gateway.js";
import { httpHandler } from "./http.js";
import { listenOn, probe } from "./listen.js";
import type { ProbePorts } from "./probe-ports.js";

const CLIENT_FLAG = "--listen-client-urls";

/** A member's ports for clients. */
export class ClientPorts {
  readonly #listeners: ClientListener[] = [];
  #gateway: Gateway | undefined;
  #consul: ConsulPort | undefined;

  constructor(
    private readonly config: Config,
    private readonly logger: Logger,
    private readonly probes: ProbePorts,
  ) {}

  async probe(): Promise<void> {
    for (const url of this.config.listenClientUrls) await listenOn(CLIENT_FLAG, url, probe);
  }

  /** Resolves to the client URLs, with the ports that they got. */
  async open(
    member: Member,
    metrics: Metrics,
    tls: ClientAcceptorOptions["tls"],
    warnings: () => string[],
  ): Promise<string[]> {
    const { config, logger } = this;
    const { hosts, limits } = config;
    const { tokenTtlMs, bcryptCost } = config.auth;
    const hasher = new BcryptHasher(bcryptCost);
    const authenticator = new Authenticator(member, {
      clock: member.clock,
      random: systemRandom,
      hasher,
      logger,
      tokenTtlMs,
    });
    const etcd = etcdService(member, authenticator, config.requestLimits);
    // Added anew, so that the calls in a batch are counted, and not the batch.
    const service = withLibraryMethods(meteredService(etcd, metrics.traffic, "grpc", member.clock));
    this.#gateway = new Gateway(
      meteredService(etcd, metrics.traffic, "gateway", member.clock),
      logger,
      limits,
    );
    const consul = new ConsulApi(member, authenticator, { settings: config.settings, random: systemRandom });
    this.#consul = new ConsulPort(meteredConsul(consul, metrics.traffic, member.clock), logger, limits);
    const sources = { file: dashboardFile, requests: () => metrics.requests(), transportWarnings: warnings };
    const routes = new Map([
      ...adminRoutes(member, metrics, authenticator, warnings),
      ...dashboardRoutes(member, authenticator, sources),
    ]);
    const http = httpHandler(routes, this.#gateway, this.#consul);
    const listen = async (
      flag: string,
      url: string,
      own: Partial<ClientListenerOptions>,
    ): Promise<string> => {
      const options = { service, http, logger, hosts, limits, tls: isSecure(url) ? tls : undefined, ...own };
      const listener = await listenOn(flag, url, (at) => listenForClients({ ...at, ...options }));
      this.#listeners.push(listener);
      return withPort(url, listener.port);
    };

    // TLS alone says who the server is, but not who the client is.
    const unconditional = config.allowInsecure || config.tls.client.source.ca !== undefined;
    const servesOthers = unconditional ? undefined : () => member.state.auth.enabled;
    const boundUrls: string[] = [];
    for (const url of config.listenClientUrls)
      boundUrls.push(await listen(CLIENT_FLAG, url, { servesOthers, http }));
    this.probes.serve(http);
    return boundUrls;
  }

  async close(): Promise<void> {
    const closing = this.#listeners.map((listener) => listener.close());
    // Only now: Node's close drops a connection whose response has ended, even if that is not sent yet.
    this.#gateway?.stop();
    this.#consul?.stop();
    await Promise.all(closing);
  }
}
