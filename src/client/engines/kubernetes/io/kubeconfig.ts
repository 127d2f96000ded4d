// What one context of a kubeconfig means. The other contexts may hold anything.
import { OptionError } from "../../../../base/errors.js";
import { UnsupportedError } from "../../../errors.js";
import type { Kind, Kubeconfig } from "./kubeconfig-files.js";
import type { Plugin, Profile } from "./profile.js";
import { Section } from "./section.js";

const withData = (key: string): string[] => [key, `${key}-data`];
const KEYS = {
  context: ["cluster", "user", "namespace", "extensions"],
  cluster: [
    ...["server", ...withData("certificate-authority"), "tls-server-name", "insecure-skip-tls-verify"],
    ...["disable-compression", "extensions"],
  ],
  user: [
    "token",
    "tokenFile",
    ...withData("client-certificate"),
    ...withData("client-key"),
    "exec",
    "extensions",
  ],
  exec: ["apiVersion", "command", "args", "env", "installHint", "provideClusterInfo", "interactiveMode"],
};
const EXEC_GROUP = "client.authentication.k8s.io";

export function profileIn(config: Kubeconfig, contextName: string | undefined, env: Plugin["env"]): Profile {
  const pick = (kind: Kind, name: string, remedy = ""): Section => {
    const section = config[kind].get(name);
    if (!section) {
      const missing = name === "" ? `no ${kind} is chosen` : `there is no ${kind} ${JSON.stringify(name)}`;
      const known = [...config[kind].keys()].slice(0, 20).join(", ") || "none";
      throw new OptionError(`${missing} in ${config.files} (it has: ${known})${remedy}`);
    }
    section.allowOnly(KEYS[kind]);
    return section;
  };
  const context = pick(
    "context",
    contextName ?? config.currentContext,
    "; set current-context, or ?context=",
  );
  const cluster = pick("cluster", context.text("cluster"));
  const server = serverOf(cluster.text("server"), `server of ${cluster.place}`);
  const namespace = context.text("namespace") || "default";
  // As with kubectl, credentials never travel in the clear.
  if (server.startsWith("http:")) return { server, namespace };

  const ca = cluster.pem("certificate-authority");
  const insecure = cluster.flag("insecure-skip-tls-verify");
  if (ca && insecure) cluster.refuse("insecure-skip-tls-verify", "contradicts its certificate-authority");
  const reach = { server, namespace, ca, insecure, serverName: cluster.text("tls-server-name") || undefined };
  if (!context.has("user")) return reach;

  const user = pick("user", context.text("user"));
  const [cert, key] = [user.pem("client-certificate"), user.pem("client-key")];
  if (!cert !== !key) user.refuse(cert ? "client-key" : "client-certificate", "is missing");
  const inline = user.has("token") ? { text: user.text("token") } : undefined;
  const token = user.has("tokenFile") ? { path: user.path("tokenFile") } : inline;
  const plugin = user.has("exec") && !token && !cert ? pluginOf(user, cluster, env) : undefined;
  return { ...reach, cert, key, token, plugin };
}

export function serverOf(text: string, place: string): string {
  const full = text.includes("://") ? text : `https://${text}`;
  const url = URL.canParse(full) ? new URL(full) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.href !== url.origin + url.pathname) {
    throw new OptionError(`${place} must be a URL such as https://10.0.0.1:6443, with no user or query`);
  }
  return url.href.replace(/\/+$/, "");
}

function pluginOf(user: Section, cluster: Section, env: Plugin["env"]): Plugin {
  const exec = new Section(user.fields.exec, `exec of ${user.place}`, user.file);
  exec.allowOnly(KEYS.exec);
  const [apiVersion, command] = [exec.text("apiVersion"), exec.text("command")];
  if (apiVersion !== `${EXEC_GROUP}/v1` && apiVersion !== `${EXEC_GROUP}/v1beta1`) {
    throw new UnsupportedError(
      `the apiVersion ${JSON.stringify(apiVersion)} of ${exec.place} is not supported; use ${EXEC_GROUP}/v1 or v1beta1`,
    );
  }
  if (exec.text("interactiveMode") === "Always") {
    throw new UnsupportedError(
      `interactiveMode: Always of ${exec.place} is not supported: it gets no terminal`,
    );
  }
  if (command === "") exec.refuse("command", "is missing");
  const added = exec.sections("env").map((each) => [each.text("name"), each.text("value")]);
  const extension = cluster.sections("extensions").find((each) => each.text("name") === `${EXEC_GROUP}/exec`);
  return {
    apiVersion,
    command: /[\\/]/.test(command) ? exec.path("command") : command,
    args: exec
      .list("args")
      .map((each) => (typeof each === "string" ? each : exec.refuse("args", "must be text"))),
    env: { ...env, ...Object.fromEntries(added) },
    installHint: exec.text("installHint"),
    cluster: exec.flag("provideClusterInfo") ? { config: extension?.fields.extension } : undefined,
  };
}
