// docs/limits.md against the code.
import { readFileSync } from "node:fs";
import { maxHeaderSize } from "node:http";
import { expect, test } from "vitest";
import { VALUE_MAX_BYTES } from "../src/api/consul/call.js";
import { KEY_MAX_BYTES, STEPS_MAX } from "../src/api/consul/txn.js";
import { WAITERS_MAX } from "../src/api/consul/waiters.js";
import { OPEN_MAX_CALLS } from "../src/api/etcd/batch.js";
import * as checks from "../src/api/etcd/checks.js";
import { VALUES_MAX } from "../src/api/etcd/gateway/json-values.js";
import { REQUESTS_MAX } from "../src/api/etcd/gateway/requests.js";
import { RESPONSE_MAX_BYTES } from "../src/api/etcd/gateway/responses.js";
import { RENEWALS_MAX } from "../src/api/etcd/keep-alive.js";
import { TTL_MAX_SECONDS, TTL_MIN_SECONDS } from "../src/api/etcd/lease.js";
import { FIELDS_MAX } from "../src/api/etcd/method.js";
import { TXN_SCAN_MAX } from "../src/api/etcd/read-cost.js";
import { KEY_HEAP_BYTES } from "../src/api/response-limit.js";
import { DEPTH_MAX } from "../src/base/nesting.js";
import { LIMIT_NAMES } from "../src/base/refusals.js";
import { RENEWALS_PENDING_MAX } from "../src/member/leases/renewals.js";
import { DEFAULT_SETTINGS as settings } from "../src/member/settings.js";
import { UNREAD_ANSWERS_MAX } from "../src/member/watches/answers.js";
import { STREAM_WATCHES_MAX } from "../src/member/watches/stream.js";
import { QUEUE_MAX, WAIT_EXPECTED_MAX_MS, WAIT_MAX_MS } from "../src/member/writes/admission/admission.js";
import { BLOCK_MAX_BYTES, CONTINUATIONS_MAX } from "../src/net/http2/frame-parser.js";
import { ACKNOWLEDGEMENTS_MAX } from "../src/net/http2/frame-writer.js";
import { IDLE_FRAMES_MAX, OUTPUT_MAX_BYTES } from "../src/net/http2/session.js";
import { BATCH_MAX_BYTES, BATCH_MAX_CALLS } from "../src/protocol/batch.js";
import { heldBytesIn, settingsFitting } from "../src/server/config/memory.js";
import { BODY_PER_MESSAGE_BYTE } from "../src/server/listeners/gateway-connection.js";
import { CLIENT_LIMITS as port } from "../src/server/listeners/grpc/limits.js";
import { SHOWN_MAX_BYTES } from "../src/state/consul/steps.js";

const [MIB, GIB] = [2 ** 20, 2 ** 30];
const UNITS = { KiB: 1024, MiB: MIB, GiB: GIB, s: 1000, h: 3_600_000 };

const [limits, shares] = readFileSync(new URL("../docs/limits.md", import.meta.url), "utf8")
  .match(/(^\|.*\n)+/gm)
  .map((table) =>
    table
      .trimEnd()
      .split("\n")
      .slice(2)
      .map((row) =>
        row
          .split("|")
          .slice(1)
          .map((cell) => cell.trim()),
      ),
  );

/** In bytes and milliseconds. */
const figuresIn = (cell) =>
  Array.from(
    cell.matchAll(/(\d[\d,.]*)(?: ([KMG]iB|s|h)\b)?/g),
    ([, number, unit]) => Number(number.replaceAll(",", "")) * (UNITS[unit] ?? 1),
  );

test("each row of the table has the figures of the code", () => {
  expect(port.headersMaxBytes).toBe(maxHeaderSize);
  expect(limits.map(([name, figures]) => [name, ...figuresIn(figures)])).toEqual(
    [
      ["A write request", checks.WRITE_MAX_BYTES, checks.REQUEST_CEILING_BYTES],
      ["Any request message", port.messageMaxBytes - checks.WRITE_MAX_BYTES],
      ["Fields", FIELDS_MAX, VALUES_MAX],
      ["A body", BODY_PER_MESSAGE_BYTE, REQUESTS_MAX, DEPTH_MAX],
      ["metadata", port.headersMaxBytes],
      ["Consul: a value", VALUE_MAX_BYTES, KEY_MAX_BYTES],
      ["Consul: operations", STEPS_MAX],
      ["Each list", checks.TXN_LIST_MAX],
      ["nested", checks.TXN_DEPTH_MAX, checks.TXN_TOTAL_MAX],
      ["cover", TXN_SCAN_MAX],
      ["A response", settings.responseMaxBytes + 1],
      ["through the gateway", RESPONSE_MAX_BYTES],
      ["listed", SHOWN_MAX_BYTES],
      ["Keys, values", settings.quotaBytes],
      ["History", settings.historyMaxBytes, settings.historyMaxAgeMs],
      ["Leases and sessions", settings.leasesMax],
      ["TTL", 1000 * Number(TTL_MIN_SECONDS), 1000 * Number(TTL_MAX_SECONDS)],
      ["Watches on a member", settings.watchesMax],
      ["Watches on a stream", STREAM_WATCHES_MAX, UNREAD_ANSWERS_MAX],
      ["blocking queries", WAITERS_MAX],
      ["Writes that", QUEUE_MAX, settings.queueMaxBytes, WAIT_EXPECTED_MAX_MS, WAIT_MAX_MS],
      ["renewals", RENEWALS_MAX, RENEWALS_PENDING_MAX],
      ["Connections", port.connectionsMax],
      ["Open calls on", port.streamsMax],
      ["Cancelled calls", port.abandonedMax],
      ["HTTP/2", BLOCK_MAX_BYTES, CONTINUATIONS_MAX, IDLE_FRAMES_MAX, ACKNOWLEDGEMENTS_MAX, OUTPUT_MAX_BYTES],
      ["A batch", BATCH_MAX_CALLS, BATCH_MAX_BYTES, OPEN_MAX_CALLS],
      ["Unread unary", port.unsentMaxBytes],
      ["on each API", port.heldMaxBytes],
      ["to arrive", port.arrivalMaxMs],
      ["stops", port.closeMaxMs],
      ["Log kept", settings.logKeptBytes, settings.logPinnedBytes],
    ].map(([words, ...figures]) => [expect.stringContaining(words), ...figures]),
  );
});

test("the table names every label of the refusals, and no other", () => {
  const labels = new Set(limits.map((row) => row[4].replaceAll("`", "")).filter(Boolean));
  expect(labels).toEqual(new Set(LIMIT_NAMES));
});

test.each([
  ["the heap", 2, { heapLimitBytes: 256 * MIB, processBytes: 64 * GIB }],
  ["a control group", 2, { heapLimitBytes: 4 * GIB, processBytes: 512 * MIB }],
  ["a large heap", 3, { heapLimitBytes: 4 * GIB, processBytes: 64 * GIB }],
])("the shares of memory are as shown, when %s sets the limit", (_, column, memory) => {
  const fitted = settingsFitting(memory);
  expect(shares.flatMap((row) => figuresIn(row[column]))).toEqual([
    ...[fitted.quotaBytes, fitted.historyMaxBytes, fitted.leasesMax, fitted.watchesMax, fitted.queueMaxBytes],
    Math.floor(fitted.responseHeapBytes / KEY_HEAP_BYTES),
    Math.min(port.heldMaxBytes, heldBytesIn(memory)),
  ]);
});

test("a quota that does not fit is lowered, and fits once the advice is followed", () => {
  const { quotaBytes, quotaNotice } = settingsFitting(
    { heapLimitBytes: 256 * MIB, processBytes: GIB },
    2 * GIB,
  );
  expect(quotaBytes).toBe(58 * MIB);
  const [, processMib, heapMib] = /give it (\d+) MiB and .*size=(\d+)/.exec(quotaNotice);
  expect(heapMib).toBe("8216");
  expect(
    settingsFitting({ heapLimitBytes: heapMib * MIB, processBytes: processMib * MIB }, 2 * GIB),
  ).toMatchObject({
    quotaBytes: 2 * GIB,
    quotaNotice: undefined,
  });
});
