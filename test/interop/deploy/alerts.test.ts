import { X509Certificate } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { LOOPBACK, makePki } from "../../../harness/pki.js";
import { startCluster } from "../../../harness/servers.js";
import { freeUrl } from "../../support/members.js";
import { scratchDirectory } from "../../support/scratch.js";
import { mutual, secureCluster } from "../tls/harness.js";
import { answers, makeShell, PATIENTLY, read } from "./harness.js";

const [{ rules }] = parse(read("deploy/alerts.yaml")).groups;

/** A sample a minute, for a quarter of an hour. */
const steady = (value) => `${value}x15`;
const rising = (step) => `0+${step}x15`;
const slow = (name, labels, limit) => (fast) => ({
  [`${name}_bucket{${labels}le="${limit}"}`]: rising(fast),
  [`${name}_bucket{${labels}le="4"}`]: rising(100),
  [`${name}_bucket{${labels}le="+Inf"}`]: rising(100),
});
const one = (series) => (values) => ({ [series]: values });
const alarm = (kind) => [one(`tenure_alarm{kind="${kind}"}`), steady(1), "_x15"];
const serving = (count) => ({
  tenure_voters: steady(3),
  ...Object.fromEntries(
    [0, 1, 2].map((n) => [`tenure_has_leader{instance="${n}"}`, steady(Number(n < count))]),
  ),
});

/** For each alert: its series from a value, a value that fires it, and one that comes close. */
const CASES = {
  TenureMemberDown: [one('up{job="tenure"}'), steady(0), "1x13 0 0"],
  TenureNoLeader: [one("tenure_has_leader"), steady(0), "1x14 0"],
  TenureNoSpareVoter: [serving, 2, 3],
  TenureLeaderChanges: [one("tenure_leader_changes_total"), rising(1), "1x10 2 3 4 4 4"],
  TenureFollowerBehind: [one("tenure_follower_lag_entries"), steady(20_000), "0x13 20000 20000"],
  TenureDiskSlow: [slow("tenure_log_write_seconds", "", 0.128), 90, 100],
  TenureDiskStalled: [one("tenure_disk_stalled"), steady(1), "0x14 1"],
  TenureRenewalsSlow: [slow("tenure_request_seconds", 'kind="renew",', 0.5), 90, 100],
  TenureRefusals: [one("tenure_refusals_total"), rising(1), "0x10 9x4"],
  TenureCertificateExpiring: [
    (expiry) => ({
      tenure_certificate_start_time_seconds: steady(0),
      tenure_certificate_expiry_time_seconds: steady(expiry),
    }),
    990,
    1010,
  ],
  TenureQuotaNear: [(used) => ({ tenure_data_bytes: steady(used), tenure_quota_bytes: steady(100) }), 81, 80],
  TenureNoSpace: alarm("no-space"),
  TenureQuarantined: alarm("quarantined"),
  TenureNoMajority: alarm("no-majority"),
  TenureRepeatedRepair: alarm("repeated-repair"),
  TenureDamagedFiles: alarm("damaged-files"),
  TenureRepaired: [one("tenure_repairs_total"), "0x10 1x4", steady(1)],
};

test("promtool accepts the rules, and each fires when it should and not before", async () => {
  const { cwd, sh } = makeShell();
  expect(await sh("promtool check rules --lint-fatal deploy/alerts.yaml")).toContain(`${rules.length} rules`);
  expect(Object.keys(CASES)).toEqual(rules.map(({ alert }) => alert));
  const tests = Object.entries(CASES).flatMap(([alert, [seriesOf, ...values]]) =>
    values.map((value, index) => ({
      interval: "1m",
      input_series: Object.entries(seriesOf(value)).map(([series, values]) => ({ series, values })),
      promql_expr_test: [
        {
          expr: `count(ALERTS{alertname="${alert}", alertstate="firing"})`,
          eval_time: "15m",
          exp_samples: index === 0 ? [{ labels: "{}", value: 1 }] : [],
        },
      ],
    })),
  );
  writeFileSync(join(cwd, "tests.json"), JSON.stringify({ rule_files: ["deploy/alerts.yaml"], tests }));
  expect(await sh("promtool test rules tests.json")).toMatch(/SUCCESS/);
});

test("each alert links to its section of the page, and each kind of alarm has an alert", () => {
  for (const { alert, annotations } of rules) {
    expect(annotations.runbook_url).toBe(`docs/operations.md#${alert.toLowerCase()}`);
    expect(read("docs/operations.md")).toContain(`\n### ${alert}\n`);
  }
  const [, kinds] = /interface AlarmReport.*?readonly kind:(.*?);/s.exec(read("src/protocol/admin.ts"));
  const watched = rules.flatMap(({ expr }) => /tenure_alarm\{kind=(".*?")/.exec(expr)?.[1] ?? []);
  expect(watched.sort()).toEqual(kinds.match(/".*?"/g).sort());
});

test("every series in a rule is one that a real member has", async () => {
  const files = await (await makePki(scratchDirectory())).issue("m", { ...LOOPBACK, days: [-1, 2] });
  const cluster = await startCluster("tenure", 2, ["--quota-backend-bytes", "1"]);
  onTestFinished(() => cluster.remove());
  const metricsUrl = await freeUrl();
  const flags = [...mutual(files), "--listen-metrics-urls", metricsUrl];
  await secureCluster("tenure", 1, flags, files);
  const urls = [...cluster.members.map(({ url }) => url), metricsUrl];
  const lease = `etcdctl --endpoints ${cluster.endpoints} lease`;
  await makeShell().sh(`${lease} keep-alive --once $(${lease} grant 600 | cut -d " " -f 2)`);
  // Only a real fault raises the other alarms.
  const selectors = rules.flatMap(({ expr }) => [...expr.matchAll(/(tenure_\w+)(?:\{(\w+="[^"]*")\})?/g)]);
  const wanted = selectors.filter(([, name, label]) => name !== "tenure_alarm" || label.includes("no-space"));
  const missing = async () => {
    const pages = await Promise.all(urls.map((url) => answers(`${url}/metrics`, 200)));
    const absent = ([, name, label = ""]) => !new RegExp(`^${name}[{ ].*${label}`, "m").test(pages.join(""));
    return wanted.filter(absent).map(([selector]) => selector);
  };
  expect(wanted.length).toBeGreaterThan(10);
  await expect.poll(missing, { ...PATIENTLY, timeout: 30_000 }).toEqual([]);
  const { validFrom, validTo } = new X509Certificate(readFileSync(files.cert));
  const page = await answers(`${metricsUrl}/metrics`, 200);
  expect(page).toContain(`_start_time_seconds{use="client"} ${Date.parse(validFrom) / 1000}\n`);
  expect(page).toContain(`_expiry_time_seconds{use="client"} ${Date.parse(validTo) / 1000}\n`);
});
