// What the random requests are meant to reach. Agreement on a case that never came up would prove nothing.
import { ETCD_ERRORS } from "../../../src/protocol/etcd-errors.js";

const ERRORS = {
  Range: ["emptyKey", "compacted", "futureRevision"],
  Put: ["emptyKey", "keyNotFound", "valueProvided", "leaseProvided", "leaseNotFound"],
  DeleteRange: ["emptyKey"],
  Txn: [
    ...["emptyKey", "keyNotFound", "valueProvided", "leaseProvided", "leaseNotFound"],
    ...["tooManyOperations", "duplicateKey", "compacted", "futureRevision"],
  ],
  Compact: ["compacted", "futureRevision"],
  LeaseGrant: ["leaseExists", "leaseTtlTooLarge"],
  LeaseRevoke: ["leaseNotFound"],
};

const upTo = (count) => Array.from({ length: count }, (_, index) => index);
const nested = (txn) =>
  txn.responses.flatMap(({ response }) => (response.case === "responseTxn" ? [response.value] : []));
const told = (answer) => Object.values(answer.watches).flat();

/** Each goal as `[name of the step, what it is, whether this request and answer reach it]`. */
function* goals() {
  for (const [step, errors] of Object.entries(ERRORS)) {
    for (const error of errors) {
      const [status, text] = ETCD_ERRORS[error];
      yield [step, error, (_, answer) => answer.status === status && answer.text === text];
    }
  }
  for (const [step, title, test] of successes()) {
    yield [step, title, (request, { response }) => response && test(request, response)];
  }
  yield ["LeaseKeepAlive", "live and gone", (_, all) => new Set(all.map(({ TTL }) => TTL > 0n)).size === 2];
  for (const reason of ["range is empty", "duplicate watch ID"]) {
    yield ["WatchCreate", reason, (_, { cancelReason }) => cancelReason.includes(reason)];
  }
  for (const field of ["startRevision", "progressNotify", "prevKv", "watchId", "fragment"]) {
    yield ["WatchCreate", field, (request, { canceled }) => request[field] && !canceled];
  }
  for (const type of upTo(2)) {
    yield [
      "WatchCreate",
      `filter ${type}`,
      ({ filters }, { canceled }) => filters?.includes(type) && !canceled,
    ];
    for (const has of [true, false]) {
      const test = (_, answer) => told(answer).some((each) => each.type === type && "prevKv" in each === has);
      yield ["Events", `type ${type}, previous value ${has}`, test];
    }
  }
  yield ["Events", "cancelled", (_, answer) => told(answer).some((each) => each.compactRevision === 0n)];
  yield ["Events", "compacted", (_, answer) => told(answer).some((each) => each.compactRevision > 0n)];
  yield [
    "Events",
    "from history",
    ({ startRevision }, answer) => told(answer).some(({ kv }) => kv && kv.modRevision === startRevision),
  ];
}

function* successes() {
  for (const order of upTo(3)) {
    for (const target of upTo(5)) {
      const test = (asked, { kvs }) =>
        asked.sortOrder === order && asked.sortTarget === target && kvs.length > 2;
      yield ["Range", `order ${order} by ${target}`, test];
    }
  }
  for (const field of ["minModRevision", "maxModRevision", "minCreateRevision", "maxCreateRevision"]) {
    const test = (asked, { kvs, count }) =>
      asked[field] && !asked.limit && kvs.length > 0 && kvs.length < count;
    yield ["Range", field, test];
  }
  for (const field of ["revision", "serializable", "keysOnly", "countOnly"]) {
    yield ["Range", field, (asked, { count }) => asked[field] && count > 0n];
  }
  yield ["Range", "more", (_, { more }) => more];
  for (const field of ["lease", "ignoreValue", "ignoreLease"]) {
    yield ["Put", field, (asked, { prevKv }) => asked[field] && prevKv];
  }
  yield ["DeleteRange", "nothing", (_, { deleted }) => deleted === 0n];
  yield ["DeleteRange", "several, with their values", (_, { prevKvs }) => prevKvs.length > 1];
  for (const outcome of [true, false]) {
    for (const target of upTo(5)) {
      for (const result of upTo(4)) {
        const test = ({ compare = [] }, { succeeded }) =>
          compare.length === 1 &&
          compare[0].target === target &&
          compare[0].result === result &&
          succeeded === outcome;
        yield ["Txn", `compare ${result} on ${target} is ${outcome}`, test];
      }
    }
    yield [
      "Txn",
      `nested is ${outcome}`,
      (_, txn) => nested(txn).some(({ succeeded }) => succeeded === outcome),
    ];
  }
  yield ["Txn", "nested twice", (_, txn) => nested(txn).flatMap(nested).length > 0];
  yield ["Txn", "long", (_, { responses }) => responses.length > 100];
  for (const physical of [true, false])
    yield ["Compact", `physical ${physical}`, (asked) => asked.physical === physical];
  yield ["LeaseRevoke", "done", () => true];
  yield ["LeaseTimeToLive", "gone", (_, { TTL }) => TTL === -1n];
  yield ["LeaseTimeToLive", "several keys", (_, { keys }) => keys.length > 1];
  yield ["LeaseLeases", "several", (_, { leases }) => leases.length > 1];
  yield ["PassingLease", "id drawn", (_, { ID }) => ID === "drawn"];
  yield ["PassingLease", "TTL raised", (asked, { TTL }) => TTL > asked.TTL];
}

export class Reach {
  #open = [...goals()];

  observe = (name, request, answer) => {
    this.#open = this.#open.filter(([step, , reached]) => step !== name || !reached(request, answer));
  };

  get missed() {
    return this.#open.map(([step, title]) => `${step}: ${title}`);
  }
}
