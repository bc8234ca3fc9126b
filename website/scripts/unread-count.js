import { PageElement } from "./dom.js";

/** The number of unread notifications, here and in the tab's title. */
class UnreadCount extends PageElement {
  #count = 0;

  connectedCallback() {
    this.#show(Number(this.getAttribute("value")));
    this.onFrame("notification", () => this.#show(this.#count + 1));
    this.onFrame("notifications_read", ({ unread }) => this.#show(unread));
    this.onFrame("resync", ({ unread }) => this.#show(unread));
  }

  /** @param {number} count */
  #show(count) {
    const title = this.#count ? document.title.replace(/^\(\d+\) /, "") : document.title;
    this.#count = count;
    this.textContent = count ? String(count) : "";
    document.title = count ? `(${count}) ${title}` : title;
  }
}

customElements.define("unread-count", UnreadCount);
