/**
 * Makes `parent`'s children like `wanted`, touching only what differs, so that focus, a selection and what
 * is being typed outlive an update. Elements are told apart by `data-key`, or else by their order.
 */
export function patch(parent: Node, wanted: readonly Node[]): void {
  const spare = new Map<string, ChildNode[]>();
  for (const node of [...parent.childNodes].reverse()) {
    const key = keyOf(node);
    if (!spare.get(key)?.push(node)) spare.set(key, [node]);
  }
  const pairs = wanted.map((node) => [spare.get(keyOf(node))?.pop(), node] as const);
  for (const node of [...spare.values()].flat()) node.remove();

  let next = parent.firstChild;
  for (const [present, node] of pairs) {
    if (present) update(present, node);
    if (present === next) next = present.nextSibling;
    else parent.insertBefore(present ?? node, next);
  }
}

function keyOf(node: Node): string {
  return `${node.nodeName} ${node instanceof Element ? (node.getAttribute("data-key") ?? "") : ""}`;
}

function update(present: Node, wanted: Node): void {
  if (!(present instanceof Element && wanted instanceof Element)) {
    if (present.nodeValue !== wanted.nodeValue && !isBeingCopied(present))
      present.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of present.getAttributeNames())
    if (!wanted.hasAttribute(name)) present.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (present.getAttribute(name) === value) continue;
    present.setAttribute(name, value);
    if (name === "value" && present instanceof HTMLInputElement) present.value = value;
  }
  patch(present, [...wanted.childNodes]);
}

/** New text would end a selection that begins or ends in it. A verdict or a state never waits for that. */
function isBeingCopied(text: Node): boolean {
  const selection = getSelection();
  if (!selection || selection.isCollapsed || text.parentElement?.closest(".verdict, .status")) return false;
  return selection.anchorNode === text || selection.focusNode === text;
}
