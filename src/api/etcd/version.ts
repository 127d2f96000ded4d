/**
 * The etcd release whose behaviour clients may count on. They act on it: from this one on, Kubernetes
 * relies on answers to progress requests.
 */
export const ETCD_VERSION = "3.5.13";
