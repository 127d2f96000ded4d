// What gathering needs of the world. `session.ts` is the real one.

import type { DescMessage, MessageInitShape, MessageShape } from "@bufbuild/protobuf";
import type { StatusReport } from "../../../protocol/admin.js";
import type { Rpc } from "../../rpc.js";

export const ANSWER_MAX_MS = 5000;
/** For a hash or a page of keys. */
export const WORK_MAX_MS = 60_000;

/** The examination's own time is up, which says nothing of the member. */
export class OutOfTime extends Error {}

/** One member. A call never fails over to another. */
export interface MemberClient {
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
  open(endpoint: string): MemberClient;
  /** One for each address of those origins whose names have several. */
  openAddresses(origins: readonly string[]): Promise<MemberClient[]>;
  nowMs(): number;
  pause(delayMs: number): Promise<void>;
}
