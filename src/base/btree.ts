import sortedBtree from "sorted-btree";

/** An ordered map that clones in constant time. Its package is CommonJS, so the class is one level down. */
export const BTree = sortedBtree.default;
export type BTree<K, V> = InstanceType<typeof BTree<K, V>>;

/** A leaf's keys are the tree's. Those of a node above are the greatest under each child. */
interface TreeNode<K> {
  readonly children?: readonly TreeNode<K>[];
  size(): number;
  /** The position of the first key that is not lower. */
  indexOf(key: K, missing: 0, compare: (a: K, b: K) => number): number;
}

/** How many keys are lower than this one, in logarithmic time. */
export function rankOf<K, V>(tree: BTree<K, V>, key: K): number {
  // Each node knows its size, but the package has no method for this. So its version is pinned.
  const { _root, _compare } = tree as unknown as { _root: TreeNode<K>; _compare(a: K, b: K): number };
  let rank = 0;
  for (let node: TreeNode<K> | undefined = _root; node; ) {
    const position: number = node.indexOf(key, 0, _compare);
    if (!node.children) return rank + position;
    for (let at = 0; at < position; at++) rank += node.children[at]?.size() ?? 0;
    node = node.children[position];
  }
  return rank;
}
