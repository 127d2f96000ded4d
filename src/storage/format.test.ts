import { expect, test } from "vitest";
import { bytesOf, CONFIGURATION, entriesOf, Machine } from "./storage.fixture.js";

// A directory in format 1. Users have such directories, so these bytes must never be brought up to date.
const FILES = {
  "log-0000000000000001": [
    "c2928b266e8266c10000000000000000000000000000000000000000000000000000000000000000c2928b264ad4a13b",
    "9551e01d3000000000000000000000000000000000000000020000000000000002000000000000000103000000314032",
    "0200000000000000010300000032403202000000000000000103000000334032",
  ],
  manifest: [
    "74656e757265206461746120666f726d617420310a0a026d6512090801102b1d9838223e1a0e080111e64d7edfc2928b",
    "2618800120012802d94c6b71",
  ],
  "snapshot-0000000000000001": [
    "14000000c393951e080110021a0e0a0c090700000000000000220161070000009838223e73746174652031",
  ],
};
/** The start of each block of the vote file. */
const VOTES = [
  "20cac1a3000000000000000000000000000000000000000000000000",
  "20cac1a3000000000000000000000000000000000000000000000000",
  "7d8381af010000000000000002000000000000000700000000000000",
  "7d8381af010000000000000002000000000000000700000000000000",
];

test("a directory in format 1 can be read", async () => {
  const machine = new Machine();
  const files = { ...FILES, vote: VOTES.map((copy) => copy.padEnd(2 * 4096, "0")) };
  for (const [name, hex] of Object.entries(files))
    await machine.tamper(name, Buffer.from(hex.join(""), "hex"));
  expect(await machine.open()).toEqual({
    identity: bytesOf("me"),
    vote: { term: 2, votedFor: 7n },
    snapshot: { index: 1, term: 2, configuration: CONFIGURATION },
    chunks: [bytesOf("state 1")],
    entries: entriesOf(2, 3, 2),
    commitIndex: 2,
  });
  expect(new TextDecoder().decode(machine.disk.contents().get("manifest"))).toMatch(
    /^tenure data format 1\n/,
  );
});
