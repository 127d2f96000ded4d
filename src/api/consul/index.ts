import type { Random } from "../../base/random.js";
import type { Settings } from "../../member/settings.js";
import { Unavailable } from "../../member/unavailable.js";
import { Refusal } from "../../state/refusal.js";
import type { Authenticator } from "../auth/authenticator.js";
import { ANY_USER, ROOT_ONLY } from "../auth/authorized-call.js";
import { LEVELS } from "../auth/permissions.js";
import { AGENT_ROUTES } from "./agent.js";
import { type Call, type ConsulRequest, decodePercents, parseQuery, type Route } from "./call.js";
import { Identities } from "./identity.js";
import { kvRoute } from "./kv.js";
import type { ConsulMember } from "./member.js";
import { operatorRoutes } from "./operator.js";
import { Queries } from "./queries.js";
import { failureReply, type Reply, text, withHeaders } from "./reply.js";
import { checkRequestScope } from "./scope.js";
import { sessionRoutes } from "./session.js";
import { TXN_ROUTE } from "./txn.js";
import { redirection, unserved } from "./unserved.js";

/** Consul's HTTP API on one member, with no transport. A member has at most one. */
export class ConsulApi {
  readonly routes: readonly Route[];
  readonly #identities: Identities;
  readonly #queries: Queries;

  constructor(
    private readonly member: ConsulMember,
    private readonly authenticator: Authenticator,
    { settings, random }: { readonly settings: Settings; readonly random: Random },
  ) {
    this.#identities = new Identities(member, authenticator);
    this.#queries = new Queries(member, random);
    this.routes = [
      kvRoute(this.#queries),
      TXN_ROUTE,
      ...sessionRoutes(this.#queries),
      ...AGENT_ROUTES,
      ...operatorRoutes(settings),
      ["/v1/acl/login", { POST: (call) => this.#identities.logIn(call) }],
    ];
  }

  /** How many blocking queries wait. */
  get waiting(): number {
    return this.#queries.waiters.count;
  }

  /** Every expected failure is a reply. */
  answer(request: ConsulRequest): Promise<Reply> {
    return this.#route(request).catch(failureReply);
  }

  /** Fails the blocking queries, and any that come. */
  stop(): void {
    this.#queries.waiters.stop();
  }

  async #route(request: ConsulRequest): Promise<Reply> {
    const { method, url, metadata } = request;
    const at = url.indexOf("?");
    const [path, search] = at < 0 ? [url, ""] : [url.slice(0, at), url.slice(at + 1)];
    const moved = redirection(path, search);
    if (moved) return moved;
    const [base, handlers] =
      this.routes.find(([each]) => (each.endsWith("/") ? path.startsWith(each) : path === each)) ?? [];
    if (base === undefined || handlers === undefined) return unserved(path);
    const handler = Object.hasOwn(handlers, method) ? handlers[method] : undefined;
    if (handler === undefined) {
      const reply = method === "OPTIONS" ? text(200, "") : text(405, `method ${method} not allowed`);
      return withHeaders(reply, { Allow: ["OPTIONS", ...Object.keys(handlers)].join() });
    }

    // Also on the routes that show no keys: a load balancer asks those, and who may is part of the state.
    if (this.member.withdrawn) throw new Unavailable("withdrawn");
    const query = parseQuery(search);
    checkRequestScope(query, metadata);
    const level = LEVELS.get(base);
    const authorized =
      level === "anyone"
        ? this.authenticator.authenticate({})
        : await this.#identities.authenticate(metadata, query);
    const rest = decodePercents(path.slice(base.length));
    const call: Call = { member: this.member, request, rest, query, pretty: query.has("pretty"), authorized };
    if (level === "user") await admitUser(call);
    else if (level === "root-now") await this.member.confirmRead().then(() => authorized.check(ROOT_ONLY));
    else if (level !== "anyone" && level !== "by-request") throw new Refusal("permission-denied");
    return handler(call);
  }
}

/** With no quorum, an operator is better served by what this member knows than by "try later". */
async function admitUser({ member, authorized }: Call): Promise<void> {
  await authorized.catchUpFor(ANY_USER)?.catch((error) => {
    if (!(error instanceof Unavailable) || member.authUnknown) throw error;
  });
  authorized.check(ANY_USER);
}
