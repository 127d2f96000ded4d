import { systemClock } from "../../../base/clock.js";
import { OptionError } from "../../../base/errors.js";
import { originsOf } from "../../../client/engines/consul/address.js";
import { openTransport } from "../../../client/engines/consul/http.js";
import { scoped } from "../../../client/signals.js";
import type { Access } from "../../../protocol/access.js";
import type { Report } from "../report.js";
import { gather } from "./gather.js";
import { judge } from "./judge.js";
import { Reader } from "./reader.js";

/** Examines a Consul cluster, and writes nothing. What is not learnt in time is reported as unknown. */
export async function examineConsul(
  endpoints: readonly string[],
  access: Access,
  timeoutMs: number,
): Promise<Report> {
  const origins = originsOf(endpoints, access);
  const transport = await openTransport(access);
  return scoped([], async (scope) => {
    scope.after(systemClock, timeoutMs, () => scope.abort());
    const reader = new Reader(transport, scope);
    const [facts] = await Promise.all([
      gather(reader, origins),
      ...origins.map((origin) => refuseTenure(reader, origin)),
    ]);
    return judge(facts);
  }).finally(() => transport.close());
}

/** Consul's checks would be wrong there: no removal ends a session that has a TTL. */
async function refuseTenure(reader: Reader, origin: string): Promise<void> {
  if ((await reader.get(origin, "agent/self")).body.includes('"tenure-version"'))
    throw new OptionError(`this is Tenure, not Consul; examine it with --endpoints ${origin}`);
}
