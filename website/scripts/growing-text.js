import { parse } from "./dom.js";
import { morphChildren } from "./morph.js";

/**
 * Applies a `stream` frame to a row's text. Settled blocks are never touched again; the open ones follow them.
 * @param {Element} prose
 * @param {{text: string} | {first: boolean, settled: string, open: string}} news
 */
export function grow(prose, news) {
  if ("text" in news) {
    const blocks = prose.lastElementChild?.querySelectorAll("pre > code, p, li, td") ?? [];
    (blocks[blocks.length - 1] ?? prose.lastElementChild)?.append(news.text);
    return;
  }
  let open = prose.lastElementChild;
  if (news.first || !open) {
    open = Object.assign(document.createElement("div"), { className: "open-blocks" });
    prose.replaceChildren(open);
  }
  open.before(parse(news.settled));
  morphChildren(open, parse(news.open));
}
