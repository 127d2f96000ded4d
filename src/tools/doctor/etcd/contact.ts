// What gathering needs of the world. `session.ts` is the real one.
import type { DescMessage, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import type { StatusReport } from "../../../protocol/admin.js";

export const ANSWER_MAX_MS = 5000;
/** For a hash or a page of keys. */
export const WORK_MAX_MS = 60_000;

/** The examination's own time is up, which says nothing of the member. */
export class OutOfTime extends Error {}

/** A method as the generated code describes it. */
export interface Rpc<I extends DescMessage, O extends DescMessage> {
  readonly name: string;
  readonly parent: { readonly typeName: string };
  readonly input: I;
  readonly output: O;
}

/** One member. A call never fails over to another. */
export interface Contact {
  readonly endpoint: string;
  call<I extends DescMessage, O extends DescMessage>(
    rpc: Rpc<I, O>,
    request: MessageInitShape<I>,
    limitMs?: number,
  ): Promise<MessageShape<O>>;
  tenureStatus(): Promise<StatusReport>;
  metrics(): Promise<string>;
}

export interface Session {
  open(endpoint: string): Contact;
  /** One for each address of those origins whose names have several. */
  openAddresses(origins: readonly string[]): Promise<Contact[]>;
  nowMs(): number;
  pause(delayMs: number): Promise<void>;
}
