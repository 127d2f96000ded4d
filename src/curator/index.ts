export { Agent } from "./agent/agent.js";
export type {
  AgentOptions,
  CuratorOptions,
  Leader,
  NodeState,
  RequestHandler,
  Service,
  ServiceOptions,
  UpgradeHandler,
} from "./api.js";
export { CuratorError } from "./errors.js";
export { startCurator } from "./registry/curator.js";
export { startService } from "./service/service.js";
