import { api, explain } from "./api.js";
import { find, PageElement, parse } from "./dom.js";
import { LiveConnection } from "./live-connection.js";
import { morph } from "./morph.js";

const READ_AFTER_MS = 300;

/** Keeps an open chat's page in step with the chat, and marks the chat as read while the page is in sight. */
class ChatState extends PageElement {
  #unread = true;
  #timer = 0;

  connectedCallback() {
    find(document, "live-connection", LiveConnection).chat = this.getAttribute("chat") ?? "";
    this.onFrame("chat_gone", ({ url }) => location.replace(url));
    this.onFrame("chat_state", ({ html, unread }) => {
      this.#swap(parse(html));
      this.#unread = unread;
      this.#markSoon();
    });
    this.onFrame("notification", ({ slot }) => {
      this.#unread ||= slot === this.getAttribute("key");
      this.#markSoon();
    });
    document.addEventListener("visibilitychange", () => this.#markSoon(), { signal: this.signal });
    this.#markSoon();
  }

  /** @param {DocumentFragment} parts */
  #swap(parts) {
    const heading = () => find(document, "h1", HTMLElement).textContent.trim().replace(/\s+/g, " ");
    const before = `${heading()} · KiroCrew`;
    for (const part of [...parts.children]) morph(find(document, `#${part.id}`, HTMLElement), part);
    document.title = document.title.replace(before, () => `${heading()} · KiroCrew`);
  }

  #markSoon() {
    if (this.#unread && !document.hidden) this.#timer ||= setTimeout(() => this.#mark(), READ_AFTER_MS);
  }

  async #mark() {
    this.#timer = 0;
    this.#unread = false;
    await api("POST", `/api/chat/slots/${this.getAttribute("key")}/read`).catch(explain); // The next state tries again.
  }
}

customElements.define("chat-state", ChatState);
