// Addresses beyond loopback, in a network namespace that leads nowhere.
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { TENURE } from "../../../harness/servers.js";
import { ok, run } from "../../support/commands.js";
import { scratchDirectory } from "../../support/scratch.js";

const ROOT = fileURLToPath(new URL("../../..", import.meta.url));
const PAGE = readFileSync(join(ROOT, "docs/security.md"), "utf8");
const blocks = (language) =>
  [...PAGE.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"))]
    .map(([, block]) => block)
    .join("");
const LIMIT = { timeout: 180_000 };

/** Everything that the script starts ends with it. */
function inNamespace(script, variables = {}) {
  const cwd = scratchDirectory();
  symlinkSync(TENURE, join(cwd, "tenure"));
  const network = "ip link set lo up; for n in 1 2 3; do ip address add 10.0.0.$n/32 dev lo; done";
  writeFileSync(join(cwd, "script"), `${network}\n${script}`);
  const env = { PATH: `${cwd}:${process.env.PATH}`, ...variables };
  const flags = ["--map-root-user", "--net", "--pid", "--fork", "--kill-child"];
  return ok(
    run("unshare", [...flags, "sh", "-e", "script"], { cwd, env, timeout: 170_000, killSignal: "SIGKILL" }),
  );
}

test("the examples of docs/security.md work, in the order of the page", LIMIT, async () => {
  const library = `export TENURE_CACERT=$PWD/$TENURE_CACERT TENURE_CERT=$PWD/$TENURE_CERT TENURE_KEY=$PWD/$TENURE_KEY
    cd "$ROOT"; node --input-type=module --eval "$CODE"`;
  const printed = await inNamespace(blocks("sh") + library, { ROOT, CODE: blocks("js") });
  expect(printed).toMatch(/ca\.crt.* serves, .*stored at revision \d{16}.*root\.crt.*\nhello\n$/s);
});

test("with TLS alone, other machines are served only while authentication is enabled", LIMIT, async () => {
  const printed = await inNamespace(`
    tenure certs a=10.0.0.1 >/dev/null
    ip route replace local 10.0.0.1 dev lo src 10.0.0.2 table local
    tenure serve --listen-client-urls https://0.0.0.0:2379 --advertise-client-urls https://10.0.0.1:2379 \\
      --cert-file certs/a.crt --key-file certs/a.key --bcrypt-cost 4 >/dev/null 2>&1 &
    export TENURE_CACERT=certs/ca.crt
    afar() { tenure "$@" --endpoints 10.0.0.1:2379 --user root:secret 2>&1 || true; }
    until tenure put k v >/dev/null 2>&1; do sleep 1; done
    echo "1 $(afar get k)"
    echo "2 $(afar member list)"
    echo secret | tenure user add root >/dev/null
    tenure auth enable >/dev/null
    echo "3 $(afar get k)"
    afar watch k --from-revision 1 >watched &
    until grep -q v watched; do sleep 0.1; done
    echo "4 $(afar auth disable)"
    echo "5 $(afar get k)"
    until grep -q "only its own machine" watched; do sleep 0.1; done`);
  const turnedAway = expect.stringMatching(/serves only its own machine until authentication is enabled/);
  expect(printed.trimEnd().split("\n")).toEqual([
    turnedAway,
    turnedAway,
    "3 v",
    "4 Authentication is off.",
    turnedAway,
  ]);
});
