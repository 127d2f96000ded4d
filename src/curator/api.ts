// The public face of `tenure/curator`. Every duration is in milliseconds.
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import type { Logger } from "../base/logger.js";
import type { CandidateOptions, Tenure } from "../client/index.js";

/** PEM text, or the path of a file of it, which may be replaced. */
export type Pem = string | Uint8Array;

/** What one copy of a service is called, and where it listens. */
export interface CopyOptions extends Omit<CandidateOptions, "value"> {
  /** Such as `http://127.0.0.1:8080`. Port 0 takes a free one. */
  readonly listen: string;
  /** Where the other copies reach this very one. Default: `listen`, with the host's name for a wildcard. */
  readonly advertise?: string | undefined;
  /** This copy's certificate and key, and the authority that the other copies are checked against. */
  readonly tls?:
    | {
        readonly cert?: Pem | undefined;
        readonly key?: Pem | undefined;
        readonly ca?: Pem | undefined;
      }
    | undefined;
  /** Such as pino's. Default: warnings and errors become process warnings. */
  readonly logger?: Logger | undefined;
}

/** Serves one HTTP request on the leader, as for `http.createServer`. */
export type RequestHandler = (request: IncomingMessage, response: ServerResponse) => unknown;
/** Takes over a connection on the leader, as for Node's `upgrade` event. */
export type UpgradeHandler = (request: IncomingMessage, socket: Duplex, head: Buffer) => unknown;

/** One copy of an HTTP service whose requests are all served by the elected copy. */
export interface ServiceOptions extends CopyOptions {
  /** The election's name. */
  readonly name: string;
  /** Makes the handler of one tenure. Throwing resigns that tenure. */
  readonly handler: (tenure: Tenure) => RequestHandler | Promise<RequestHandler>;
  /** The same for upgrades, such as WebSocket's. Without it, they are served as plain requests. */
  readonly upgrade?: ((tenure: Tenure) => UpgradeHandler | Promise<UpgradeHandler>) | undefined;
}

/** One copy of the curator, which keeps the registry of nodes. */
export interface CuratorOptions extends CopyOptions {
  /** The election's name, and the registry's. Default: `curator`. */
  readonly name?: string | undefined;
  /** Operators must present this. Default: none is asked for. */
  readonly operatorToken?: string | undefined;
  /** A new node must present this. Default: none is asked for. */
  readonly joinToken?: string | undefined;
  /** Approves each node as it registers. */
  readonly autoApprove?: boolean | undefined;
  /** Serves beyond loopback without TLS or without the tokens. */
  readonly allowInsecure?: boolean | undefined;
}

/** The copy that leads. */
export interface Leader {
  readonly id: string;
  /** The URL that it advertises. */
  readonly address: string;
  readonly token: bigint;
}

/** One running copy. */
export interface Service extends AsyncDisposable {
  readonly id: string;
  /** The URL that it advertises. */
  readonly address: string;
  /** Who leads, as far as this copy knows. */
  readonly leader: Leader | undefined;
  /** Resigns, and closes the port. Closing the client does the same. */
  close(): Promise<void>;
}

/** Where a node stands in its life, from registering to being retired. */
export type NodeState = "NEW" | "STANDBY" | "UP" | "DECOMMISSIONED";

/** One node, and where its curator is. */
export interface AgentOptions {
  readonly name: string;
  /** Where the node's key pair is kept. It is made at the first start. */
  readonly dataDir: string;
  /** The copies of the curator, as an array or a string with commas. */
  readonly curator: string | readonly string[];
  /** Reported in the node's status. Default: empty. */
  readonly address?: string | undefined;
  /** Reported in the node's status. Default: Tenure's version. */
  readonly version?: string | undefined;
  /** For a curator that asks new nodes for one. */
  readonly joinToken?: string | undefined;
  /** The authority that the curator is checked against. Default: Node's own list. */
  readonly tls?: { readonly ca?: Pem | undefined } | undefined;
  /** Called once the node is approved. The agent commits when it resolves, and tries again if it throws. */
  readonly prepare?: ((signal: AbortSignal) => unknown) | undefined;
  /** Such as pino's. Default: warnings and errors become process warnings. */
  readonly logger?: Logger | undefined;
}
