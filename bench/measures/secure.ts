// What TLS and authentication cost each program. If Tenure keeps as large a share of its throughput as etcd
// does, then its ratio to etcd is no worse with them than without.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { makeDirectory } from "../../harness/directory.js";
import { LOOPBACK, makePki, serverFlags } from "../../harness/pki.js";
import { type Cluster, type ServerProcess, startCluster } from "../../harness/servers.js";
import { AUTHENTICATE, PUT } from "../../src/client/engines/etcd/methods.js";
import { BOTH, check, type Measure, membersText, ratioAtLeast } from "../measure.js";
import { ask, leaderOf } from "../probe.js";
import { GETS, PUTS, QUICK_DIVISOR } from "./throughput.js";

const WORKS = [PUTS, GETS];
/** Not root, so that permissions are looked up. */
const USER = { name: "app", password: "password" };
const SET_UP = [
  ["user", "add", "root:password"],
  ["user", "add", `${USER.name}:${USER.password}`],
  ["role", "add", "app"],
  ["role", "grant-permission", "app", "--from-key", "readwrite", ""],
  ["user", "grant-role", USER.name, "app"],
  ["auth", "enable"],
];

export const SECURE = [secure(1), secure(3)];

function secure(members: number): Measure {
  return {
    name: `secure-${members}`,
    programs: BOTH,
    members,
    rounds: 3,
    fresh: true,
    figures: WORKS.flatMap(({ title }) => [
      { title: `${title} with TLS and auth, ${membersText(members)}`, unit: "per s" },
      { title: "as a share of those without", unit: "%", target: ratioAtLeast(1) },
    ]),
    round: (plain, quick) => withSecureTwin(plain, (leader) => compare(plain, leader, quick)),
  };
}

async function compare(plain: Cluster, guarded: ServerProcess, quick: boolean): Promise<number[]> {
  const open = await leaderOf(plain);
  const figures: number[] = [];
  for (const { send, count } of WORKS) {
    const rate = async (leader: ServerProcess): Promise<number> =>
      (await send(leader, quick ? count / QUICK_DIVISOR : count)).perSecond;
    if (!quick) for (const leader of [open, guarded]) await rate(leader);
    // In this order, a machine that drifts treats both alike.
    const [first, second, third, fourth] = [
      await rate(open),
      await rate(guarded),
      await rate(guarded),
      await rate(open),
    ];
    figures.push((second + third) / 2, (100 * (second + third)) / (first + fourth));
  }
  return figures;
}

/** h2load cannot show a certificate, so clients have TLS and a token. Peers have mutual TLS. */
async function withSecureTwin<T>(plain: Cluster, use: (leader: ServerProcess) => Promise<T>): Promise<T> {
  const directory = makeDirectory();
  let twin: Cluster | undefined;
  try {
    const own = await (await makePki(directory.path)).issue("member", LOOPBACK);
    const flags = ["--cert-file", own.cert, "--key-file", own.key, ...serverFlags(own, "peer-")];
    twin = await startCluster((await leaderOf(plain)).program, plain.members.length, flags, { ca: own.ca });
    const leader = await leaderOf(twin);
    const access = [
      "--endpoints",
      leader.url,
      "--cacert",
      own.ca,
      "--dial-timeout=20s",
      "--command-timeout=20s",
    ];
    for (const words of SET_UP) await promisify(execFile)("etcdctl", [...access, ...words]);
    const served = await ask(leader, PUT, { key: Buffer.from("key") }).catch(() => {});
    check(!served, "a put with no token was served");
    leader.metadata = { token: (await ask(leader, AUTHENTICATE, USER)).token };
    return await use(leader);
  } finally {
    await twin?.remove();
    directory.remove();
  }
}
