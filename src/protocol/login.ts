/**
 * The metadata in which a login shows the client's previous token. Tenure counts such a client's failed
 * logins apart from strangers'. It is not `token`, because etcd refuses a login that carries a stale one there.
 */
export const LAST_TOKEN = "tenure-last-token";
