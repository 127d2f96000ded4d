import { GrpcError, Status } from "../../net/grpc.js";
import type { KeyView } from "../../state/keyspace.js";
import type { Steps } from "../../state/steps.js";
import type { ApiMember } from "../member.js";
import { joined } from "../pieces.js";
import type { LongReply, Recode } from "../service.js";
import { Slicer } from "../slicer.js";
import { toGrpcError } from "./errors.js";

/**
 * Checks the caller's permissions, and returns the steps that make the response's pieces. It may be called twice.
 * The steps must read nothing that changes, other than `keys`.
 */
export type Read = (keys: KeyView) => Steps<Uint8Array[]>;

/** Answers a read at once if one slice is enough, and otherwise with a `LongReply`. */
export class SlicedReads {
  readonly #slicer: Slicer;

  constructor(private readonly member: ApiMember) {
    this.#slicer = new Slicer(member);
  }

  answer(read: Read): Uint8Array | LongReply {
    const atOnce = this.#slicer.slice(responseOf(read(this.member.state.keys)));
    // No other read gets this far in doubt.
    const inspects = this.member.inDoubt;
    return atOnce ?? ((wanted, recode) => this.#later(read, inspects, wanted, recode));
  }

  async #later(read: Read, inspects: boolean, wanted: () => boolean, recode?: Recode): Promise<Uint8Array> {
    const response = await this.#slicer
      .run(() => responseOf(read(this.member.state.keys.clone()), recode), wanted, inspects)
      .catch((error) => Promise.reject(toGrpcError(error)));
    if (response === undefined) throw new GrpcError(Status.CANCELLED, "context canceled");
    return response;
  }
}

function* responseOf(steps: Steps<Uint8Array[]>, recode?: Recode): Steps<Uint8Array> {
  const pieces = yield* steps;
  const whole = (pieces.length === 1 && pieces[0]) || (yield* joined(pieces));
  return recode ? yield* recode(whole) : whole;
}
