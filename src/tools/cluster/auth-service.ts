import type { DescMessage, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import { type EtcdSettings, openRequests } from "../../client/engines/etcd/engine.js";
import { method } from "../../client/engines/etcd/methods.js";
import { codecOf } from "../../protocol/protobuf/codec-of.js";

/** Calls a method of etcd's Auth service, as the generated code describes it. */
export type CallAuth = <I extends DescMessage, O extends DescMessage>(
  rpc: { readonly name: string; readonly input: I; readonly output: O },
  request: MessageInitShape<I>,
) => Promise<MessageShape<O>>;

const READS = /(Get|List|Status)$/;

/** Connects and logs in for the length of `use`. */
export async function withAuthService<T>(
  settings: EtcdSettings,
  use: (call: CallAuth) => Promise<T>,
): Promise<T> {
  const { failover, requests } = await openRequests(settings);
  try {
    return await use(({ name, input, output }, request) =>
      requests.send(
        method({ path: `/etcdserverpb.Auth/${name}`, input: codecOf(input), output: codecOf(output) }),
        request,
        { repeatable: READS.test(name) },
      ),
    );
  } finally {
    failover.close();
  }
}
