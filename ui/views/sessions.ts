import { type Child, h } from "../dom.js";
import type { Overview } from "../wire.js";
import { empty, NOTHING, prose, section, tag } from "./parts.js";
import { table } from "./table.js";

const COLUMNS = ["Session", "Name", "Node", "Holds.wide"];

/** Absent unless there are some. */
export function untimedSessions({ untimedSessions: { sessions, more }, members }: Overview): Child {
  if (sessions.length === 0) return undefined;
  const rows = sessions.map(({ id, name, node, keys, moreKeys }) => ({
    key: id,
    cells: [
      h("span.mono", {}, id),
      name ? h("bdi", {}, name) : NOTHING,
      [
        h("bdi", {}, node),
        !members.some((member) => member.name === node) && [" ", tag("no longer a member", "warning")],
      ],
      keys.length === 0 && !moreKeys
        ? NOTHING
        : [
            keys.map((key, at) => [at > 0 && ", ", h("bdi.mono", {}, key)]),
            moreKeys && h("small", {}, " and more"),
          ],
    ],
  }));
  const advice =
    "Each keeps its locks until it is destroyed. Once you know that its holder has stopped, run " +
    `\`curl -X PUT ${new URL("../v1/session/destroy/ID", location.href)}\`.` +
    (more ? " There may be more: `/v1/session/list` has all." : "");
  return section(
    "Consul sessions with no TTL",
    undefined,
    table("sessions", COLUMNS, rows),
    empty(prose(advice)),
  );
}
