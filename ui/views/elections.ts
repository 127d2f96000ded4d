import { linkTo } from "../address.js";
import { type Child, h } from "../dom.js";
import { count, duration } from "../format.js";
import { decode } from "../text.js";
import type { ContenderReport, ElectionReport, ElectionsReport, LiveContenderReport } from "../wire.js";
import { empty, filter, loaded, meter, NOTHING, pager, type Scene, section, tag } from "./parts.js";
import { table } from "./table.js";

const TITLE = "Elections and locks";
const COLUMNS = ["Name", "Holder.wide", "Token.number", "Held for.number", "Time left.left", "Queue.wide"];
/** A holder renews with two thirds left, so one with less than a third has missed a renewal. */
const LATE_SHARE = 1 / 3;
const QUEUE_MAX = 200;

export function elections(scene: Scene): Child {
  const { prefix, from } = scene.query;
  const feed = scene.feeds.read("elections", { prefix: decode(prefix ?? ""), from });
  const list = loaded(feed, (report) => [
    listOf(report, prefix ? "No name with this prefix is held." : undefined),
    pager("elections", { prefix }, from !== undefined, report.next ? { from: report.next } : null),
  ]);
  return section(TITLE, filter(scene), list);
}

export function someElections({ feeds }: Scene): Child {
  const feed = feeds.read("elections", { limit: 6 });
  const { total, next } = feed.data ?? {};
  const more = next && h("a", { href: linkTo("elections") }, total ? `All ${count(total)}` : "All");
  return section(TITLE, more, loaded(feed, listOf));
}

/** The holder of one name, and who waits. */
export function queueOf({ feeds }: Scene, name: string): Child {
  const list = loaded(feeds.read("elections", { prefix: name, limit: 1, waiters: QUEUE_MAX }), (report) => {
    const held = report.elections.filter((each) => each.name === name);
    const rows = held.flatMap(({ api, holder, queue }) =>
      [holder, ...queue].map((each, place) => ({
        key: `${api} ${each.token}`,
        cells: [
          place || tag("holds", "accent"),
          whoInFull(each),
          each.token,
          timeLeft(each),
          h("span.mono.faint", {}, each.lease),
        ],
      })),
    );
    const more = held.reduce((sum, { waiting, queue }) => sum + waiting - queue.length, 0);
    const columns = ["Place", "Contender.wide", "Token.number", "Time left.left", "Lease or session"];
    return rows.length === 0
      ? empty("Nobody holds it now.")
      : [table("queue", columns, rows), more > 0 && empty(`${count(more)} more wait.`)];
  });
  return section("Holder and queue", h("bdi.mono", {}, name), list);
}

function listOf({ elections, nowMs }: ElectionsReport, none = "Nothing that you may read is held."): Child {
  const rows = elections.map((election) => {
    const { name, api, holder, beganMs } = election;
    const cells = [
      [nameLink(name), api === "consul" && [" ", tag("Consul")]],
      whoInFull(holder),
      holder.token,
      beganMs === null ? NOTHING : duration(Math.max(0, nowMs - beganMs)),
      timeLeft(holder),
      waiters(election),
    ];
    return { key: `${api} ${name}`, cells };
  });
  return rows.length === 0 ? empty(none) : table("elections", COLUMNS, rows);
}

export function nameLink(name: string): Element {
  return h("a", { href: linkTo("timeline", { name }) }, h("bdi.mono", {}, name));
}

/** The library's contenders have an id. Another program's is only its key or session, so its value says more. */
export function labelOf({ id, value, lease }: ContenderReport): string {
  return id.endsWith(lease) ? value || lease : id;
}

function who(contender: ContenderReport): Element {
  return h("bdi", {}, labelOf(contender));
}

/** With the value that it announces. */
function whoInFull(contender: ContenderReport): Child {
  const { value } = contender;
  return [who(contender), value !== labelOf(contender) && value && [" ", h("bdi.faint", {}, value)]];
}

function timeLeft({ remainingMs, ttlMs }: LiveContenderReport): Child {
  if (remainingMs === null || ttlMs === null) return h("span.faint", {}, "no TTL");
  const share = remainingMs / ttlMs;
  return [
    duration(remainingMs),
    h("small", {}, ` of ${duration(ttlMs)}`),
    meter(share, share < LATE_SHARE ? "warning" : "good"),
  ];
}

function waiters({ waiting, queue }: ElectionReport): Child {
  if (waiting === 0) return NOTHING;
  const more = waiting - queue.length;
  return [
    queue.map((each, at) => [at > 0 && ", ", who(each)]),
    more > 0 && h("small", {}, ` and ${count(more)} more`),
  ];
}
