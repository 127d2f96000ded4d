// A real kube-apiserver, with one user who may do anything. It runs only within `isolated`.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { makeDirectory } from "../../harness/directory.js";
import { reservePort } from "../../harness/ports.js";
import { Program } from "./programs.js";

export class ApiServer {
  readonly directory = makeDirectory();
  readonly token = randomUUID();
  /** The server signs its own certificate, as it first starts. */
  readonly caFile = join(this.directory.path, "apiserver.crt");
  readonly kubeconfig = join(this.directory.path, "kubeconfig");
  program!: Program;

  constructor(endpoints, port, flags) {
    this.url = `https://127.0.0.1:${port}`;
    const write = (name, content) => {
      writeFileSync(join(this.directory.path, name), content);
      return join(this.directory.path, name);
    };
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const key = write("accounts.key", privateKey.export({ type: "sec1", format: "pem" }));
    const config = {
      ...{ apiVersion: "v1", kind: "Config", "current-context": "test" },
      clusters: [{ name: "test", cluster: { server: this.url, "certificate-authority": this.caFile } }],
      users: [{ name: "test", user: { token: this.token } }],
      contexts: [{ name: "test", context: { cluster: "test", user: "test", namespace: "default" } }],
    };
    write("kubeconfig", JSON.stringify(config));
    this.flags = [
      ...[`--etcd-servers=${endpoints}`, `--cert-dir=${this.directory.path}`, `--secure-port=${port}`],
      ...["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"],
      `--token-auth-file=${write("tokens.csv", `${this.token},admin,1,system:masters\n`)}`,
      ...[`--service-account-key-file=${key}`, `--service-account-signing-key-file=${key}`],
      ...[`--service-account-issuer=${this.url}`, "--service-cluster-ip-range=10.0.0.0/24"],
      // These wait for controllers, and none runs.
      "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
      ...flags,
    ];
  }

  /** Starts it, or starts it again after `program.kill()`, and waits until it is ready. */
  async start(flags = []) {
    this.program = new Program("kube-apiserver", [...this.flags, ...flags]);
    for (const path of ["/readyz", "/api/v1/namespaces/default"]) {
      await this.program.until(async () => (await this.call("GET", path)).status === 200);
    }
  }

  /** Resolves to the response, as a stream. */
  async open(method, path, body = undefined) {
    const headers = { authorization: `Bearer ${this.token}`, "content-type": "application/json" };
    const sent = request(this.url + path, { method, headers, ca: readFileSync(this.caFile), agent: false });
    const [response] = await once(sent.end(body && JSON.stringify(body)), "response");
    sent.on("error", () => {});
    return response;
  }

  /** Resolves to `{ status, body }`, with the body parsed if it is JSON. */
  async call(method, path, body = undefined) {
    const response = await this.open(method, path, body);
    const answer = await text(response);
    const isJson = response.headers["content-type"]?.startsWith("application/json");
    return { status: response.statusCode, body: isJson ? JSON.parse(answer) : answer };
  }

  async remove() {
    await this.program?.kill();
    this.directory.remove();
  }
}

/** Starts one on these etcd endpoints, with commas between. The caller must `remove()` the result. */
export async function startApiServer(endpoints, flags = []) {
  const server = new ApiServer(endpoints, await reservePort(), flags);
  await server.start().catch((error) => server.remove().then(() => Promise.reject(error)));
  return server;
}
