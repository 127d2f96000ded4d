import { X509Certificate } from "node:crypto";
import { readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { makeCertificates } from "../../src/cli/certs/directory.js";
import { scratchDirectory } from "../support/scratch.js";
import { Scene } from "./harness.js";

const contentsOf = (dir) =>
  Object.fromEntries(readdirSync(dir).map((name) => [name, readFileSync(join(dir, name), "utf8")]));

test("certificates are added and renewed under one CA, and no key is ever replaced", async () => {
  const dir = join(scratchDirectory(), "certs");
  const make = (subjects, renew = false) => makeCertificates({ dir, subjects, days: 9999, renew });
  await make([{ name: "a", hosts: ["10.0.0.1", "fd00::1", "a.example"] }, { name: "root" }]);
  const before = contentsOf(dir);
  expect(["", "ca.key", "a.key"].map((name) => statSync(join(dir, name)).mode & 0o777)).toEqual([
    0o700, 0o600, 0o600,
  ]);

  await expect(
    make([
      { name: "b", hosts: [] },
      { name: "a", hosts: [] },
    ]),
  ).rejects.toThrow(/a.crt exists.*--renew/);
  await expect(make([{ name: "root", hosts: [] }], true)).rejects.toThrow(/root is a client/);
  expect(contentsOf(dir)).toEqual(before);

  await make([{ name: "a", hosts: [] }], true);
  const after = contentsOf(dir);
  expect(Object.keys(after).filter((name) => after[name] !== before[name])).toEqual(["a.crt"]);
  const [ca, old, renewed] = [after["ca.crt"], before["a.crt"], after["a.crt"]].map(
    (pem) => new X509Certificate(pem),
  );
  expect([renewed.verify(ca.publicKey), renewed.validTo]).toEqual([true, ca.validTo]);
  expect(renewed.subjectAltName).toBe(old.subjectAltName);
  expect(renewed.checkIP("fd00::1") && renewed.checkIP("::1") && renewed.checkHost("a.example")).toBeTruthy();

  rmSync(join(dir, "ca.key"));
  await expect(make([{ name: "c" }])).rejects.toThrow(/the key of .*ca.crt is not in/);
});

test.for([
  [["CA"], /two certificates would be called CA/],
  [["a=https://10.0.0.1:2379"], /leave out the scheme and port/],
  [["--client", "../x"], /is not a name/],
])("certs %j is refused", async ([words, message], context) => {
  const { code, stderr } = await new Scene(context, "").run(["certs", ...words]);
  expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
});
