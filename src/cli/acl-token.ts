import { Option } from "commander";
import { readPasswordFile } from "../base/password-file.js";
import { splitEndpoints } from "../client/engines/endpoints.js";
import { engineOf } from "../client/engines/open.js";

export interface AclTokenFlags {
  readonly endpoints: string;
  readonly aclTokenFile?: string | undefined;
}

export function aclTokenOption(): Option {
  return new Option("--acl-token-file <file>", "holds Consul's ACL token; default: $CONSUL_HTTP_TOKEN").env(
    "TENURE_ACL_TOKEN_FILE",
  );
}

/** Consul's own variable may be set for other programs, so it counts only on Consul. */
export async function aclTokenOf({ endpoints, aclTokenFile }: AclTokenFlags): Promise<string | undefined> {
  if (aclTokenFile) return readPasswordFile(aclTokenFile);
  return (engineOf(splitEndpoints(endpoints)) === "consul" && process.env.CONSUL_HTTP_TOKEN) || undefined;
}
