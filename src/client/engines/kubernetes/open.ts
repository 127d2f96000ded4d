import { OptionError } from "../../../base/errors.js";
import type { Engine, EngineSettings } from "../../engine.js";
import { checkNamespace, parseAddress } from "./address.js";
import { openKubernetes } from "./engine.js";
import { Credentials } from "./io/credentials.js";
import { HttpTransport } from "./io/http.js";
import { type Host, locate, thisHost } from "./io/locate.js";

export async function open(settings: EngineSettings, host: Host = thisHost()): Promise<Engine> {
  for (const [option, value] of Object.entries(settings.options)) {
    if (value === undefined || option === "timeout" || option === "signal") continue;
    throw new OptionError(
      `the option ${option} does not apply to kubernetes://, which takes its certificates and credentials ` +
        "from a kubeconfig or the pod; leave it out, with its flags and TENURE_ variables",
    );
  }
  const address = parseAddress(settings.endpoints);
  const profile = await locate(address, host);
  const namespace = address.namespace ?? checkNamespace(profile.namespace);
  const transport = new HttpTransport(profile, new Credentials(profile, settings.clock));
  return openKubernetes(transport, namespace, settings);
}
