// All that a member shows of a fixture's data, asked over its public routes.
export const ROOT = { name: "root", password: "root's password" };
export const APP = { name: "app", password: "app's password" };

export const base64 = (text) => Buffer.from(text, "latin1").toString("base64");
const ALL = { key: base64("\0"), range_end: base64("\0") };

/** A function that makes one HTTP request, as this user if there is one. */
export async function askerAt(url, user) {
  const headers = {};
  const ask = async (path, body, method = body === undefined ? "GET" : "POST") => {
    const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${text}`);
    return JSON.parse(text);
  };
  if (user) {
    const { token } = await ask("/v3/auth/authenticate", user);
    Object.assign(headers, { authorization: token, "x-consul-token": token });
  }
  return ask;
}

/** What a restore keeps. */
export async function presentAt(url) {
  const [root, app] = [await askerAt(url, ROOT), await askerAt(url, APP)];
  const leases = [];
  for (const { ID } of (await root("/v3/lease/leases", {})).leases) {
    const { grantedTTL, keys } = await root("/v3/lease/timetolive", { ID, keys: true });
    leases.push({ ID, grantedTTL, keys });
  }
  const { entries } = await root("/tenure/v1/history", { only: "tenure" });
  return {
    keys: (await root("/v3/kv/range", ALL)).kvs,
    leases,
    roles: (await root("/v3/auth/user/get", { name: APP.name })).roles,
    permissions: (await root("/v3/auth/role/get", { role: "reader" })).perm,
    readByApp: (await app("/v3/kv/range", { key: base64("snapshot/text") })).kvs,
    pairs: await root("/v1/kv/?recurse"),
    sessions: (await root("/v1/session/list")).map(({ ID, Name, TTL, LockDelay }) => ({
      ID,
      Name,
      TTL,
      LockDelay,
    })),
    tenures: entries,
  };
}

/** What only the data directory keeps: who the member is, and the keys at each revision since the compaction. */
export async function pastAt(url, firstRevision, lastRevision = undefined) {
  const root = await askerAt(url, ROOT);
  const { cluster_id, member_id, revision } = (await root("/v3/kv/range", ALL)).header;
  const revisions = [];
  for (let at = firstRevision; at <= (lastRevision ?? Number(revision)); at++) {
    const { kvs } = await root("/v3/kv/range", { ...ALL, revision: at });
    revisions.push(kvs.map(({ key, value, version }) => `${key} ${version} ${value ?? ""}`).join());
  }
  return { cluster: cluster_id, member: member_id, firstRevision, revisions };
}
