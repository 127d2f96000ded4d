// Consul's rules as plainly as they can be put, with no index and a copy for each transaction.
export class Model {
  index = 1;
  pairs = new Map();
  sessions = new Map();
  /** From a key to the session whose lock delay it is in. */
  delays = new Map();

  /** Returns the places of the steps that failed, or else what the steps show. */
  transact(steps) {
    const delayed = [...steps.keys()].filter(
      (at) => steps[at].verb === "LOCK" && this.delays.has(steps[at].key),
    );
    if (delayed.length > 0) return { failed: delayed };
    const draft = { pairs: new Map(this.pairs), changed: false };
    const shown = steps.map((step) => this.#step(draft, step));
    const failed = [...shown.keys()].filter((at) => !shown[at]);
    if (failed.length > 0) return { failed };
    this.pairs = draft.pairs;
    if (draft.changed) this.index++;
    return { shown };
  }

  create(session) {
    this.sessions.set(session.id, session);
    this.index++;
  }

  end(ids) {
    const ended = ids.flatMap((id) => this.sessions.get(id) ?? []);
    if (ended.length > 0) this.index++;
    for (const { id, deletesKeys, lockDelayNs } of ended) {
      this.sessions.delete(id);
      for (const pair of [...this.pairs.values()].filter(({ session }) => session === id)) {
        if (deletesKeys) this.pairs.delete(pair.key);
        else this.pairs.set(pair.key, { ...pair, session: "", modifyIndex: this.index });
        if (lockDelayNs > 0n) this.delays.set(pair.key, id);
      }
    }
  }

  runOut(timer) {
    for (const [key, id] of this.delays) if (id === timer) this.delays.delete(key);
    this.end([...this.sessions.values()].filter((each) => timerOf(each) === timer).map(({ id }) => id));
  }

  get timers() {
    return [...new Set([...[...this.sessions.values()].map(timerOf), ...this.delays.values()])].sort();
  }

  #step(draft, { verb, key, value, flags, index, session }) {
    const found = draft.pairs.get(key);
    const tree = inOrder(draft.pairs).filter((pair) => pair.key.startsWith(key));
    const put = (holder, lockIndex) => {
      const next = this.index + 1;
      const pair = { createIndex: next, ...found, key, value, flags, session: holder, lockIndex };
      if (Object.keys(pair).every((field) => pair[field] === found?.[field])) return [found];
      draft.changed = true;
      return [draft.pairs.set(key, { ...pair, modifyIndex: next }).get(key)];
    };
    const remove = (keys) => {
      for (const each of keys) if (draft.pairs.delete(each)) draft.changed = true;
      return [];
    };
    const { session: holder = "", lockIndex = 0, modifyIndex = 0 } = found ?? {};
    const current = Number(index) === modifyIndex;
    return {
      SET: () => put(holder, 0),
      CAS: () => current && put(holder, 0),
      LOCK: () =>
        this.sessions.has(session) &&
        (holder === session ? put(session, lockIndex) : !holder && put(session, lockIndex + 1)),
      UNLOCK: () => holder === session && put("", lockIndex),
      DELETE: () => remove([key]),
      DELETE_CAS: () => (!found || current) && remove([key]),
      DELETE_TREE: () => remove(tree.map((pair) => pair.key)),
      GET: () => found && [found],
      GET_TREE: () => tree,
      CHECK_INDEX: () => found && current && [found],
      CHECK_SESSION: () => holder === session && [found],
      CHECK_NOT_EXISTS: () => !found && [],
    }[verb]();
  }
}

export const inOrder = (pairs) => [...pairs.keys()].sort().map((key) => pairs.get(key));

const timerOf = ({ id, member }) => (member ? String(member).padStart(16, "0") : id);
