// The first look at all endpoints, which must be of one store.
import { OptionError } from "../../../base/errors.js";
import { hex } from "../../../base/hex.js";
import { areCopies, type Identity } from "./identity.js";
import type { Link } from "./link.js";

export interface Answer {
  readonly link: Link;
  readonly identity: Identity;
}

/** `askAgain` resolves to `undefined` if there is no answer. */
export async function checkOneStore(
  answers: readonly Answer[],
  askAgain: (link: Link) => Promise<Identity | undefined>,
): Promise<void> {
  const named = answers.filter(({ identity }) => identity.cluster !== 0n);
  if (new Set(named.map(({ identity }) => identity.cluster)).size > 1) {
    const list = named.map(({ link, identity }) => `${link.endpoint} to ${hex(identity.cluster)}`);
    throw new OptionError(
      `the endpoints belong to different clusters (${list.join(", ")}); list members of one only`,
    );
  }
  for (const one of named) {
    const other = named.find(({ identity }) => contradicts(identity, one.identity));
    if (!other) continue;
    // A member with two addresses may have been written to, or restarted, between its two answers.
    const [first, second] = [await askAgain(other.link), await askAgain(one.link)];
    if (!first || !second || !contradicts(first, second)) continue;
    throw new OptionError(
      `${one.link.endpoint} and ${other.link.endpoint} run two copies of the data directory of member ` +
        `${hex(second.member)}, and so are different stores; stop the copy, and take it out of the endpoints`,
    );
  }
}

/** Whether two answers name one member, though one process cannot have given them in this order. */
function contradicts(earlier: Identity, later: Identity): boolean {
  if (earlier.member !== later.member) return false;
  return areCopies(earlier, later) || earlier.revision > later.revision || earlier.term > later.term;
}
