/**
 * The etcd release whose behaviour clients may count on. They act on it: Kubernetes relies on answers to progress
 * requests from 3.5.13 on, and kubeadm 1.34 refuses anything before 3.5.24. This one is the first in which Status
 * needs a user, but not root.
 */
export const ETCD_VERSION = "3.5.32";
