import { type Child, h } from "../dom.js";
import type { Feed } from "../feeds.js";
import { duration, timeOfDay } from "../format.js";
import type { MemberView, Overview, Verdict } from "../wire.js";
import { prose, sentence, status } from "./parts.js";

/** An answer is due every second and a half at most. */
const STALE_FROM_MS = 4000;

export function isLive({ failure, receivedMs }: Feed<Overview>): boolean {
  return failure === undefined && Date.now() - receivedMs < STALE_FROM_MS;
}

/** The member's verdict while it answers, and otherwise the page's own. An old "Healthy" is never shown. */
export function judge(feed: Feed<Overview>): Verdict | undefined {
  if (isLive(feed)) return feed.data?.verdict;
  const who = feed.data?.member ?? "The member";
  const { status = 0, message = "its answer is overdue" } = feed.failure ?? {};
  const headline = status === 503 ? `${who} cannot show the cluster` : `${who} does not answer`;
  return {
    severity: "critical",
    headline,
    detail: status === 0 ? sentence(message) : `${message}.`,
    findings: [],
  };
}

export function banner(verdict: Verdict | undefined, feed: Feed<Overview>): Element {
  const { severity = "plain", headline = "Loading…", detail = "", findings = [] } = verdict ?? {};
  const items = findings.map(({ severity, members, text }) =>
    h("li", {}, status(severity, h("b", {}, `${members.join(", ")}:`)), " ", h("bdi", {}, prose(`${text}.`))),
  );
  return h(
    `div.verdict.${severity}`,
    { "data-key": "verdict" },
    // Only the headline is announced: the figures below it change every second.
    h(
      "div.summary",
      {},
      h("h1", { "aria-live": "polite" }, status(severity, headline)),
      h("p", {}, prose(detail)),
    ),
    items.length > 0 && h("ul", {}, items),
    staleness(feed),
  );
}

function staleness(feed: Feed<Overview>): Child {
  const { data, receivedMs } = feed;
  if (data === undefined || (isLive(feed) && data.staleness === null)) return undefined;
  const why = isLive(feed)
    ? `${data.member} ${data.staleness}, so its keys, elections and timeline may be out of date.`
    : `What is below is from ${timeOfDay(receivedMs)}, ${duration(Date.now() - receivedMs)} ago. The rest of the cluster may be well.`;
  const others = data.members.filter((each) => each.name !== data.member && dashboardOf(each));
  const links = others.map((each, at) => [at > 0 && ", ", h("a", { href: dashboardOf(each) }, each.name)]);
  return h("p.staleness", {}, h("b", {}, "Stale. "), why, links.length > 0 && [" Look from ", links, "."]);
}

/** A member names its own addresses, so anything but HTTP is left out. */
export function dashboardOf({ clientUrls }: MemberView): string | undefined {
  const url = clientUrls.find((each) => /^https?:\/\//.test(each));
  return url && `${url}/ui/`;
}
