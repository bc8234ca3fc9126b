import { fetchHtml } from "./api.js";
import { find, PageElement, parse } from "./dom.js";
import { grow } from "./growing-text.js";
import { LiveConnection } from "./live-connection.js";
import { LiveFragment } from "./live-fragment.js";
import { morph } from "./morph.js";
import { ScrollKeeper } from "./scroll-keeper.js";

const LOAD_WITHIN_PX = 400;
const MAX_ROWS_WHILE_FOLLOWING = 300;

/** @param {Element | null | undefined} row */
const midOf = (row) => Number(row?.getAttribute("data-mid") ?? 0);

/**
 * An unbroken run of a chat's rows. `data-older` and `data-newer` on it say that there are more on that side; they
 * are fetched as the reader nears them. New rows are added only while the run reaches the chat's end.
 */
class ChatTranscript extends PageElement {
  #rows = find(this, ".rows", HTMLElement);
  #latest = find(this, ".to-latest button", HTMLElement);
  #newLine = find(find(this, ":scope > template", HTMLTemplateElement).content, "p", HTMLElement);
  #scroll = new ScrollKeeper(this, this.#rows, () => this.#moved());
  /** The last row that the person had seen before they left, or 0. */
  #seen = Number(this.getAttribute("seen"));
  #loading = false;

  connectedCallback() {
    const { signal } = this;
    this.onFrame("rows", ({ html, previous }) => this.#scroll.steadily(() => this.#take(parse(html), previous)));
    this.onFrame("stream", (news) => {
      const prose = this.querySelector(`#row-${news.mid}[data-open] .prose`);
      if (prose) grow(prose, news); // It only adds at the end, so no layout need be forced for each frame.
    });
    this.onFrame("hello", () => this.#moved());
    this.#latest.addEventListener("click", () => this.#toLatest(), { signal });
    document.addEventListener("chat:sent", () => this.#toLatest(), { signal });
    // Unfolding is reading, and must not scroll the fold away.
    this.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("details:not([open]) > summary")) this.#scroll.following = false;
    }, { signal });
    this.addEventListener("toggle", (event) => this.#unfolded(event.target), { capture: true, signal });
    document.addEventListener("visibilitychange", () => (this.#seen = document.hidden ? this.#last : 0), { signal });
    this.#land();
  }

  get #last() {
    return midOf(this.#rows.lastElementChild);
  }

  #land() {
    this.#placeNewLine();
    const wanted = this.querySelector(`#row-${this.getAttribute("at")}`);
    if (wanted) {
      wanted.classList.add("landed-on");
      wanted.querySelector("details")?.setAttribute("open", "");
      this.#scroll.show(wanted, wanted.clientHeight < this.clientHeight ? "center" : "start");
    } else if (this.#newLine.isConnected && !this.querySelector("[data-open]")) {
      this.#scroll.show(this.#newLine, "center");
    } else {
      this.#scroll.toEnd();
    }
  }

  #toLatest() {
    if ("newer" in this.#rows.dataset) location.assign(location.pathname);
    else this.#scroll.toEnd();
  }

  /**
   * Rows from the live connection. With `previous` they are the chat's newest, sent after a gap, and follow that row.
   * @param {DocumentFragment} fresh
   * @param {number | undefined} previous
   */
  #take(fresh, previous) {
    if (previous !== undefined) {
      const atEnd = this.#scroll.following && !("newer" in this.#rows.dataset);
      if (atEnd && previous > 0) this.#dropThrough(previous);
      // A row that was open has surely changed, so it and those after it are fetched anew.
      const stale = [...this.#rows.querySelectorAll("[data-open]")].find((row) => midOf(row) <= previous);
      while (stale?.isConnected && this.#rows.childElementCount > 1) this.#rows.lastElementChild?.remove();
      this.#rows.toggleAttribute("data-newer", !atEnd && previous > this.#last);
    }
    this.#merge(fresh, !("newer" in this.#rows.dataset));
    if (this.#scroll.following && this.#rows.childElementCount > MAX_ROWS_WHILE_FOLLOWING) {
      this.#dropThrough(midOf(this.#rows.querySelectorAll(".row")[MAX_ROWS_WHILE_FOLLOWING / 2]));
    }
  }

  /** @param {number} mid */
  #dropThrough(mid) {
    while (this.#rows.firstElementChild && midOf(this.#rows.firstElementChild) <= mid) this.#rows.firstElementChild.remove();
    this.#rows.toggleAttribute("data-older", true);
  }

  /** @param {ParentNode} fresh @param {boolean} mayAppend */
  #merge(fresh, mayAppend) {
    for (const row of [...fresh.children]) {
      const old = document.getElementById(row.id);
      if (old) {
        row.classList.toggle("landed-on", old.classList.contains("landed-on"));
        morph(old, row);
        this.#unfolded(old.querySelector("details"));
      } else if (mayAppend && midOf(row) > this.#last) {
        this.#rows.append(row);
      }
    }
    this.#placeNewLine();
  }

  /** @param {EventTarget | null} fold */
  #unfolded(fold) {
    const content = fold instanceof HTMLDetailsElement && fold.open && fold.querySelector("live-fragment");
    if (content instanceof LiveFragment) content.refresh();
  }

  #placeNewLine() {
    if (!this.#seen) return;
    const rows = [...this.#rows.querySelectorAll(":scope > .row")];
    const index = rows.findIndex((row) => midOf(row) > this.#seen);
    if (index <= 0) return; // Nothing is new, or the place is among the older rows.
    rows[index].before(this.#newLine);
    this.#seen = 0;
  }

  #moved() {
    const { older, newer } = this.#rows.dataset;
    this.#latest.hidden = newer === undefined && (this.#scroll.following || this.#scroll.fromEnd < LOAD_WITHIN_PX / 4);
    if (this.#loading) return;
    if (older !== undefined && this.scrollTop < LOAD_WITHIN_PX) this.#load("before");
    else if (newer !== undefined && this.#scroll.fromEnd < LOAD_WITHIN_PX) this.#load("after");
  }

  /** @param {"before" | "after"} side */
  async #load(side) {
    const edge = () => (side === "before" ? midOf(this.querySelector(".row")) : this.#last);
    const from = edge();
    this.#loading = true;
    const html = await fetchHtml(`/fragments/chats/${this.getAttribute("chat")}/rows?${side}=${from}`);
    this.#loading = false;
    if (html === null) return;
    const more = find(parse(html), ".rows", HTMLElement);
    if (from === edge()) side === "before" ? this.#prepend(more) : this.#append(more);
    this.#moved();
  }

  /** @param {HTMLElement} more */
  #prepend(more) {
    this.#scroll.steadily(() => {
      this.#rows.prepend(...more.children);
      this.#rows.toggleAttribute("data-older", "older" in more.dataset);
      this.#placeNewLine();
    });
  }

  /** @param {HTMLElement} more */
  #append(more) {
    this.#scroll.following = false;
    this.#scroll.steadily(() => this.#merge(more, true));
    if ("newer" in more.dataset) return;
    this.#rows.removeAttribute("data-newer");
    find(document, "live-connection", LiveConnection).resync(); // For whatever came while these were on their way.
  }
}

customElements.define("chat-transcript", ChatTranscript);
