import { fetchHtml } from "./api.js";
import { PageElement, parse } from "./dom.js";
import { morphChildren } from "./morph.js";

const PAUSE_MS = 250;

/**
 * Server-rendered content that is fetched again when a frame of a type in `on` arrives, and after a gap in the frames.
 * It comes from `src`, or from the element with this id in the page's own address.
 * With `chat`, frames about other chats are ignored. With `eager`, it is also fetched at once.
 */
export class LiveFragment extends PageElement {
  #stale = false;
  /** @type {Promise<void> | null} */
  #fetching = null;

  connectedCallback() {
    const chat = this.getAttribute("chat");
    for (const type of this.getAttribute("on")?.match(/\S+/g) ?? []) {
      this.onFrame(type, (data) => {
        if (!chat || (data?.slot ?? data?.key ?? chat) === chat) this.refresh();
      });
    }
    this.onFrame("resync", () => this.closest("details:not([open])") || this.refresh());
    this.onFrame("hello", () => this.#stale && this.refresh());
    if (this.hasAttribute("eager")) this.refresh();
  }

  /** However often it is asked, one fetch is under way at a time. */
  refresh() {
    this.#stale = true;
    this.#fetching ??= this.#catchUp().finally(() => (this.#fetching = null));
  }

  async #catchUp() {
    while (this.#stale) {
      this.#stale = false;
      const html = await fetchHtml(this.getAttribute("src") ?? location.href);
      if (html === null) {
        this.#stale = true;
        return;
      }
      const fetched = parse(html);
      const content = fetched.getElementById(this.id) ?? (this.hasAttribute("src") ? fetched : null);
      if (content) morphChildren(this, content);
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    }
  }
}

customElements.define("live-fragment", LiveFragment);
