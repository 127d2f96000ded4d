/**
 * With this header, a serializable Range is answered even from a state that is in doubt. `tenure doctor` sends
 * it, to list the keys that differ. The caller needs the same permissions as ever, and etcd ignores it.
 */
export const INSPECT_HEADER = "tenure-inspect";

/** How the problem begins that a member in doubt reports in its status. */
export const IN_DOUBT = "serves no client";
