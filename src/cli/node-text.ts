// Nodes, for a person to read.
import type { NodeView } from "../curator/registry/node.js";
import type { NodeEvent } from "../curator/registry/watches.js";
import { printable } from "./output.js";
import { table } from "./table.js";

function labelsOf({ labels }: NodeView): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .sort()
    .join();
}

export function tableOfNodes(nodes: readonly NodeView[]): string {
  const rows = nodes.map((node) => {
    const { name, state, health, roles, status } = node;
    return [name, state, health, roles.join(), status.address, status.version, labelsOf(node)];
  });
  return table([["NAME", "STATE", "HEALTH", "ROLES", "ADDRESS", "VERSION", "LABELS"], ...rows]);
}

export function describeNode(node: NodeView): string {
  return table([
    ["Name", node.name],
    ["State", node.state],
    ["Health", node.health],
    ["Roles", node.roles.join()],
    ["Labels", labelsOf(node)],
    ["Address", node.status.address],
    ["Version", node.status.version],
    ["Public key", node.publicKey],
    ["Registered", node.registeredAt],
    ["Updated", node.updatedAt],
  ]).trimEnd();
}

export function lineOfNode(node: NodeView): string {
  const details = Object.entries({
    roles: node.roles.join(),
    labels: labelsOf(node),
    address: node.status.address,
  })
    .filter(([, text]) => text !== "")
    .map(([name, text]) => `; ${name} ${text}`);
  return printable(`${node.name} is ${node.state} and ${node.health}${details.join("")}`);
}

export function lineOfEvent(event: NodeEvent): string | undefined {
  if (event.type === "put") return lineOfNode(event.node);
  if (event.type === "delete") return printable(`${event.name} is deleted`);
  if (event.type === "health") return printable(`${event.name} is ${event.health}`);
  return event.type === "reset" ? "As it stands now:" : undefined;
}
