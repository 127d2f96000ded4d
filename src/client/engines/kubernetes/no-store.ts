import type { Store } from "../../engine.js";
import { UnsupportedError } from "../../errors.js";

function refuse(): never {
  throw new UnsupportedError(
    "kv does not work on Kubernetes, which has no transactions to fence a write with; keep the data " +
      "elsewhere and have that check tenure.token, or connect to Tenure, etcd or Consul",
  );
}

export const NO_STORE: Store = { transact: async () => refuse(), watch: refuse };
