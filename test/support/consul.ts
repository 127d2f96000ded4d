// Real Consul servers. They run only within `isolated`.
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { makeDirectory } from "../../harness/directory.js";
import { reservePort } from "../../harness/ports.js";
import { Program } from "./programs.js";

/** For the server and the command alike: neither may look for updates. */
export const CONSUL_ENV = { ...process.env, CHECKPOINT_DISABLE: "1" };

/** Calls Consul's API on any server that has a `url`, and resolves to the JSON of the answer. */
export async function callConsul({ url }, method, path, body, headers = {}) {
  const text = typeof body === "object" ? JSON.stringify(body) : body;
  const response = await fetch(`${url}/v1/${path}`, { method, body: text, headers });
  if (response.status === 404) return undefined;
  if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`);
  return response.json();
}

export class ConsulServer {
  readonly directory = makeDirectory();
  program!: Program;

  /** `config` is Consul's own, and wins over what is set here. */
  constructor(name, ports, config) {
    this.name = name;
    this.url = `http://127.0.0.1:${ports.http}`;
    this.guarded = config.acl?.enabled === true;
    this.configFile = join(this.directory.path, "config.json");
    const settings = {
      ...{
        server: true,
        node_name: name,
        node_id: randomUUID(),
        data_dir: join(this.directory.path, "data"),
      },
      ...{ bind_addr: "127.0.0.1", client_addr: "127.0.0.1", disable_update_check: true },
      performance: { raft_multiplier: 1 },
      ...config,
      ports: { dns: -1, serf_wan: -1, ...ports, ...config.ports },
    };
    writeFileSync(this.configFile, JSON.stringify(settings));
  }

  /** Starts it, or starts it again on the same data, and waits until it can make a session. */
  async start() {
    this.program = new Program("consul", ["agent", "-config-file", this.configFile], { env: CONSUL_ENV });
    // With ACLs on, the answer is empty until the test shows a token.
    await this.program.until(async () => {
      const response = await fetch(`${this.url}/v1/health/node/${this.name}?consistent`);
      const checks = await response.json();
      return this.guarded || checks.length > 0;
    });
  }

  freeze() {
    this.program.child.kill("SIGSTOP");
  }

  thaw() {
    this.program.child.kill("SIGCONT");
  }

  async kill() {
    await this.program?.kill();
  }

  async remove() {
    await this.kill();
    this.directory.remove();
  }
}

/** Starts `size` servers. `config` is an object, or a function of a server's number. The caller must `remove()`. */
export async function startConsul(size = 1, config = {}) {
  const ports = [];
  while (ports.length < size)
    ports.push({ http: await reservePort(), server: await reservePort(), serf_lan: await reservePort() });
  const cluster = { bootstrap_expect: size, retry_interval: "200ms" };
  const retry_join = size > 1 ? ports.map(({ serf_lan }) => `127.0.0.1:${serf_lan}`) : [];
  const members = ports.map((own, at) => {
    const given = typeof config === "function" ? config(at) : config;
    return new ConsulServer("abcdefg"[at], own, { ...cluster, retry_join, ...given });
  });
  const remove = () => Promise.all(members.map((member) => member.remove()));
  await Promise.all(members.map((member) => member.start())).catch(async (error) => {
    await remove();
    throw error;
  });
  return { members, remove };
}
