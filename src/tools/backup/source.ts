import {
  create,
  type DescMessage,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";
import type { Clock, Timer } from "../../base/clock.js";
import { formatDuration } from "../../base/duration.js";
import { messageOf } from "../../base/errors.js";
import { type Connection, ConnectionError, type Metadata } from "../../client/engines/etcd/connection.js";
import { isDenied } from "../../client/engines/etcd/denials.js";
import { Login } from "../../client/engines/etcd/login.js";
import type { Target } from "../../client/engines/etcd/target.js";
import { abortable, type Signal } from "../../client/signals.js";
import { GrpcError, Status } from "../../net/grpc.js";
import { BackupError } from "../../protocol/backup.js";
import { ETCD_ERRORS, type EtcdErrorName } from "../../protocol/etcd-errors.js";
import { Auth } from "../../protocol/generated/auth_pb.js";
import { Maintenance } from "../../protocol/generated/etcd_pb.js";
import type { Rpc } from "../rpc.js";

const GREETING_MAX_MS = 5000;
const SILENCE_MAX_MS = 60_000;
const LOGINS_MAX = 2;

export interface SourceOptions {
  readonly target: Pick<Target, "origins" | "dial" | "auth">;
  readonly clock: Clock;
  readonly signal: Signal;
}

/** Whether the member or the way to it failed, and not this side. */
export function isRemote(error: unknown): error is Error {
  return error instanceof GrpcError || error instanceof ConnectionError;
}

export function failedWith(error: unknown, name: EtcdErrorName): boolean {
  return error instanceof GrpcError && error.message === ETCD_ERRORS[name][1];
}

/** Tries each endpoint once, in order. A backup comes whole from one member, so `use` starts afresh on each. */
export async function fromAny(options: SourceOptions, use: (source: Source) => Promise<void>): Promise<void> {
  const problems: string[] = [];
  let quorumless = false;
  for (const origin of options.target.origins) {
    const connection = options.target.dial(origin);
    try {
      const source = new Source(origin, connection, options);
      await source.greet();
      return await use(source);
    } catch (error) {
      if (!isRemote(error)) throw error;
      problems.push(`${origin}: ${error.message}`);
      quorumless ||= error instanceof GrpcError && error.status === Status.UNAVAILABLE;
    } finally {
      connection.close();
    }
  }
  const advice = quorumless
    ? "That takes a quorum. If a Tenure cluster has lost it for good, restore from a survivor's data directory"
    : "Check the endpoints and credentials";
  throw new BackupError(`no member gave a backup (${problems.join("; ")}). ${advice}`);
}

/** The member that a backup is read from. */
export class Source {
  version = "";
  readonly #login: Login;

  constructor(
    readonly origin: string,
    private readonly connection: Connection,
    private readonly options: SourceOptions,
  ) {
    this.#login = new Login(options.clock, options.target.auth, (request, metadata) =>
      only((receive) => this.#attempt(Auth.method.authenticate, request, receive, SILENCE_MAX_MS, metadata)),
    );
  }

  async greet(): Promise<void> {
    this.version = (await this.call(Maintenance.method.status, {}, GREETING_MAX_MS)).version;
  }

  call<In extends DescMessage, Out extends DescMessage>(
    rpc: Rpc<In, Out>,
    request: MessageInitShape<In>,
    limitMs = SILENCE_MAX_MS,
  ): Promise<MessageShape<Out>> {
    return only((receive) => this.stream(rpc, request, receive, limitMs));
  }

  /** Logs in when it is asked to. Fails if `receive` throws, or if the member is silent for the limit. */
  async stream<In extends DescMessage, Out extends DescMessage>(
    rpc: Rpc<In, Out>,
    request: MessageInitShape<In>,
    receive: (response: MessageShape<Out>) => void,
    limitMs = SILENCE_MAX_MS,
  ): Promise<void> {
    for (let logins = 0; ; logins++) {
      const { pass } = this.#login;
      try {
        return await this.#attempt(rpc, request, receive, limitMs, pass);
      } catch (error) {
        if (logins === LOGINS_MAX || !this.#login.needsRenewal(error, pass))
          throw isDenied(error) ? this.#login.denial("the root role", error) : error;
        await this.#login.renew(pass, this.options.signal);
      }
    }
  }

  #attempt<In extends DescMessage, Out extends DescMessage>(
    { parent, name, input, output }: Rpc<In, Out>,
    request: MessageInitShape<In>,
    receive: (response: MessageShape<Out>) => void,
    limitMs: number,
    metadata: Metadata,
  ): Promise<void> {
    let timer: Timer | undefined;
    return abortable<void>(this.options.signal, (resolve, reject) => {
      const fail = (error: unknown): void => {
        call.cancel();
        reject(error);
      };
      const wait = (): void => {
        timer?.cancel();
        timer = this.options.clock.after(limitMs, () =>
          fail(new ConnectionError(`no answer within ${formatDuration(limitMs)}`, false)),
        );
      };
      const call = this.connection.call(
        `/${parent.typeName}/${name}`,
        toBinary(input, create(input, request)),
        {
          message(bytes) {
            try {
              receive(decode(output, bytes));
              wait();
            } catch (error) {
              fail(error);
            }
          },
          end: (error) => (error ? reject(error) : resolve()),
        },
        metadata,
      );
      wait();
      return () => call.cancel();
    }).finally(() => timer?.cancel());
  }
}

async function only<Response>(
  ask: (receive: (response: Response) => void) => Promise<void>,
): Promise<Response> {
  const responses: Response[] = [];
  await ask((response) => responses.push(response));
  if (responses[0] === undefined) throw new ConnectionError("its answer was empty", false);
  return responses[0];
}

function decode<Out extends DescMessage>(schema: Out, bytes: Uint8Array): MessageShape<Out> {
  try {
    return fromBinary(schema, bytes);
  } catch (error) {
    throw new ConnectionError(`its answer is malformed: ${messageOf(error)}`, false);
  }
}
