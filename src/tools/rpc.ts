import type { DescMessage } from "@bufbuild/protobuf";

/** A method as the generated code describes it. */
export interface Rpc<I extends DescMessage, O extends DescMessage> {
  readonly name: string;
  readonly parent: { readonly typeName: string };
  readonly input: I;
  readonly output: O;
}
