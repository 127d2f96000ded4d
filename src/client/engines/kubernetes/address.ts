// What users write: the endpoint, and the names of elections.
import { OptionError } from "../../../base/errors.js";

const LABEL = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?";
const NAMESPACE = new RegExp(`^(?=.{1,63}$)${LABEL}$`);
const OBJECT_NAME = new RegExp(`^(?=.{1,253}$)${LABEL}(?:\\.${LABEL})*$`);

export interface Address {
  readonly namespace?: string | undefined;
  readonly kubeconfig?: string | undefined;
  readonly context?: string | undefined;
}

export function parseAddress(endpoints: readonly string[]): Address {
  const [endpoint = "", second] = new Set(endpoints);
  if (second) throw new OptionError("Kubernetes takes one endpoint, such as kubernetes://default");
  const [, namespace = "", query = ""] = /^kubernetes:\/\/([^?]*?)\/?(?:\?(.*))?$/is.exec(endpoint) ?? [];
  const settings = new Map<string, string>();
  for (const [key, value] of new URLSearchParams(query.replaceAll("+", "%2B"))) {
    if (!["kubeconfig", "context"].includes(key) || value === "" || settings.has(key)) {
      throw new OptionError(
        `kubernetes:// takes ?kubeconfig=FILE and context=NAME, each once; check ${JSON.stringify(key)}`,
      );
    }
    settings.set(key, value);
  }
  return {
    namespace: namespace === "" ? undefined : checkNamespace(namespace),
    kubeconfig: settings.get("kubeconfig"),
    context: settings.get("context"),
  };
}

export function checkNamespace(namespace: string): string {
  if (NAMESPACE.test(namespace)) return namespace;
  throw new OptionError(
    `${JSON.stringify(namespace)} is not a namespace, which has up to 63 of a-z, 0-9 and "-"; write ` +
      "kubernetes://NAMESPACE, and leave the server to the kubeconfig or the pod",
  );
}

/** Names are never rewritten: Roles, kubectl and Go programs must find the Lease under the same one. */
export function checkName(name: string): void {
  if (OBJECT_NAME.test(name)) return;
  const near = (name.toLowerCase().match(/[a-z0-9]+/g) ?? []).join("-");
  throw new OptionError(
    `${JSON.stringify(name.slice(0, 300))} cannot name a Kubernetes Lease: use up to 253 of a-z, 0-9, "-" ` +
      `and ".", with a letter or digit at each end and beside each dot, such as "${OBJECT_NAME.test(near) ? near : "my-job"}"`,
  );
}
