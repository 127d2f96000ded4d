// Turns handlers of typed messages into methods on bytes, with what every etcd call has in common.
import type { DescMessage, Message, MessageShape } from "@bufbuild/protobuf";
import { mark } from "../../base/coverage.js";
import { messageOf } from "../../base/errors.js";
import { countRefusal } from "../../base/refusals.js";
import { GrpcError, Status } from "../../net/grpc.js";
import { etcdError } from "../../protocol/etcd-errors.js";
import { type ResponseHeader, TxnRequestSchema } from "../../protocol/generated/etcd_pb.js";
import { codecOf } from "../../protocol/protobuf/codec-of.js";
import { TooManyFields } from "../../protocol/protobuf/reader.js";
import type { Caller, LongReply, Metadata, Method, Reply, StreamHandler } from "../service.js";
import { toGrpcError } from "./errors.js";
import type { EtcdMember } from "./member.js";

/** A method as the generated code describes it. */
export interface Rpc<I extends DescMessage, O extends DescMessage> {
  readonly name: string;
  readonly parent: { readonly typeName: string };
  readonly input: I;
  readonly output: O;
}

/** A method and its path. */
export type Route = readonly [string, Method];

/** A handler sets only the revision, or leaves the header out to mean the current one. */
interface Response extends Message {
  header?: ResponseHeader | undefined;
}

export interface TypedCaller<O> extends Omit<Caller, "send"> {
  send(response: O): boolean;
}

export interface TypedHandler<I> extends Omit<StreamHandler, "receive"> {
  receive(request: I): boolean;
}

/**
 * Room for the largest Txn, with every field of every operation set. A request of a million empty fields is within
 * the size limit, and would hold up heartbeats and renewals while it is decoded, before any check of who is calling.
 */
export const FIELDS_MAX = 131_072;

/** A field that this version does not know must not reach the log, where a later one would act on it. */
const DECODING = { dropUnknown: true, fieldsMax: FIELDS_MAX };

/** `handle` resolves to a function, so that a large response is built only when it can be sent. It may encode it. */
export function unary<I extends DescMessage, O extends DescMessage>(
  member: EtcdMember,
  rpc: Rpc<I, O>,
  handle: (
    request: MessageShape<I>,
    requestBytes: number,
    metadata: Metadata,
  ) => Promise<() => (MessageShape<O> & Response) | Uint8Array | LongReply>,
): Route {
  const call = async (bytes: Uint8Array, metadata: Metadata): Promise<Reply> => {
    try {
      const request = decode(rpc.input, bytes);
      checkLeader(member, metadata);
      const respond = await handle(request, bytes.length, metadata);
      return () => {
        try {
          const response = respond();
          const ready = typeof response === "function" || response instanceof Uint8Array;
          return ready ? response : encode(member, rpc.output, response);
        } catch (error) {
          throw toGrpcError(error);
        }
      };
    } catch (error) {
      throw toGrpcError(error);
    }
  };
  return [pathOf(rpc), { kind: "unary", call }];
}

export function stream<I extends DescMessage, O extends DescMessage>(
  member: EtcdMember,
  rpc: Rpc<I, O>,
  start: (
    caller: TypedCaller<MessageShape<O> & Response>,
    metadata: Metadata,
  ) => TypedHandler<MessageShape<I>>,
  toBytes = (response: MessageShape<O> & Response): Uint8Array => encode(member, rpc.output, response),
): Route {
  const open = (caller: Caller, metadata: Metadata): StreamHandler => {
    checkLeader(member, metadata);
    const handler = start(
      {
        send: (response) => caller.send(toBytes(response)),
        resume: () => caller.resume(),
        end: (error) => caller.end(error),
      },
      metadata,
    );
    const onLeaderless = (): void => {
      mark("api: ended a stream that requires a leader");
      caller.end(etcdError("noLeader"));
    };
    const stopListening = requiresLeader(metadata) ? member.onLeaderless(onLeaderless) : undefined;
    return {
      receive: (bytes) => handler.receive(decode(rpc.input, bytes)),
      requestsEnded: () => handler.requestsEnded(),
      resume: () => handler.resume(),
      close() {
        stopListening?.();
        handler.close();
      },
    };
  };
  return [pathOf(rpc), { kind: "stream", open }];
}

export function pathOf(rpc: Rpc<DescMessage, DescMessage>): string {
  return `/${rpc.parent.typeName}/${rpc.name}`;
}

function requiresLeader(metadata: Metadata): boolean {
  return metadata.hasleader === "true";
}

function checkLeader(member: EtcdMember, metadata: Metadata): void {
  if (requiresLeader(metadata) && member.leaderless) throw etcdError("noLeader");
}

export function decode<I extends DescMessage>(schema: I, bytes: Uint8Array): MessageShape<I> {
  try {
    return codecOf(schema).decode(bytes, DECODING);
  } catch (error) {
    if (!(error instanceof TooManyFields))
      throw new GrpcError(Status.INTERNAL, `grpc: error unmarshalling request: ${messageOf(error)}`);
  }
  const isTxn = schema.typeName === TxnRequestSchema.typeName;
  countRefusal(isTxn ? "txn_size" : "request_size");
  if (isTxn) throw etcdError("tooManyOperations");
  throw new GrpcError(Status.INVALID_ARGUMENT, `tenure: the request has more than ${FIELDS_MAX} fields`);
}

export function encode<O extends DescMessage>(
  member: EtcdMember,
  schema: O,
  response: MessageShape<O> & Response,
): Uint8Array {
  const header = headerOf(member, response.header?.revision ?? member.state.revision);
  return codecOf(schema).encode({ ...response, header });
}

export function headerOf(member: EtcdMember, revision: bigint): ResponseHeader {
  return {
    $typeName: "etcdserverpb.ResponseHeader",
    clusterId: member.clusterId,
    memberId: member.id,
    revision,
    raftTerm: BigInt(member.term),
  };
}
