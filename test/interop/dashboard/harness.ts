import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { assertIsolated } from "../../support/isolated.js";
import { programPath } from "../../support/programs.js";

const WAIT_MAX_MS = 30_000;
const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** One browser for a file. Returns the way to open a page, which fails its test on any script error or breach of policy. */
export function useBrowser() {
  let browser: Browser;
  beforeAll(async () => {
    assertIsolated();
    const executablePath = process.env.TEST_TENURE_CHROMIUM || programPath("chromium");
    browser = await chromium.launch({ executablePath, args: QUIET });
  });
  afterAll(() => browser?.close());
  return async (url, options = {}) => {
    const page = await browser.newPage(options);
    const faults = [];
    page.setDefaultTimeout(WAIT_MAX_MS);
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()));
    page.on(
      "request",
      (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()),
    );
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    return page;
  };
}

/** For matchers on the visible text of all that a selector finds, which wait until they hold. */
export function shown(page, selector) {
  const read = async () => (await page.locator(selector).allInnerTexts()).join("\n").replace(/[ \t]+/g, " ");
  return expect.poll(read, { timeout: WAIT_MAX_MS, interval: 100 });
}

export const focused = (page) =>
  page.evaluate(() => document.activeElement.getAttribute("name") ?? document.activeElement.textContent);

/** Presses Tab until the control with this text or name has the focus. */
export async function tabTo(page, wanted) {
  for (let count = 0; count < 40; count++) {
    await page.keyboard.press("Tab");
    if ((await focused(page)) === wanted) return;
  }
  throw new Error(`Tab does not reach ${wanted}`);
}
