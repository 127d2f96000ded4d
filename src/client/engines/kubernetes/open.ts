import { OptionError } from "../../../base/errors.js";
import type { Client } from "../../api.js";
import type { Opening } from "../open.js";
import { checkNamespace, parseAddress } from "./address.js";
import { Credentials } from "./edge/credentials.js";
import { HttpTransport } from "./edge/http.js";
import { type Host, locate, thisHost } from "./edge/locate.js";
import { connectKubernetes } from "./engine.js";

export async function open(opening: Opening, host: Host = thisHost()): Promise<Client> {
  for (const [option, value] of Object.entries(opening.options)) {
    if (value === undefined || option === "timeout" || option === "signal") continue;
    throw new OptionError(
      `the option ${option} does not apply to kubernetes://, which takes its certificates and credentials ` +
        "from a kubeconfig or the pod; leave it out, with its flags and TENURE_ variables",
    );
  }
  const address = parseAddress(opening.endpoints);
  const profile = await locate(address, host);
  const namespace = address.namespace ?? checkNamespace(profile.namespace);
  const transport = new HttpTransport(profile, new Credentials(profile, opening.clock));
  return connectKubernetes(transport, namespace, opening);
}
