// The tests follow one another, on one cluster. It has mutual TLS, as kubeadm would set it up.
import { createInterface } from "node:readline";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { makeDirectory } from "../../harness/directory.js";
import { type Files, LOOPBACK, makePki, serverFlags } from "../../harness/pki.js";
import { type Cluster, startCluster } from "../../harness/servers.js";
import { until } from "../../harness/until.js";
import { base64, leaderByJson, postJson } from "../support/gateway.js";
import { isolated } from "../support/isolated.js";
import { type ApiServer, startApiServer } from "../support/kubernetes.js";
import { Program } from "../support/programs.js";

const SLOW = { timeout: 300_000 };
const MAPS = "/api/v1/namespaces/default/configmaps";
const PODS = "/api/v1/namespaces/default/pods";
const ELECTION = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-scheduler";

let cluster: Cluster;
let api: ApiServer;
let tls: Files;

const range = async ({ url }, request) => (await postJson({ url, tls }, "kv/range", request)).body;

const names = (from, to) => Array.from({ length: to - from }, (_, index) => `map-${1000 + from + index}`);

/** A write that was on its way to a killed member fails, and may have taken effect. So it is repeated. */
async function write(method, path, body = undefined) {
  const done = [200, 201, method === "POST" ? 409 : 404];
  await api.program.until(async () => done.includes((await api.call(method, path, body)).status));
}

const createMap = (name) => write("POST", MAPS, { metadata: { name }, data: { name } });

async function get(path) {
  return (await api.program.until(() => api.call("GET", path).then((got) => got.status === 200 && got))).body;
}

async function listInPages(betweenPages = async () => {}) {
  const pages = [];
  for (let next = ""; next !== undefined; await betweenPages(pages.length)) {
    const { items, metadata } = await get(`${MAPS}?limit=25&continue=${encodeURIComponent(next)}`);
    pages.push(items.map(({ data }) => data.name));
    next = metadata.continue;
  }
  expect(Math.max(...pages.map(({ length }) => length))).toBe(25);
  return pages.flat();
}

async function killLeader() {
  const leader = await until(() => leaderByJson(cluster.members, tls));
  await leader.kill();
  return leader;
}

isolated(import.meta.url, () => {
  const directory = makeDirectory();
  beforeAll(async () => {
    const pki = await makePki(directory.path);
    const own = await pki.issue("member", LOOPBACK);
    tls = await pki.issue("kube-apiserver");
    const flags = [
      ...serverFlags(own),
      ...serverFlags(own, "peer-"),
      "--client-cert-auth",
      "--peer-client-cert-auth",
    ];
    cluster = await startCluster("tenure", 3, flags, tls);
    api = await startApiServer(cluster.endpoints, [
      `--etcd-cafile=${tls.ca}`,
      `--etcd-certfile=${tls.cert}`,
      `--etcd-keyfile=${tls.key}`,
    ]);
  }, SLOW.timeout);
  afterAll(() => Promise.all([api?.remove(), cluster?.remove()]).then(directory.remove));

  test(
    "objects are created, listed in pages, watched and deleted, through a kill of the leader",
    SLOW,
    async () => {
      const { resourceVersion } = (await get(MAPS)).metadata;
      const input = await api.open("GET", `${MAPS}?watch=true&resourceVersion=${resourceVersion}`);
      onTestFinished(() => void input.destroy());
      const events = [];
      createInterface({ input }).on("line", (line) => events.push(JSON.parse(line)));
      for (const name of names(0, 60)) await createMap(name);

      let killed: Cluster["members"][number];
      const listed = await listInPages(async (page) => {
        if (page !== 1) return;
        const creating = (async () => {
          for (const name of names(60, 90)) await createMap(name);
        })();
        killed = await killLeader();
        await creating;
        for (const name of names(30, 40)) await write("DELETE", `${MAPS}/${name}`);
      });
      expect(listed, "the pages show the moment of the first").toEqual(names(0, 60));
      expect(await listInPages()).toEqual([...names(0, 30), ...names(40, 90)]);

      await api.program.until(() => events.length >= 100);
      expect(events.map(({ type, object }) => `${type} ${object.metadata.name}`)).toEqual([
        ...names(0, 90).map((name) => `ADDED ${name}`),
        ...names(30, 40).map((name) => `DELETED ${name}`),
      ]);
      const stale = { metadata: { name: "map-1000", resourceVersion } };
      expect((await api.call("PUT", `${MAPS}/map-1000`, stale)).status).toBe(409);
      await killed.start();
    },
  );

  test(
    "one scheduler leads through a kill of the leader, and the other takes over when it dies",
    SLOW,
    async () => {
      const room = { cpu: "4", memory: "8Gi", pods: "100" };
      await write("POST", "/api/v1/nodes", { metadata: { name: "node" }, status: { capacity: room } });
      const timing = ["lease-duration=15s", "renew-deadline=12s", "retry-period=1s"];
      const flags = [`--kubeconfig=${api.kubeconfig}`, "--secure-port=0", "--v=2"];
      const schedulers = [0, 1].map(
        () => new Program("kube-scheduler", [...flags, ...timing.map((each) => `--leader-elect-${each}`)]),
      );
      onTestFinished(() => Promise.all(schedulers.map((each) => each.kill())));
      const schedulersOf = async (name) => {
        await write("POST", PODS, { metadata: { name }, spec: { containers: [{ name, image: "none" }] } });
        const bound = ({ output }) =>
          output.includes(`"Successfully bound pod to node" pod="default/${name}"`);
        await api.program.until(() => schedulers.some(bound));
        expect((await get(`${PODS}/${name}`)).spec.nodeName).toBe("node");
        return schedulers.filter(bound);
      };

      const [first, ...others] = await schedulersOf("first");
      const second = schedulers.find((each) => each !== first);
      expect(others).toEqual([]);
      const killed = await killLeader();
      const before = (await get(ELECTION)).spec;
      await first.until(async () => (await get(ELECTION)).spec.renewTime > before.renewTime);
      expect(await schedulersOf("after-failover")).toEqual([first]);
      expect((await get(ELECTION)).spec).toMatchObject({
        holderIdentity: before.holderIdentity,
        leaseTransitions: 0,
      });

      await first.kill();
      expect(await schedulersOf("after-takeover")).toEqual([second]);
      expect((await get(ELECTION)).spec.leaseTransitions).toBe(1);
      await killed.start();
    },
  );

  test(
    "a new API server with no cache pages through the same objects, and compacts history",
    SLOW,
    async () => {
      await api.program.kill();
      await api.start(["--watch-cache=false", "--etcd-compaction-interval=5s"]);
      const oldest = { key: base64("/"), revision: 2 };
      const page = await get(`${MAPS}?limit=25`);
      expect(page.metadata.remainingItemCount).toBe(55);
      expect(await listInPages()).toEqual([...names(0, 30), ...names(40, 90)]);
      await api.program.until(async () => /compacted/.test((await range(cluster.members[0], oldest)).error));
      const rest = `${MAPS}?limit=25&continue=${encodeURIComponent(page.metadata.continue)}`;
      await api.program.until(async () => (await api.call("GET", rest)).status === 410);

      const everything = { key: base64("/"), range_end: base64("0") };
      await api.program.kill();
      const { revision } = (await range(cluster.members[0], everything)).header;
      const [a, b, c] = await Promise.all(
        cluster.members.map(async (each) => (await range(each, { ...everything, revision })).kvs),
      );
      expect(a.map(({ key }) => atob(key))).toContain("/registry/pods/default/after-takeover");
      expect([b, c]).toEqual([a, a]);
    },
  );
});
