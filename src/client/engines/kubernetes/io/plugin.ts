// Runs a kubeconfig's credential plugin, such as `aws eks get-token`.
import { execFile } from "node:child_process";
import { AuthError } from "../../../errors.js";
import { fieldsOf, parseJson, textIn } from "../transport.js";
import type { Plugin, Profile } from "./profile.js";

const RUN_MAX_MS = 60_000;
const OUTPUT_MAX_BYTES = 1024 * 1024;

export interface Issued {
  readonly token: string | undefined;
  readonly cert: string | undefined;
  readonly key: string | undefined;
  /** By the wall clock. NaN if the plugin does not say. */
  readonly expiresAtMs: number;
}

export async function runPlugin(
  plugin: Plugin,
  { server, serverName, insecure }: Profile,
  ca: string | undefined,
  signal: AbortSignal,
): Promise<Issued> {
  const cluster = plugin.cluster && {
    server,
    "tls-server-name": serverName,
    "insecure-skip-tls-verify": insecure,
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    config: plugin.cluster.config,
  };
  const { apiVersion } = plugin;
  const info = { apiVersion, kind: "ExecCredential", spec: { interactive: false, cluster } };
  const output = fieldsOf(parseJson((await outputOf(plugin, JSON.stringify(info), signal)).trim()));
  if (output.kind !== "ExecCredential" || output.apiVersion !== apiVersion) {
    throw failure(plugin, `did not print an ExecCredential of ${apiVersion} in JSON`);
  }
  const status = fieldsOf(output.status);
  const [token, cert, key] = [status.token, status.clientCertificateData, status.clientKeyData].map(
    (each) => textIn(each) || undefined,
  );
  if (!cert !== !key || !(token || cert))
    throw failure(plugin, "gave no token, and no certificate with its key");
  return { token, cert, key, expiresAtMs: Date.parse(textIn(status.expirationTimestamp)) };
}

function outputOf(plugin: Plugin, info: string, signal: AbortSignal): Promise<string> {
  const env = { ...plugin.env, KUBERNETES_EXEC_INFO: info };
  const limits = { timeout: RUN_MAX_MS, maxBuffer: OUTPUT_MAX_BYTES, killSignal: "SIGKILL" } as const;
  return new Promise((resolve, reject) => {
    const child = execFile(plugin.command, plugin.args, { env, ...limits }, (error, stdout, stderr) => {
      signal.removeEventListener("abort", stop);
      if (!error) return resolve(stdout);
      if (error.code === "ENOENT") return reject(failure(plugin, `is not installed. ${plugin.installHint}`));
      const how = error.killed ? `was stopped, being allowed ${RUN_MAX_MS / 1000} s` : "failed";
      reject(failure(plugin, `${how} (${error.code ?? error.signal}): ${stderr.slice(-1000)}`));
    });
    // Its own children may keep the pipes open, and with them this process.
    const stop = (): void => {
      child.kill("SIGKILL");
      child.stdout?.destroy();
      child.stderr?.destroy();
    };
    signal.addEventListener("abort", stop);
    if (signal.aborted) stop();
    child.stdin?.end();
  });
}

function failure({ command }: Plugin, what: string): AuthError {
  return new AuthError("login", `the kubeconfig's credential plugin ${command} ${what}`.trim());
}
