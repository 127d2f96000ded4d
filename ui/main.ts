// Draws the whole page afresh from the address and the feeds whenever either changes, and patches it in.
import { currentAddress, linkTo } from "./address.js";
import { Feeds } from "./feeds.js";
import { patch } from "./patch.js";
import { logIn, stored, token } from "./session.js";
import { fromTyped } from "./text.js";
import { frame } from "./views/frame.js";

const TICK_MS = 1000;
const THEMES = ["auto", "light", "dark"];

const feeds = new Feeds(draw);
const theme = stored("localStorage", "tenure-theme");
let loginFault: string | undefined;

function draw(): void {
  const focused = document.activeElement;
  const { title, body } = frame({ feeds, ...currentAddress() }, { loginFault, theme: theme.value ?? "auto" });
  feeds.sweep();
  document.title = title;
  document.documentElement.dataset.theme = theme.value ?? "auto";
  patch(document.body, body);
  // A row that moved has lost the focus, and one that is gone would send the keyboard back to the top.
  if (focused instanceof HTMLElement && focused !== document.activeElement)
    (focused.isConnected ? focused : document.querySelector("main"))?.focus({ preventScroll: true });
}

function startAfresh(fault?: string): void {
  loginFault = fault;
  if (fault === undefined) feeds.clear();
  draw();
}

const ACTIONS: Readonly<Record<string, () => void>> = {
  skip: () => document.querySelector("main")?.focus(),
  theme() {
    theme.value = THEMES[(THEMES.indexOf(theme.value ?? "auto") + 1) % THEMES.length] ?? null;
    draw();
  },
  logOut() {
    token.value = null;
    startAfresh();
  },
};

document.addEventListener("click", ({ target }) => {
  if (target instanceof Element) ACTIONS[target.closest("button")?.dataset.action ?? ""]?.();
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!(event.target instanceof HTMLFormElement)) return;
  const fields = new FormData(event.target);
  const field = (name: string): string => `${fields.get(name)}`;
  const { page, query } = currentAddress();
  if (fields.has("password")) void logIn(field("user"), field("password")).then(startAfresh);
  else location.hash = linkTo(page, { api: query.api, prefix: fromTyped(field("prefix")) });
});

addEventListener("hashchange", () => {
  draw();
  scrollTo(0, 0);
});
setInterval(() => document.hidden || draw(), TICK_MS);
document.body.replaceChildren();
draw();
