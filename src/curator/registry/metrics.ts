import type { ServerResponse } from "node:http";
import { Counter, Gauge, Registry as Metrics } from "prom-client";
import { present } from "../../base/assert.js";
import { isActive } from "../service/leadership.js";
import { HEALTHS, STATES } from "./node.js";
import type { Registry } from "./registry.js";

/** One copy's figures in Prometheus's format. */
export class CuratorMetrics {
  readonly #metrics = new Metrics();
  readonly heartbeats = new Counter(this.#about("heartbeats_total", "Heartbeats accepted."));
  readonly leaderChanges = new Counter(this.#about("leader_changes_total", "Tenures seen since the start."));
  readonly errors = new Counter({ ...this.#about("errors_total", "Errors answered."), labelNames: ["kind"] });
  readonly #hasLeader = new Gauge(this.#about("has_leader", "1 if this copy knows a leader."));
  readonly #isLeader = new Gauge(this.#about("is_leader", "1 if this copy serves the registry."));
  readonly #watches = new Gauge(this.#about("watches", "Watches of nodes that this copy serves."));
  readonly #nodes = new Gauge({
    ...this.#about("nodes", "On the leader: the nodes."),
    labelNames: ["state", "health"],
  });
  readonly #cpu = new Counter({ ...this.#about("", "CPU time used."), name: "process_cpu_seconds_total" });
  readonly #memory = new Gauge({
    ...this.#about("", "Resident memory."),
    name: "process_resident_memory_bytes",
  });

  async send(response: ServerResponse, hasLeader: boolean, registry: Registry | undefined): Promise<void> {
    const leads = registry !== undefined && isActive(registry.tenure);
    this.#hasLeader.set(Number(hasLeader));
    this.#isLeader.set(Number(leads));
    this.#watches.set(registry?.streams.open ?? 0);
    this.#nodes.reset();
    if (leads) {
      const counts = new Map(
        STATES.map((state) => [state, { HEALTHY: 0, HEARTBEAT_TIMEOUT: 0, UNKNOWN: 0 }]),
      );
      for (const { name, state } of registry.records.after()) {
        present(counts.get(state), "a record has a known state")[registry.healthOf(name)]++;
      }
      for (const [state, ofState] of counts) {
        for (const health of HEALTHS) this.#nodes.set({ state, health }, ofState[health]);
      }
    }
    const { user, system } = process.cpuUsage();
    this.#cpu.reset();
    this.#cpu.inc((user + system) / 1e6);
    this.#memory.set(process.memoryUsage.rss());
    const text = await this.#metrics.metrics();
    response.writeHead(200, { "content-type": this.#metrics.contentType }).end(text);
  }

  #about(name: string, help: string): { name: string; help: string; registers: Metrics[] } {
    return { name: `tenure_curator_${name}`, help, registers: [this.#metrics] };
  }
}
