import { create } from "@bufbuild/protobuf";
import { mark } from "../../base/coverage.js";
import { GrpcError } from "../../net/grpc.js";
import {
  type LeaseKeepAliveRequest,
  type LeaseKeepAliveResponse,
  LeaseKeepAliveResponseSchema,
} from "../../protocol/generated/etcd_pb.js";
import { RENEWAL_DENIED, requireRenewal } from "../../state/auth/needs.js";
import { Refusal } from "../../state/refusal.js";
import type { AuthorizedCall, Need } from "../auth/authorized-call.js";
import { toGrpcError } from "./errors.js";
import type { EtcdMember } from "./member.js";
import type { TypedCaller, TypedHandler } from "./method.js";

/** Renewals that one stream may have unanswered. Past it, the stream is not read. */
export const RENEWALS_MAX = 1024;

interface Renewal {
  readonly lease: bigint;
  outcome?: number | GrpcError;
}

/** One keep-alive stream. Its renewals run together, to share log entries, and are answered in order. */
export class KeepAlive implements TypedHandler<LeaseKeepAliveRequest> {
  readonly #renewals: Renewal[] = [];
  #room = true;
  #paused = false;
  #requestsEnded = false;
  #over = false;

  constructor(
    private readonly member: EtcdMember,
    private readonly authorized: AuthorizedCall,
    private readonly caller: TypedCaller<LeaseKeepAliveResponse>,
  ) {}

  receive({ ID }: LeaseKeepAliveRequest): boolean {
    const renewal: Renewal = { lease: ID };
    this.#renewals.push(renewal);
    void this.#renew(ID)
      .catch(toGrpcError)
      .then((outcome) => {
        renewal.outcome = outcome;
        this.#answer();
      });
    this.#paused = this.#renewals.length >= RENEWALS_MAX || this.member.renewalsCrowded;
    if (this.#paused) mark("api: a keep-alive stream had its fill of renewals");
    return !this.#paused;
  }

  requestsEnded(): void {
    this.#requestsEnded = true;
    this.#answer();
  }

  resume(): void {
    this.#room = true;
    this.#answer();
  }

  close(): void {
    this.#over = true;
  }

  async #renew(lease: bigint): Promise<number> {
    const need: Need = (access, state) => requireRenewal(state, access, this.authorized.actor, lease);
    const catchingUp = this.authorized.catchUpFor(need);
    const actor = catchingUp
      ? await catchingUp.then(() => this.authorized.check(need))
      : this.authorized.actor;
    const ttlSeconds = await this.member.renew(lease, actor);
    if (ttlSeconds === RENEWAL_DENIED)
      throw this.authorized.refusal(need) ?? new Refusal("permission-denied");
    return ttlSeconds;
  }

  #answer(): void {
    while (this.#room && !this.#over) {
      const next = this.#renewals[0];
      if (!next && this.#requestsEnded) this.#end();
      if (next?.outcome === undefined) return;
      if (next.outcome instanceof GrpcError) {
        this.#end(next.outcome);
        return;
      }
      this.#renewals.shift();
      this.#room = this.caller.send(
        create(LeaseKeepAliveResponseSchema, { ID: next.lease, TTL: BigInt(next.outcome) }),
      );
      if (this.#paused) this.caller.resume();
      this.#paused = false;
    }
  }

  #end(error?: GrpcError): void {
    this.#over = true;
    this.caller.end(error);
  }
}
