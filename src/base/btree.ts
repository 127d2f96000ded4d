import sortedBtree from "sorted-btree";

/** An ordered map that clones in constant time. Its package is CommonJS, so the class is one level down. */
export const BTree = sortedBtree.default;
export type BTree<K, V> = InstanceType<typeof BTree<K, V>>;
