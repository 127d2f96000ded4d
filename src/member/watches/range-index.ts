import type { KeyRange } from "../../state/key-range.js";
import { ascending, type Text } from "../../state/text.js";

interface Node<T> {
  readonly range: KeyRange;
  readonly value: T;
  readonly priority: number;
  /** The greatest end of any range in this subtree. */
  reach: Text;
  left: Tree<T>;
  right: Tree<T>;
}

type Tree<T> = Node<T> | undefined;

/** A map from key ranges that finds the ranges around a key without visiting the others: an interval treap. */
export class RangeIndex<T> {
  #root: Tree<T>;
  #priority = 1;

  get(range: KeyRange): T | undefined {
    let node = this.#root;
    while (node && order(range, node.range) !== 0)
      node = order(range, node.range) < 0 ? node.left : node.right;
    return node?.value;
  }

  /** The range must be new. */
  add(range: KeyRange, value: T): void {
    // Priorities need only look random to keep the tree shallow. This is the Park-Miller sequence.
    this.#priority = (this.#priority * 48_271) % 2_147_483_647;
    const node = {
      range,
      value,
      priority: this.#priority,
      reach: range.end,
      left: undefined,
      right: undefined,
    };
    const [before, after] = split(this.#root, range);
    this.#root = join(join(before, node), after);
  }

  delete(range: KeyRange): void {
    this.#root = join(...split(this.#root, range));
  }

  forEachAround(key: Text, visit: (value: T) => void): void {
    search(this.#root, key, visit);
  }
}

function order(a: KeyRange, b: KeyRange): number {
  return ascending(a.start, b.start) || ascending(a.end, b.end);
}

function search<T>(tree: Tree<T>, key: Text, visit: (value: T) => void): void {
  for (let node = tree; node && key < node.reach; node = node.right) {
    search(node.left, key, visit);
    if (key < node.range.start) return;
    if (key < node.range.end) visit(node.value);
  }
}

/** The ranges before and after this one, which is itself left out. */
function split<T>(tree: Tree<T>, range: KeyRange): [Tree<T>, Tree<T>] {
  if (tree === undefined) return [undefined, undefined];
  const side = order(range, tree.range);
  if (side === 0) return [tree.left, tree.right];
  const [before, after] = split(side < 0 ? tree.left : tree.right, range);
  return side < 0 ? [before, link(tree, after, tree.right)] : [link(tree, tree.left, before), after];
}

function join<T>(before: Tree<T>, after: Tree<T>): Tree<T> {
  if (before === undefined || after === undefined) return before ?? after;
  return before.priority > after.priority
    ? link(before, before.left, join(before.right, after))
    : link(after, join(before, after.left), after.right);
}

function link<T>(node: Node<T>, left: Tree<T>, right: Tree<T>): Node<T> {
  node.left = left;
  node.right = right;
  node.reach = node.range.end;
  if (left && left.reach > node.reach) node.reach = left.reach;
  if (right && right.reach > node.reach) node.reach = right.reach;
  return node;
}
