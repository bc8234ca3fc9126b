/**
 * The element that the page's template is known to hold.
 * @template {Element} T
 * @param {ParentNode} parent
 * @param {string} selector
 * @param {new () => T} kind
 * @returns {T}
 */
export function find(parent, selector, kind) {
  const found = parent.querySelector(selector);
  if (found instanceof kind) return found;
  throw new Error(`The page has no ${selector}.`);
}

/**
 * HTML from the gateway, as nodes that are not in the page yet.
 * @param {string} html
 */
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/** An element whose listeners, added with its `signal`, last while it is in the page. */
export class PageElement extends HTMLElement {
  #presence = new AbortController();

  get signal() {
    return this.#presence.signal;
  }

  disconnectedCallback() {
    this.#presence.abort();
    this.#presence = new AbortController();
  }

  /**
   * Listens for one type of frame from the live connection.
   * @param {string} type
   * @param {(data: any) => void} listener
   */
  onFrame(type, listener) {
    const { signal } = this;
    document.addEventListener(`live:${type}`, (event) => listener(/** @type {CustomEvent} */ (event).detail), { signal });
  }
}
