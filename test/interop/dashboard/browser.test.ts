import { request } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { serve } from "../../../dist/server/index.js";
import { makeDirectory } from "../../../harness/directory.js";
import { LOOPBACK, makePki, serverFlags } from "../../../harness/pki.js";
import { ANN, ROOT, secured } from "../../support/auth.js";
import { clientOf } from "../../support/commands.js";
import { callConsul } from "../../support/consul.js";
import { isolated } from "../../support/isolated.js";
import { freeUrl, leaderOf, started } from "../../support/members.js";
import { focused, shown, tabTo, useBrowser } from "./harness.js";

const MARKUP = '<img src=x onerror="alert(1)">';
/** Like the default, it only catches a hang. */
const MANY_STEPS = { timeout: 180_000 };
const PHONE = { viewport: { width: 320, height: 640 } };

function scratch() {
  const directory = makeDirectory();
  onTestFinished(directory.remove);
  return directory.path;
}

async function embedded() {
  const urls = { listenClientUrls: await freeUrl(), listenPeerUrls: await freeUrl() };
  const server = await serve({ dataDir: scratch(), ...urls, logLevel: "silent" });
  onTestFinished(() => server.close());
  return { url: urls.listenClientUrls, client: await clientOf(server.endpoints) };
}

async function holdInConsul(url, key, value) {
  const { ID } = await (
    await fetch(`${url}/v1/session/create`, { method: "PUT", body: '{"TTL":"600s"}' })
  ).json();
  expect(
    await (await fetch(`${url}/v1/kv/${key}?acquire=${ID}`, { method: "PUT", body: value })).json(),
  ).toBe(true);
}

isolated(import.meta.url, () => {
  const open = useBrowser();

  test("a Consul session with no TTL is listed until it is destroyed as the page says", async () => {
    const { url } = await embedded();
    const call = (...request) => callConsul({ url }, "PUT", ...request);
    await holdInConsul(url, "timed", "");
    const { ID } = await call("session/create", { Name: MARKUP });
    await call(`kv/jobs/backup?acquire=${ID}`);
    const page = await open(`${url}/ui`);
    await shown(page, ".sessions tbody").toMatch(new RegExp(`^${ID} <img src=x .*> \\S+ jobs/backup$`));
    const command = await page.locator("[aria-label='Consul sessions with no TTL'] code").innerText();
    expect(command).toBe(`curl -X PUT ${url}/v1/session/destroy/ID`);
    await call(`session/destroy/${ID}`);
    await shown(page, ".sessions").toBe("");
  });

  test("a follower's page follows a failover, a lost quorum, its own freeze and the recovery", {
    timeout: 180_000,
  }, async () => {
    const members = await started(3);
    const leader = await leaderOf(members);
    const [viewer, other] = members.filter((each) => each !== leader);
    const client = await clientOf(members);
    const { token } = await client.lock("scheduler", { id: "web-1", ttl: 120_000 });
    client.lock("scheduler", { id: "web-2", ttl: 120_000 }).catch(() => {});
    const page = await open(`${viewer.url}/ui`);
    await shown(page, ".verdict").toMatch(/^Healthy\s+3 of 3 voters are healthy/);
    await shown(page, ".members tbody").toMatch(/^(.* healthy .* agrees .*\n?){3}$/);
    await shown(page, ".elections tbody").toMatch(
      new RegExp(`scheduler web-1 ${token} .* of 2 min\\s+web-2`),
    );
    await shown(page, "[aria-label=Requests]").toContain(`from ${viewer.name}'s own clients`);
    await shown(page, ".entries tbody").toContain(`${leader.name} leads the cluster`);
    const terms = page.locator(".lane[data-key=leader] .bar");
    await terms.first().waitFor();
    // The drawing reads events apart from the list, and must agree with it however late they come.
    await page.route("**/api/timeline?only=event", (route) => route.abort());

    await leader.kill();
    await shown(page, "h1").toBe(`Serving without ${leader.name}`);
    await shown(page, ".entries tbody").toContain(`${leader.name} led before`);
    expect(await terms.count()).toBeGreaterThan(1);
    await page.unrouteAll();

    other.freeze();
    await shown(page, ".verdict").toMatch(/^No quorum.*Stale\. \w has no leader/s);
    await page.reload();
    await shown(page, ".elections tbody").toContain("scheduler web-1");
    await expect.poll(() => page.title(), { timeout: 30_000 }).toBe(`No quorum · ${viewer.name} · Tenure`);

    viewer.freeze();
    await shown(page, ".verdict").toMatch(/does not answer.*frozen.*Stale\. What is below is from/s);
    expect(
      await page.locator(".staleness").getByRole("link", { name: other.name }).getAttribute("href"),
    ).toBe(`${other.url}/ui/`);
    for (const member of [viewer, other]) member.thaw();
    await leader.start();
    await shown(page, "h1").toBe("Healthy");
    await viewer.kill();
    await shown(page, ".verdict").toContain("The connection failed");
  });

  test(
    "an embedded member shows users' bytes as text in every view, within a phone's width",
    MANY_STEPS,
    async () => {
      const { url, client } = await embedded();
      const odd = `${MARKUP}\u202e\x07${"w".repeat(80)}`;
      const spelt = odd.replace("\u202e\x07", "\\u{202e}\\x07");
      const status = { address: odd, version: "1" };
      const record = { format: 1, state: odd, status, roles: [odd], labels: { [odd]: odd }, updatedAt: odd };
      await client.kv.put(odd, `<script>alert(1)</script>\n${odd}`);
      await client.kv.put(`_curator/main/nodes/${odd}`, JSON.stringify(record));
      await client.kv.put("binary", Buffer.alloc(40_000, "\xff\0\x01A", "latin1"));
      await client.lock(`lock ${odd}`, { id: MARKUP, ttl: 120_000 });
      await holdInConsul(url, "service/leader", odd);

      const page = await open(`${url}/ui/`, PHONE);
      const check = async (selector, text) => {
        await shown(page, selector).toContain(text);
        expect(await page.locator("main :is(img, script)").count()).toBe(0);
        expect(await page.locator("body").textContent()).not.toMatch(/\u202e|(?!\n)\p{Cc}/u);
        expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
      };
      const follow = (name) => page.getByRole("link", { name }).first().click();
      await check(".entries", MARKUP);
      await follow("Elections");
      await check(".elections", `service/leader Consul\n${spelt}`);
      await follow("lock <img");
      await check(".queue", MARKUP);
      await follow("Nodes");
      await check(".nodes", `${spelt}=${spelt}`);
      await follow("Keys");
      await check(".keys", "binary ff 00 01 41");
      await follow(/^<img/);
      await check("pre", `<script>alert(1)</script>\n${spelt}`);
      await page.goBack();
      await follow("binary");
      await follow("Next part");
      await check("pre", "00008000 ff 00 01 41");
      await follow("Keys");
      await follow("Consul");
      await follow("service/");
      await check(".keys", spelt);
    },
  );

  test(
    "the keyboard reaches everything, and updates keep its focus, what it typed and a selection",
    MANY_STEPS,
    async () => {
      const { url, client } = await embedded();
      await Promise.all(
        Array.from({ length: 120 }, (_, at) => client.kv.put(`jobs/${100 + at}`, `value ${at}`)),
      );
      const page = await open(`${url}/ui/`, { colorScheme: "dark" });
      const press = async (name) => {
        await tabTo(page, name);
        await page.keyboard.press("Enter");
      };
      const change = async (key) => {
        await client.kv.put(key, "new");
        await shown(page, ".keys tbody").toContain(`${key.replace("jobs/", "")} new`);
      };
      await shown(page, "h1").toBe("Healthy");
      await press("Keys");
      const background = () =>
        page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
      const dark = await background();
      await press("Theme: auto");
      expect(await background()).not.toBe(dark);
      await tabTo(page, "prefix");
      await page.keyboard.type("jo");
      await change("first");
      await page.keyboard.type("bs/\n");
      await shown(page, ".keys tbody").toContain("199 value 99");

      await tabTo(page, "101");
      await page
        .getByText("value 2", { exact: true })
        .evaluate((cell) => getSelection().selectAllChildren(cell));
      await change("jobs/000");
      expect([await focused(page), await page.evaluate(() => `${getSelection()}`)]).toEqual([
        "101",
        "value 2",
      ]);
      await page.getByRole("link", { name: "Next page" }).press("Enter");
      await shown(page, ".keys tbody th").toMatch(/^199\n(\d+\n){19}219$/);
      await press("200");
      await shown(page, "pre").toBe("value 100");
    },
  );

  test("with auth on, a user logs in and sees only their own keys, and the page can write nothing", async () => {
    const { members, endpoints } = await secured("tenure", 1);
    const [{ url }] = members;
    const root = await clientOf(endpoints, { auth: ROOT });
    for (const name of ["ann/a", "bob/b"]) await root.kv.put(name, "v");
    const page = await open(`${url}/ui/#/keys`);
    const logIn = async ({ user, password }) => {
      await page.getByLabel("User").fill(user);
      await page.getByLabel("Password").fill(password);
      await page.keyboard.press("Enter");
    };
    await logIn({ ...ANN, password: "wröng" });
    await shown(page, "[role=alert]").toBe("The user or the password is wrong.");
    await logIn(ROOT);
    await shown(page, ".keys tbody th").toBe("ann/\nbob/");

    const token = await page.evaluate(() => sessionStorage.getItem("tenure-viewer-token"));
    const writes = [
      ["POST", "/v3/kv/put", '{"key":"eA=="}'],
      ["POST", "/v3/auth/authenticate", JSON.stringify({ name: "root", password: ROOT.password })],
      ["PUT", "/v1/kv/x", "x"],
      ["DELETE", "/v1/kv/x", ""],
      ["POST", "/tenure/v1/members/remove", '{"member":"a"}'],
    ];
    for (const [method, path, body] of writes) {
      const send = async ([path, options]) => (await fetch(path, options)).json();
      const answer = await page.evaluate(send, [path, { method, body, headers: { authorization: token } }]);
      expect(answer, path).toMatchObject({ kind: "origin" });
    }
    const outside = await fetch(`${url}/v3/kv/put`, {
      method: "POST",
      body: writes[0][2],
      headers: { authorization: token },
    });
    expect([outside.status, await page.context().cookies()]).toEqual([401, []]);

    await page.getByRole("button", { name: "Log out" }).click();
    await logIn(ANN);
    await shown(page, ".keys tbody th").toBe("ann/");
    await page.reload();
    await shown(page, "header").toContain("ann");
  });

  test("a client certificate is a login", async () => {
    const pki = await makePki(scratch());
    const [server, ann, url] = [
      await pki.issue("a", LOOPBACK),
      await pki.issue("ann"),
      (await freeUrl()).replace("http", "https"),
    ];
    const flags = [...serverFlags(server), "--client-cert-auth"];
    const {
      members: [member],
    } = await secured("tenure", 1);
    await member.kill("SIGTERM");
    member.command.push(...flags, "--listen-client-urls", `${member.url},${url}`);
    await member.start();
    const clientCertificates = [{ origin: url, certPath: ann.cert, keyPath: ann.key }];
    const page = await open(`${url}/ui/`, { clientCertificates, ignoreHTTPSErrors: true });
    await shown(page, "header").toMatch(/Live from a\s+ann\s+Theme/);
  });

  test("the page's files are served under a strict policy, and nothing else is", async () => {
    const { url } = await embedded();
    const get = (path, headers = {}) =>
      new Promise((resolve) => request(url, { path, headers }, (answer) => resolve(answer.resume())).end());
    const policy = (await get("/ui/")).headers["content-security-policy"];
    expect(policy).toMatch(/^default-src 'none';.*frame-ancestors 'none'.*require-trusted-types-for/);
    expect(policy).not.toContain("unsafe");
    for (const path of ["/ui/../cli/main.js", "/ui/%2e%2e/cli/main.js", "/ui/api/none", "/uix"])
      expect((await get(path)).statusCode, path).toBe(404);
    for (const headers of [{ host: "rebound.example" }, { "sec-fetch-site": "cross-site" }])
      expect((await get("/ui/api/keys", headers)).statusCode).toBe(403);
  });
});
