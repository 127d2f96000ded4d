import { linkTo } from "../address.js";
import { type Child, h } from "../dom.js";
import { token } from "../session.js";
import { printable } from "../text.js";
import type { Overview } from "../wire.js";
import { elections } from "./elections.js";
import { keys } from "./keys.js";
import { login } from "./login.js";
import { nodes } from "./nodes.js";
import { overview } from "./overview.js";
import { type Scene, status } from "./parts.js";
import { timeline } from "./timeline.js";
import { banner, isLive, judge } from "./verdict.js";

const PAGES: readonly [page: string, title: string, view: (scene: Scene, data: Overview) => Child][] = [
  ["", "Overview", overview],
  ["elections", "Elections", elections],
  ["timeline", "Timeline", timeline],
  ["keys", "Keys", keys],
  ["nodes", "Nodes", nodes],
];

interface Choices {
  readonly loginFault: string | undefined;
  readonly theme: string;
}

/** The whole page. Every view has the verdict above it. */
export function frame(scene: Scene, { loginFault, theme }: Choices): { title: string; body: Element[] } {
  const feed = scene.feeds.read("overview");
  const { data, failure } = feed;
  const main = (...content: Child[]): Element => h("main", { tabindex: -1 }, content);
  if (failure?.status === 401 || failure?.status === 403) {
    const ended = token.value ? "your login has ended" : undefined;
    const why = loginFault ?? (failure.status === 403 ? failure.message : ended);
    return { title: "Log in · Tenure", body: [header(theme), main(login(why))] };
  }

  const [page = "", , view] = PAGES.find(([page]) => page === scene.page) ?? PAGES[0] ?? [];
  const verdict = judge(feed);
  const live = isLive(feed);
  const tabs = PAGES.map(([each, title]) =>
    h("a.tab", { href: linkTo(each), "aria-current": each === page && "page" }, title),
  );
  const source = data && [
    status(
      live ? (data.staleness ? "warning" : "good") : "critical",
      live ? "Live from " : "Last seen from ",
      h("b", {}, data.member),
    ),
    data.user !== null && h("bdi", {}, data.user),
    data.user !== null &&
      token.value &&
      h("button", { "data-action": "logOut", "data-key": "out" }, "Log out"),
  ];
  const age = live ? (data?.staleness ? "behind" : "live") : "stale";
  const content =
    data && h(`div.content.${age}${page && ".stored"}`, { "data-key": page }, view?.(scene, data));
  return {
    title: printable([verdict?.headline, data?.member, "Tenure"].filter(Boolean).join(" · ")),
    body: [
      header(theme, h("nav.tabs", { "aria-label": "Views" }, tabs), source),
      main(banner(verdict, feed), content),
    ],
  };
}

function header(theme: string, tabs?: Child, source?: Child): Element {
  return h(
    "header",
    {},
    h("button.skip", { "data-action": "skip" }, "Skip to content"),
    h("span.brand", {}, h("img", { src: "icon.svg", alt: "" }), "Tenure"),
    tabs,
    h("div.source", {}, source, h("button", { "data-action": "theme" }, `Theme: ${theme}`)),
  );
}
