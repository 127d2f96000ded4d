import { present } from "../../../base/assert.js";
import { mark } from "../../../base/coverage.js";
import { messageOf } from "../../../base/errors.js";
import type { RangeResponse } from "../../../protocol/generated/etcd_pb.js";
import { contenderKey, encodeContenderValue } from "../../../protocol/lock-keys.js";
import type { AcquireOptions, Claim, ClaimRequest, Grant, GrantRequest, HeldClaim } from "../../engine.js";
import { AuthError } from "../../errors.js";
import { Lease, Stopwatch } from "../../lease.js";
import { onAbort, type Signal } from "../../signals.js";
import { describeKeys } from "./key-range.js";
import { GRANT, RANGE, REVOKE, type RequestOf, revisionOf, TXN } from "./methods.js";
import { findAhead, findOldest, holderOf, queueRange, type ReadPage } from "./queue.js";
import { refusedWith } from "./requests.js";
import { nextChange, type Services, type Since } from "./services.js";
import { compareOf, EtcdStore, type Fence, fenceHolds } from "./store.js";

export async function grant(services: Services, { ttlMs, signal }: GrantRequest): Promise<Grant> {
  const { clock, requests, renewals } = services;
  let sent = new Stopwatch(clock);
  const beforeSend = (): void => {
    sent = new Stopwatch(clock);
  };
  // A repeated grant leaves only an empty lease behind, which blocks nobody.
  const TTL = BigInt(Math.ceil(ttlMs / 1000));
  const granted = await requests.send(GRANT, { TTL }, { repeatable: true, signal, beforeSend });
  const grantedMs = Math.min(ttlMs, Number(granted.TTL) * 1000);
  const lease = new Lease(clock, {
    ttlMs: grantedMs,
    sent,
    revision: revisionOf(granted),
    renew: (renewing) => renewals.renew(granted.ID, grantedMs, renewing),
  });
  const { sameStore } = services.continuity;
  const replaced = (): void => lease.end({ kind: "revoked", detail: String(sameStore.reason) });
  onAbort(lease.signal, onAbort(sameStore, replaced));
  return {
    lease,
    claim: (request) => new EtcdClaim(services, request, granted.ID, lease),
    revoke: () => revoke(services, granted.ID),
  };
}

/** Keeps trying until the signal aborts or the client closes. */
async function revoke({ requests }: Services, ID: bigint, signal?: Signal): Promise<void> {
  await requests.sendUntilAnswered(REVOKE, { ID }, signal).catch((error) => {
    if (!refusedWith(error, "leaseNotFound")) throw error;
  });
}

/** One key on a lease, from joining its name's queue until the lease ends. */
class EtcdClaim implements Claim {
  readonly key: string;
  #joined: Fence | undefined;
  #won = false;

  constructor(
    private readonly services: Services,
    private readonly request: ClaimRequest,
    private readonly leaseId: bigint,
    private readonly lease: Lease,
  ) {
    this.key = contenderKey(request.name, leaseId);
  }

  async join(signal: Signal): Promise<void> {
    const { sameProcess } = this.services.continuity;
    const fence = await this.#join(signal).catch((error) => this.#rethrow(error));
    this.#joined = fence;
    void this.#watchOwnKey(fence, { revision: fence.token, sameProcess });
  }

  evictStale(signal: Signal): Promise<void> {
    return this.#evictStale(signal).catch((error) => this.#rethrow(error));
  }

  acquire(options: AcquireOptions): Promise<HeldClaim | undefined> {
    return this.#acquire(options).catch((error) => this.#rethrow(error));
  }

  get #fence(): Fence {
    return present(this.#joined, "a claim joins its queue first");
  }

  #rethrow(error: unknown): never {
    if (!(error instanceof AuthError && error.kind === "permission")) throw error;
    // The key that was refused is new with each campaign, so a permission for it would be of no use.
    const needs = `readwrite on ${describeKeys(queueRange(this.request.name))}`;
    throw this.services.requests.login.denial(needs, error.cause);
  }

  async #acquire({ wait, onWait, signal }: AcquireOptions): Promise<HeldClaim | undefined> {
    const { services, lease } = this;
    const { name } = this.request;
    const fence = this.#fence;
    const { key, token } = fence;
    const read: ReadPage = (page) => this.#readFenced(fence, page, signal);
    const first =
      wait && !onWait && (await services.awaitTurn.wait({ name: Buffer.from(name), key, token }, signal));
    while (!first) {
      const { sameProcess } = services.continuity;
      const { contender: ahead, revision } = await findAhead(name, read, token);
      if (!ahead) break;
      if (!wait) return undefined;
      const holder = onWait && (await findOldest(name, read)).contender;
      if (holder && holder.createRevision < token) onWait?.(holderOf(holder));
      onWait = undefined;
      // The one ahead may have given up rather than held, so its end proves nothing: look again.
      await nextChange(services, { key: ahead.key }, { revision, sameProcess }, { signal });
    }
    this.#won = true;
    return { token, lease, store: new EtcdStore(services.requests, services.watches, fence) };
  }

  /** Repeatable: a second copy finds the key, and one that arrives after the revoke finds no lease. */
  async #join(signal: Signal): Promise<Fence> {
    const { lease } = this;
    const key = Buffer.from(this.key);
    const put = { key, value: Buffer.from(encodeContenderValue(this.request)), lease: this.leaseId };
    const txn: RequestOf<typeof TXN> = {
      compare: [compareOf({ key, operator: "=", field: "createRevision", operand: 0n })],
      success: [{ request: { case: "requestPut", value: put } }],
      failure: [{ request: { case: "requestRange", value: { key } } }],
    };
    const response = await this.services.requests.sendUntilAnswered(TXN, txn, signal).catch((error) => {
      if (!refusedWith(error, "leaseNotFound")) throw error;
      return lease.fail({ kind: "revoked", detail: "its lease was gone before it could queue" });
    });
    const found = response.responses[0]?.response;
    const earlier = found?.case === "responseRange" ? found.value.kvs[0] : undefined;
    if (earlier) mark("client: a repeated join found its key");
    return { key, token: earlier?.createRevision ?? revisionOf(response), lease };
  }

  /** Reads in the same step as it proves that our own key stands, so a win is never assumed. */
  async #readFenced(fence: Fence, value: RequestOf<typeof RANGE>, signal: Signal): Promise<RangeResponse> {
    const response = await this.services.requests.sendUntilAnswered(
      TXN,
      { compare: [fenceHolds(fence)], success: [{ request: { case: "requestRange", value } }] },
      signal,
    );
    const page = response.responses[0]?.response;
    if (response.succeeded && page?.case === "responseRange")
      return { ...page.value, header: response.header };
    return this.#keyGone(revisionOf(response));
  }

  async #watchOwnKey(fence: Fence, joined: Since): Promise<void> {
    const { key, lease } = fence;
    const { signal } = lease;
    try {
      for (let seen = joined; ; seen = await this.#lookAgain(fence)) {
        const change = await nextChange(this.services, { key }, seen, { signal });
        if (!change) continue;
        const { type, revision } = change;
        const detail = `that key was ${type === "put" ? "overwritten" : "deleted"} at revision ${revision}`;
        lease.end({ kind: "deleted", detail, revision });
        return;
      }
    } catch (error) {
      // Unless the lease is over anyway, the server refuses the watch, and a loss would go unseen.
      lease.end({ kind: "refused", detail: `that key could not be watched: ${messageOf(error)}` });
    }
  }

  /**
   * Throws if the lease has ended, or must: a store that has gone back may have an earlier holder again.
   * It reads without transactions, which a full etcd refuses.
   */
  async #lookAgain({ key, token, lease }: Fence): Promise<Since> {
    const { continuity, requests } = this.services;
    const { sameProcess } = continuity;
    const read: ReadPage = (page) => requests.sendUntilAnswered(RANGE, page, lease.signal);
    const [own, ahead] = await Promise.all([
      read({ key }),
      this.#won ? findAhead(this.request.name, read, token) : undefined,
    ]);
    const revision = revisionOf(own);
    if (own.kvs[0]?.modRevision !== token) return this.#keyGone(revision);
    if (!ahead?.contender) return { revision, sameProcess };
    mark("client: a holder found an earlier one back");
    const detail = `the store has gone back in time, and tenure ${ahead.contender.createRevision} is ahead of it again`;
    return lease.fail({ kind: "revoked", detail, revision });
  }

  #keyGone(revision: bigint): never {
    return this.lease.fail({
      kind: "deleted",
      detail: `that key was gone at revision ${revision}`,
      revision,
    });
  }

  async #evictStale(signal: Signal): Promise<void> {
    const { name, id } = this.request;
    const { token } = this.#fence;
    const read: ReadPage = (page) => this.#readFenced(this.#fence, page, signal);
    for (;;) {
      const { contender } = await findAhead(name, read, token, (each) => holderOf(each).id === id);
      if (!contender) return;
      mark("client: a stale key was replaced");
      await revoke(this.services, contender.lease, signal);
    }
  }
}
