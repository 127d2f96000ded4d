// A token says who logged in, at which auth revision and when. It is signed with a key of its user's that is
// replicated, so any member can check it, none stores it, and a new password makes it worthless.
import { createHmac, timingSafeEqual } from "node:crypto";
import { create } from "@bufbuild/protobuf";
import { type Actor, ActorSchema } from "../../protocol/generated/users_pb.js";
import type { ApiMember } from "../member.js";

/** Tokens whose signature need not be checked again. Only a login can add one. */
const REMEMBERED_MAX = 10_000;
const LOGIN_BYTES = 6;
const FORM = /^(([\w-]{1,400})\.([1-9]\d{0,18})\.(\d{1,15}))\.([\w-]{43})$/;

export interface Token {
  readonly actor: Actor;
  /** The same, with a number that tells this login from the user's others. */
  readonly numbered: Actor;
  readonly issuedMs: number;
  /** False if it is forged or void, or else so new that this member does not have its key yet. */
  readonly signed: boolean;
}

export class Tokens {
  readonly #member: ApiMember;
  readonly #purpose: string;
  readonly #remembered = new Map<string, Token>();

  /** The purpose is signed too, so a token for one is worthless for another. */
  constructor(member: ApiMember, purpose: "" | "view " = "") {
    this.#member = member;
    this.#purpose = purpose;
  }

  issue({ user, loginRevision }: Actor, key: Uint8Array, wallMs: number): string {
    const issuedMs = Math.max(0, Math.floor(wallMs));
    const claims = `${Buffer.from(user).toString("base64url")}.${loginRevision}.${issuedMs}`;
    return `${claims}.${this.#sign(claims, key)}`;
  }

  /** Undefined unless it has the form of one. Whether its login still counts is for `Auth.accessOf` to say. */
  read(text: string): Token | undefined {
    const remembered = this.#remembered.get(text);
    if (remembered) return remembered;
    const [, claims, name = "", revision = "", issued = "", signature = ""] = FORM.exec(text) ?? [];
    if (claims === undefined) return undefined;
    const user = Buffer.from(name, "base64url").toString();
    const key = this.#member.state.auth.user(user)?.password?.tokenKey;
    // The work is done for an unknown user too, so that its time tells nothing.
    const expected = this.#sign(claims, key ?? Uint8Array.of(0));
    const signed = timingSafeEqual(Buffer.from(expected), Buffer.from(signature)) && key !== undefined;
    const actor = create(ActorSchema, { user, loginRevision: BigInt(revision) });
    const login = BigInt(Buffer.from(signature, "base64url").readUIntBE(0, LOGIN_BYTES) || 1);
    const token = { actor, numbered: { ...actor, login }, issuedMs: Number(issued), signed };
    if (signed) this.#remember(text, token);
    return token;
  }

  #remember(text: string, token: Token): void {
    if (this.#remembered.size >= REMEMBERED_MAX) this.#remembered.clear();
    this.#remembered.set(text, token);
  }

  /** A cluster restored from a backup has the keys but another id, and counts its revisions anew. */
  #sign(claims: string, key: Uint8Array): string {
    return createHmac("sha256", key)
      .update(`${this.#purpose}${this.#member.clusterId}.${claims}`)
      .digest("base64url");
  }
}
