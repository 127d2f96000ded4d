// The state as a reader sees it. Only the member's applier may change it, so nothing here has a way to.
import type { Consul } from "./consul/consul.js";
import type { TablesView } from "./consul/tables.js";
import type { HistoryView } from "./history.js";
import type { State } from "./state.js";
import type { Queues } from "./timeline/queues.js";
import type { Timeline } from "./timeline/timeline.js";

type Sizes = "revision" | "compactRevision" | "liveBytes" | "historyBytes";
type Reads = "auth" | "keys" | "range" | "scan" | "count" | "lease" | "leases" | "keysOf" | "leaseKeys";

export interface StateView extends Pick<State, Sizes | Reads | "freezeKeys" | "snapshot"> {
  readonly history: HistoryView;
  readonly consul: Pick<Consul, "read"> & { readonly tables: TablesView };
  readonly timeline: TimelineView;
}

export interface TimelineView
  extends Pick<Timeline, "events" | "heldCount" | "heldFrom" | "tenuresBefore" | "tenuresOf"> {
  readonly queues: Pick<Queues, "next" | "lengthOf">;
}
