import { expect, onTestFinished, test } from "vitest";
import { isolated } from "../../support/isolated.js";
import { startPair } from "./pair.js";

const CHECKS = ["data_corruption", "serializable_read", "linearizable_read", "non_learner", "unknown", ""];
const QUERIES = [
  "",
  "?verbose",
  "?verbose=false",
  "?verbose&exclude=serializable_read&exclude=non_learner&exclude=x",
];

async function probe(url) {
  const response = await fetch(url);
  // etcd lists its checks in the order of a hash map.
  const lines = (await response.text()).split("\n").sort();
  return response.ok ? { type: response.headers.get("content-type"), lines } : response.status;
}

isolated(import.meta.url, () => {
  test("/livez, /readyz and their checks answer as in etcd 3.5", async () => {
    const pair = await startPair("etcd-3.5");
    onTestFinished(pair.remove);
    const paths = ["/livez", "/readyz"].flatMap((root) => [
      root,
      ...CHECKS.map((check) => `${root}/${check}`),
    ]);
    for (const path of paths.flatMap((each) => QUERIES.map((query) => each + query))) {
      const [ours, etcds] = await Promise.all(pair.urls.map((url) => probe(url + path)));
      expect(ours, path).toEqual(etcds);
    }
    expect((await probe(`${pair.urls[0]}/readyz?verbose`)).lines).toContain("[+]non_learner ok");
  });
});
