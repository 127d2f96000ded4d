import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { makeDirectory } from "../../../../../harness/directory.js";
import { SimulatedClock, VirtualTime } from "../../../../../sim/time.js";
import { Credentials } from "./credentials.js";
import { locate } from "./locate.js";

const CONFIG = `apiVersion: v1
kind: Config
current-context: work
preferences: {}
clusters:
- name: main
  cluster:
    server: https://127.0.0.1:6443/
    certificate-authority: pki/ca.crt
contexts:
- name: work
  context: { cluster: main, user: me, namespace: jobs }
- name: 007
  context: { cluster: main, user: old }
users:
- name: me
  user:
    token: 0123
- name: old
  user:
    auth-provider: { name: oidc }
`;

const { path: home, remove } = makeDirectory();
afterAll(remove);

function write(name, content) {
  mkdirSync(dirname(join(home, name)), { recursive: true });
  writeFileSync(join(home, name), content);
  return join(home, name);
}
const find = (address, env = {}) => locate(address, { env, home, accountDirectory: join(home, "account") });
const read = (content, context = undefined) => find({ kubeconfig: write("config", content), context });

test.each([
  ["plain", CONFIG],
  ["CRLF and a BOM", `\ufeff${CONFIG.replaceAll("\n", "\r\n")}`],
  ["UTF-16", Buffer.from(`\ufeff${CONFIG}`, "utf16le")],
  ["nulls", CONFIG.replace("token:", "exec: null\n    as:\n    token:")],
  ["merge keys", `shared: &shared { token: 0123 }\n${CONFIG.replace("    token: 0123", "    <<: *shared")}`],
  ["a closing ---", `---\n${CONFIG}---\n`],
])("a kubeconfig is read: %s", async (_form, content) => {
  expect(await read(content)).toEqual({
    server: "https://127.0.0.1:6443",
    namespace: "jobs",
    insecure: false,
    ca: { path: join(home, "pki/ca.crt") },
    token: { text: "0123" },
  });
});

test("in a list, the first file to define a name wins, and paths start at that file", async () => {
  const first = write("a/config", "clusters: null\nusers: [{ name: me, user: { tokenFile: token } }]");
  const KUBECONFIG = [join(home, "absent"), write("empty", ""), first, "", write("b/config", CONFIG)].join(
    delimiter,
  );
  expect(await find({}, { KUBECONFIG })).toMatchObject({
    token: { path: join(home, "a/token") },
    ca: { path: join(home, "b/pki/ca.crt") },
  });
});

test("KUBECONFIG comes before the pod, and the pod before the home directory", async () => {
  const pod = { KUBERNETES_SERVICE_HOST: "::1", KUBERNETES_SERVICE_PORT: "444" };
  await expect(find({})).rejects.toThrow("there is no kubeconfig at");
  await expect(find({}, pod)).rejects.toThrow("automountServiceAccountToken");
  const KUBECONFIG = write(".kube/config", CONFIG);
  write("account/token", "secret");
  expect((await find({}, pod)).server).toBe("https://[::1]:444");
  for (const env of [{}, { ...pod, KUBECONFIG }]) expect((await find({}, env)).namespace).toBe("jobs");
});

test("an http:// server gets no credentials", async () => {
  expect(await read(CONFIG.replace("https:", "http:"))).toEqual({
    server: "http://127.0.0.1:6443",
    namespace: "jobs",
  });
});

const EXEC = "exec: { command: a, apiVersion: client.authentication.k8s.io/";
test.each([
  ["token: 0123", "as: root", '"as" of the user "me"'],
  ["token: 0123", "username: a", '"username" of the user "me"'],
  ["token: 0123", "client-key: a", "client-certificate of the user"],
  ["token: 0123", "token: [0123]", "must be text"],
  ["token: 0123", "token: *0123", "an alias"],
  ["token: 0123", 'token: "0123', "not valid YAML at line"],
  ["token: 0123", `${EXEC}v1alpha1 }`, "v1alpha1"],
  ["token: 0123", `${EXEC}v1, interactiveMode: Always }`, "interactiveMode"],
  ["certificate-authority:", "proxy-url:", '"proxy-url" of the cluster "main"'],
  ["certificate-authority:", "certificate-authority-data:", "must be PEM in base64"],
  ["server:", "insecure-skip-tls-verify: true\n    server:", "contradicts"],
  ["https://", "https://me:0123@", "with no user or query"],
  ["current-context: work", "", "no context is chosen"],
  ["current-context: work", "current-context: 007", '"auth-provider" of the user "old"'],
  ["user: me,", "user: you,", 'there is no user "you"'],
  ["name: old", "name: me", 'two entries named "me"'],
  ["apiVersion: v1", "apiVersion:\u00a0v1", 'at line 1 (it expects "key: value"'],
  ["users:", "---\nusers:", "more than one YAML document"],
])("%s changed to %s is refused, and no secret is shown", async (from, to, message) => {
  const error = await read(CONFIG.replace(from, to)).catch((thrown) => thrown);
  expect(error.message).toContain(message);
  expect(error.message).not.toContain("0123");
});

test("a token file is read again after a minute, and one caught half written changes nothing", async () => {
  const time = new VirtualTime();
  const credentials = new Credentials({ token: { path: write("token", "one\n") } }, new SimulatedClock(time));
  const token = async () => (await credentials.current()).token;
  expect(await token()).toBe("one");
  write("token", "");
  await time.advance(60_000);
  await expect(credentials.insteadOf(await credentials.current())).rejects.toThrow("not empty");
  expect(await token()).toBe("one");
  write("token", "two");
  await time.advance(1000);
  await expect.poll(token, { timeout: 30_000 }).toBe("two");
});
