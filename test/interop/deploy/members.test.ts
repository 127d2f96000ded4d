// The unit's and the pod's own command lines, as plain processes. Only their absolute paths are moved.
import { mkdirSync, readlinkSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { isolated } from "../../support/isolated.js";
import { answers, examples, launch, makeShell, PATIENTLY, read, SLOW } from "./harness.js";

const UNIT = read("deploy/tenure.service");
const directive = (name) => new RegExp(`^${name}=(.*)`, "m").exec(UNIT)[1];
const under = (root, text) => text.replace(/\/(etc|var\/lib)\/tenure/g, `${root}$&`);
const heapMebibytes = (options) => Number(/--max-old-space-size=(\d+)/.exec(options)[1]);
const WARNING = /"level":"(warn|error)".*(ignoring|others can|quota)/;

isolated(import.meta.url, () => {
  test("systemd finds no fault in the unit, and little exposure", async () => {
    const { sh } = makeShell();
    const verify = "systemd-analyze verify --man=no --recursive-errors=no";
    const security = "systemd-analyze security --offline=true --threshold=15";
    expect(await sh(`${verify} deploy/tenure.service`)).toBe("");
    await sh(`${security} deploy/tenure.service`);
    await sh("sed s/^User=/Usr=/ deploy/tenure.service >bad.service");
    expect(await sh(`${verify} ./bad.service || true`)).toMatch(/Usr/);
    await expect(sh(`${security} ./bad.service`)).rejects.toMatchObject({ code: 1 });
    expect(directive("MemoryMax")).toBe(`${(2 * heapMebibytes(directive("Environment"))) / 1024}G`);
  });

  test("three machines that are set up as the page says form a cluster", SLOW, async () => {
    const { cwd, env, sh } = makeShell();
    const [certificates, install] = examples("systemd");
    await sh(`for n in 1 2 3; do ip address add 10.0.0.$n/32 dev lo; done\n${certificates}`);
    const members = [];
    const start = (root) =>
      launch(under(root, directive("ExecStart")).split(" "), {
        cwd: under(root, directive("WorkingDirectory")),
        env: { ...env, ...Object.fromEntries([directive("Environment").split(/=(.*)/, 2)]) },
      });
    for (const [index, name] of [..."abc"].entries()) {
      const root = join(cwd, name);
      mkdirSync(`${root}/var/lib/${directive("StateDirectory")}`, { recursive: true, mode: 0o700 });
      const copies = install
        .match(/^install .*\/etc\/tenure.*/gm)
        .join("\n")
        .replaceAll(" -g tenure", "");
      await sh(under(root, copies).replaceAll("certs/a.", `certs/${name}.`));
      const own = read("deploy/tenure.yaml").replace("name: a", `name: ${name}`);
      const file = own.replace(/^(listen.*)10\.0\.0\.1/gm, `$110.0.0.${index + 1}`);
      writeFileSync(`${root}/etc/tenure/tenure.yaml`, under(root, file));
      members.push(start(root));
    }
    for (const n of [1, 2, 3]) await answers(`http://10.0.0.${n}:2381/readyz`, 200);
    const access = "--cacert certs/ca.crt --cert certs/root.crt --key certs/root.key";
    expect(await sh(`tenure put k v --endpoints 10.0.0.2:2379 ${access}`)).toMatch(
      /stored at revision \d{16}/,
    );
    expect(members[0].output).not.toMatch(WARNING);
    expect(await members[0].stop()).toBe(0);

    writeFileSync(join(cwd, "a/etc/tenure/tenure.yaml"), "nmae: a");
    expect(String(await start(join(cwd, "a")).closed)).toBe(directive("RestartPreventExitStatus"));
  });

  test("the pods form a cluster, stay alive without a quorum, and replace a lost volume", SLOW, async () => {
    const { cwd, env, sh } = makeShell();
    const documents = parseAllDocuments(read("deploy/kubernetes.yaml")).map((each) => each.toJS());
    const [container] = documents.at(-1).spec.template.spec.containers;
    const heap = heapMebibytes(container.env.find(({ name }) => name === "NODE_OPTIONS").value);
    expect(container.resources.limits.memory).toBe(`${(2 * heap) / 1024}Gi`);

    // In place of the Secret, the cluster's DNS and its network.
    const [setUp] = examples("Kubernetes");
    await sh(setUp.slice(0, setUp.indexOf("kubectl")));
    const hosts = [0, 1, 2].map((n) => `10.1.0.1${n} tenure-${n}.tenure.tenure.svc\n`).join("");
    writeFileSync(join(cwd, "hosts"), `127.0.0.1 localhost\n${hosts}10.1.0.10 tenure-client.tenure.svc\n`);
    await sh(`mount --bind hosts /etc/hosts
      ip link add pods type bridge; ip address add 10.1.0.1/24 dev pods; ip link set pods up`);
    const networks = [];
    for (const n of [0, 1, 2]) {
      const { pid } = launch(["unshare", "--net", "sleep", "infinity"]).child;
      const network = `/proc/${pid}/ns/net`;
      await expect.poll(() => readlinkSync(network), PATIENTLY).not.toBe(readlinkSync("/proc/self/ns/net"));
      await sh(`ip link add pod${n} type veth peer name eth0 netns ${pid}; ip link set pod${n} master pods up
        nsenter --net=${network} sh -ec 'ip address add 10.1.0.1${n}/24 dev eth0; ip link set eth0 up; ip link set lo up'
        mkdir -p ${n}/etc/tenure ${n}/var/lib/tenure`);
      for (const [, key, path] of setUp.matchAll(/--from-file=(\S+)=(\S+)/g))
        await sh(`cp ${path} ${n}/etc/tenure/${key}`);
      networks.push(network);
    }

    const start = (n, more = {}) => {
      const fields = { "metadata.name": `tenure-${n}`, "metadata.namespace": "tenure" };
      const own = { ...more };
      const expand = (text) =>
        under(
          join(cwd, `${n}`),
          text.replace(/\$\((\w+)\)/g, (_, name) => own[name]),
        );
      for (const { name, value, valueFrom } of container.env)
        own[name] = valueFrom ? fields[valueFrom.fieldRef.fieldPath] : expand(value);
      const command = ["nsenter", `--net=${networks[n]}`, "tenure", ...container.args.map(expand)];
      return launch(command, { env: { ...env, ...own } });
    };
    const probe = (n, { httpGet }, status) => {
      const { containerPort } = container.ports.find(({ name }) => name === httpGet.port);
      return answers(`http://10.1.0.1${n}:${containerPort}${httpGet.path}`, status);
    };
    const { livenessProbe: live, readinessProbe: ready } = container;
    const client = (script) =>
      sh(`export TENURE_ENDPOINTS=https://tenure-client.tenure.svc:2379
        export TENURE_CACERT=certs/ca.crt TENURE_CERT=certs/root.crt TENURE_KEY=certs/root.key\n${script}`);

    const pods = [start(0), start(1)];
    await probe(0, live, 200);
    await expect.poll(() => probe(0, ready, 503), PATIENTLY).toMatch(/tenure-2/);
    pods.push(start(2));
    for (const n of [0, 1, 2]) await probe(n, ready, 200);
    await client("tenure put k v");
    expect(pods[0].output).not.toMatch(WARNING);

    for (const n of [1, 2]) expect(await pods[n].stop()).toBe(0);
    await probe(0, ready, 503);
    await probe(0, live, 200);

    const [replace] = examples("A pod that has lost its volume");
    const added = Object.fromEntries([/set env \S+ (\w+)=(\w+)/.exec(replace).slice(1)]);
    start(1, added);
    for (const n of [0, 1]) await probe(n, ready, 200);
    await client(replace.match(/^tenure .*/gm).join("\n"));
    rmSync(join(cwd, "2/var/lib/tenure/data"), { recursive: true });
    start(2, added);
    await probe(2, ready, 200);
    expect(await client("tenure member list")).toMatch(/tenure-2 .* voter/);
  });
});
