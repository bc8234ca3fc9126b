// Brings part of the page up to date in place, so that focus, selection, typed text and open folds survive.

/** Attributes that the person or a script sets, never the server. */
const OURS = new Set(["open", "aria-busy", "data-copied"]);

/**
 * Makes `target`'s children like `source`'s. Elements are matched by id, or else by order.
 * @param {Element} target
 * @param {ParentNode} source
 */
export function morphChildren(target, source) {
  const wanted = new Set([...source.children].map(idOf));
  for (const child of [...target.children]) if (idOf(child) && !wanted.has(idOf(child))) child.remove();
  const byId = new Map([...target.children].map((child) => [idOf(child), child]));
  let next = target.firstChild;
  for (const fresh of [...source.childNodes]) {
    const old = idOf(fresh) ? byId.get(idOf(fresh)) : next && !idOf(next) ? next : undefined;
    if (old?.nodeName !== fresh.nodeName) {
      target.insertBefore(fresh, next);
      continue;
    }
    if (old === next) next = next.nextSibling;
    else (target.moveBefore ?? target.insertBefore).call(target, old, next); // A move keeps focus and dialogs.
    if (old instanceof Element && fresh instanceof Element) morph(old, fresh);
    else if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  }
  while (next) {
    const left = next;
    next = next.nextSibling;
    left.remove();
  }
}

/**
 * An element marked `data-keep` looks after its own children, and so does a fragment with an address of its own.
 * @param {Element} old
 * @param {Element} fresh
 */
export function morph(old, fresh) {
  const toggled = ["checked", "selected"].some((name) => old.hasAttribute(name) !== fresh.hasAttribute(name));
  for (const name of old.getAttributeNames()) if (!OURS.has(name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (!OURS.has(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (toggled && old instanceof HTMLInputElement) old.checked = old.defaultChecked;
  if (toggled && old instanceof HTMLOptionElement && old.defaultSelected) old.selected = true;
  if (!old.matches("[data-keep], live-fragment[src]")) morphChildren(old, fresh);
}

/** @param {Node} node */
function idOf(node) {
  return (node instanceof Element && node.getAttribute("id")) || "";
}
