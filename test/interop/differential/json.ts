// Sends the same JSON to both gateways. Answers are compared as JSON, so their spelling is too.
import { openJson } from "../../support/gateway.js";

/** These differ from one server to another, so only their type is kept. */
const OWN = ["cluster_id", "member_id", "raft_term", "token"];

function comparable(value, own) {
  if (Array.isArray(value)) return value.map((each) => comparable(each, own));
  if (typeof value !== "object") return value;
  const fields = Object.entries(value).map(([name, field]) => [
    name,
    own.includes(name) ? typeof field : comparable(field, own),
  ]);
  const result = Object.fromEntries(fields);
  // See `Side.call`.
  result.keys?.sort();
  result.leases?.sort((a, b) => (a.ID < b.ID ? -1 : 1));
  if (result.grantedTTL) result.TTL = typeof result.TTL;
  return result;
}

export class JsonComparison {
  /** The routes that have been compared. */
  visited = new Set();
  /** What each server last answered, as it came. */
  last = [];
  /** For each server, the headers of every call. */
  headers = [{}, {}];

  constructor(comparison) {
    this.comparison = comparison;
  }

  /**
   * Resolves to `{ status, type, body }`. `body` may be a function of the server's index. `own` names more
   * fields that must differ, and `pick` chooses the part of the answer to compare.
   */
  post(path, body = {}, { own = [], pick = (answer) => answer } = {}) {
    this.visited.add(path);
    return this.comparison.both(path, typeof body === "function" ? {} : body, async (side, index) => {
      const call = openJson(side, path, typeof body === "function" ? body(index) : body, this.headers[index]);
      const { statusCode: status, headers } = await call.response;
      this.last[index] = await call.next().finally(call.close);
      const answer = comparable(pick(this.last[index]), [...OWN, ...own]);
      const isEtcd = index === 1;
      // Debian builds 3.5 with a later gateway library than etcd's own releases have, which leaves this out.
      if (isEtcd && this.comparison.isCurrent && answer.message) answer.error = answer.message;
      // A failed precondition was 412 until 3.5.
      return { status: isEtcd && status === 412 ? 400 : status, type: headers["content-type"], body: answer };
    });
  }

  /** Opens a stream on both. Each `next()` compares one line, which is undefined at the end. */
  open(path, body) {
    this.visited.add(path);
    const calls = this.comparison.sides.map((side, index) => openJson(side, path, body, this.headers[index]));
    const line = async (_side, index) => comparable(await calls[index].next(), OWN);
    return { next: () => this.comparison.both(path, body, line) };
  }
}
