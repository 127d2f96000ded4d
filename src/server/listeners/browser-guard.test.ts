import { expect, test, vi } from "vitest";
import { refuseForeignPage } from "./browser-guard.js";

const OWN = { host: "db.example", origin: "http://db.example", "sec-fetch-site": "same-origin" };
const BEHIND_TLS_PROXY = { ...OWN, origin: "https://db.example" };

test.each([
  ["serves", "GET", "/ui/main.js", OWN],
  ["serves", "GET", "/ui/main.js", BEHIND_TLS_PROXY],
  ["serves", "POST", "/v3/kv/put", { host: "unlisted.example" }],
  ["refuses", "GET", "/ui/api/keys", { host: "unlisted.example" }],
  ["refuses", "GET", "/ui/api/keys", { ...BEHIND_TLS_PROXY, "sec-fetch-site": "same-site" }],
  ["refuses", "GET", "/v1/kv/k", BEHIND_TLS_PROXY],
  ["refuses", "POST", "/v3/kv/put", OWN],
  ["refuses", "PUT", "/v1/kv/k", OWN],
])("a plain port on a network %s %s %s with %j", (verdict, method, url, headers) => {
  const request = { method, url, headers, socket: { localAddress: "192.0.2.1" } };
  const response = { writeHead: vi.fn(() => ({ end() {} })) };
  const refused = refuseForeignPage(request, response, { names: ["db.example"], always: false });
  expect(refused ? "refuses" : "serves").toBe(verdict);
});
