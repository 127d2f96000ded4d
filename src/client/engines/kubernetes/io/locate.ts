// Finds the cluster: by the endpoint's kubeconfig, KUBECONFIG, the pod, or ~/.kube/config, in that order.
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { OptionError } from "../../../../base/errors.js";
import type { Address } from "../address.js";
import { profileIn, serverOf } from "./kubeconfig.js";
import { readKubeconfigs } from "./kubeconfig-files.js";
import type { Profile } from "./profile.js";

export interface Host {
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly home: string;
  /** Where a pod has its service account. */
  readonly accountDirectory: string;
}

export function thisHost(): Host {
  return {
    env: process.env,
    // A container's user often has no home, and asking for it then throws.
    get home() {
      return homedir();
    },
    accountDirectory: "/var/run/secrets/kubernetes.io/serviceaccount",
  };
}

export async function locate({ kubeconfig, context }: Address, host: Host): Promise<Profile> {
  const { KUBECONFIG = "", KUBERNETES_SERVICE_HOST } = host.env;
  const listed = kubeconfig ? [kubeconfig] : KUBECONFIG.split(delimiter).filter((path) => path !== "");
  if (listed.length === 0 && KUBERNETES_SERVICE_HOST && !context) return inCluster(host);
  const paths = (listed.length > 0 ? listed : ["~/.kube/config"]).map((path) =>
    path.startsWith("~/") ? join(host.home, path.slice(2)) : resolve(path),
  );
  // kubectl too passes over the files of a list that do not exist.
  const found = paths.filter((path) => existsSync(path));
  if (found.length === 0) {
    throw new OptionError(`there is no kubeconfig at ${paths.join(" or ")}; set KUBECONFIG, or run in a pod`);
  }
  return profileIn(await readKubeconfigs(found), context, host.env);
}

async function inCluster({ env, accountDirectory }: Host): Promise<Profile> {
  const { KUBERNETES_SERVICE_HOST: name = "", KUBERNETES_SERVICE_PORT: port } = env;
  const token = join(accountDirectory, "token");
  if (!existsSync(token)) {
    throw new OptionError(`this pod has no ${token}; set automountServiceAccountToken: true, or KUBECONFIG`);
  }
  const namespace = await readFile(join(accountDirectory, "namespace"), "utf8").catch(() => "");
  return {
    server: serverOf(`${name.includes(":") ? `[${name}]` : name}:${port || 443}`, "KUBERNETES_SERVICE_HOST"),
    namespace: namespace.trim(),
    ca: { path: join(accountDirectory, "ca.crt") },
    token: { path: token },
  };
}
