// One real API server for all the tests, since it is costly to start.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, connect as dial } from "node:net";
import { join } from "node:path";
import { expect } from "vitest";
import { makeDirectory } from "../../../harness/directory.js";
import { makePki } from "../../../harness/pki.js";
import { reservePort } from "../../../harness/ports.js";
import { startServer } from "../../../harness/servers.js";
import { connect } from "../../../src/client/index.js";
import { makeAuthority } from "../../support/chain.js";
import { startApiServer } from "../../support/kubernetes.js";

export const leasesOf = (namespace = "default") =>
  `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases`;

export class Cluster {
  #files = 0;
  #balancers = [];

  async start() {
    this.directory = makeDirectory();
    this.pki = await makePki(this.directory.path);
    const parent = await makeAuthority(this.directory.path, "root");
    const intermediate = await makeAuthority(this.directory.path, "intermediate", { parent });
    this.byIntermediate = await intermediate.issue("api", { hosts: ["api.example"] });
    this.etcd = await startServer("etcd");
    this.api = await startApiServer(this.etcd.url, [
      "--authorization-mode=RBAC",
      `--client-ca-file=${this.pki.ca}`,
      `--tls-sni-cert-key=${this.byIntermediate.cert},${this.byIntermediate.key}`,
    ]);
  }

  async remove() {
    await Promise.all([this.api?.remove(), ...this.#balancers.map((each) => each.kill())]);
    await this.etcd?.remove();
    this.directory.remove();
  }

  write(text, name = `file-${this.#files++}`) {
    const path = join(this.directory.path, name);
    writeFileSync(path, text, { mode: 0o700 });
    return path;
  }

  /** An endpoint with a kubeconfig of its own. */
  endpoint({
    user = { token: this.api.token },
    url = this.api.url,
    namespace = "default",
    ...settings
  } = {}) {
    const cluster = {
      server: url.replace("http:", "https:"),
      "certificate-authority": this.api.caFile,
      ...settings,
    };
    const config = {
      "current-context": "test",
      clusters: [{ name: "test", cluster }],
      users: [{ name: "test", user }],
      contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
    };
    return `kubernetes://${namespace}?kubeconfig=${this.write(JSON.stringify(config))}`;
  }

  async connect({ onTestFinished }, settings = {}) {
    const client = await connect(this.endpoint(settings), { timeout: 30_000 });
    onTestFinished(() => client.close());
    return client;
  }

  /** A request that must succeed. */
  async must(method, path, body = undefined) {
    const answer = await this.api.call(method, path, body);
    expect(answer.status, JSON.stringify(answer.body)).toBeLessThan(300);
    return answer.body;
  }

  lease(name, namespace = "default") {
    return this.must("GET", `${leasesOf(namespace)}/${name}`);
  }

  async edit(name, change) {
    for (;;) {
      const lease = await this.lease(name);
      change(lease);
      const { status } = await this.api.call("PUT", `${leasesOf()}/${name}`, lease);
      if (status !== 409) return expect(status).toBe(200);
    }
  }

  /** As the load balancer before a cluster: a connection stays with the first of the URLs to answer. */
  async balancer(urls) {
    const [port, sockets] = [await reservePort(), new Set()];
    const keep = (socket) => {
      sockets.add(socket);
      return socket.on("error", () => {}).on("close", () => sockets.delete(socket));
    };
    const server = createServer({ noDelay: true }, (client) => {
      const upstreams = urls.map((url) =>
        keep(dial({ host: "127.0.0.1", port: Number(new URL(url).port), noDelay: true })),
      );
      const dropAllBut = (chosen) => {
        for (const each of upstreams) if (each !== chosen) each.destroy();
      };
      keep(client).on("close", () => dropAllBut(undefined));
      client.on("data", (bytes) => {
        for (const each of upstreams) if (each.writable) each.write(bytes);
      });
      for (const upstream of upstreams) {
        upstream.once("data", () => dropAllBut(upstream)).on("data", (bytes) => client.write(bytes));
        upstream.on("close", () => upstreams.every(({ destroyed }) => destroyed) && client.destroySoon());
      }
    });
    const kill = () => {
      for (const socket of sockets) socket.destroy();
      return new Promise((resolve) => server.close(resolve));
    };
    const start = () => once(server.listen(port, "127.0.0.1"), "listening");
    const balancer = { url: `https://127.0.0.1:${port}`, start, kill, remove: kill };
    this.#balancers.push(balancer);
    await start();
    return balancer;
  }
}

/** To the suite, a server is a way into the cluster, which it can close. */
export function driverOf(cluster) {
  const nameOf = (key) => key.split("/")[1];
  return {
    capabilities: {
      fairQueue: false,
      kv: false,
      watchHistory: false,
      minTtl: 1000,
      maxTtl: 2_147_483_647_000,
    },
    // One API server takes all the scenes' handshakes at once, and may need seconds for an answer.
    fitTtl: (ttlMs) => Math.max(ttlMs, 10_000),
    start: () => cluster.balancer([cluster.api.url]),
    async address(urls) {
      const url = urls.length === 1 ? urls[0] : (await cluster.balancer(urls)).url;
      return { endpoints: cluster.endpoint({ url }) };
    },
    remove: (_server, key) => cluster.must("DELETE", `${leasesOf()}/${nameOf(key)}`),
    overwrite: (_server, key) =>
      cluster.edit(nameOf(key), ({ spec }) =>
        Object.assign(spec, { holderIdentity: "other", leaseDurationSeconds: 1 }),
      ),
  };
}
