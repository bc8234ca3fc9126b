import { find, PageElement } from "./dom.js";

const MAX_WAIT_MS = 3000;
/** The gateway says hello every 20 s. A line that is silent for longer died while the device slept. */
const MAX_SILENCE_MS = 50_000;
/** No frame has this number, so the gateway answers with a `resync`. */
const NOWHERE = "-1";

/** The page's one WebSocket. Each frame becomes the event `live:<type>` on the document, with its data as `detail`. */
export class LiveConnection extends PageElement {
  /** The id of the chat whose rows the page wants. */
  chat = "0";
  #n = document.documentElement.dataset.n;
  #failures = 0;
  #heardAt = 0;
  #timer = 0;
  /** @type {WebSocket | undefined} */
  #socket;

  connectedCallback() {
    // Every module of the page has run by then, so none misses a frame.
    document.addEventListener("DOMContentLoaded", () => this.#connect());
    addEventListener("online", () => this.#connect());
    addEventListener("pageshow", (event) => event.persisted && this.#connect());
    addEventListener("pagehide", () => this.#hangUp());
    const check = () => this.#socket && Date.now() - this.#heardAt > MAX_SILENCE_MS && this.#lost();
    document.addEventListener("visibilitychange", check);
    setInterval(check, MAX_WAIT_MS);
    this.onFrame("hello", ({ version }) => version !== document.documentElement.dataset.version && location.reload());
  }

  /** Asks for the present state of everything. */
  resync() {
    this.#n = NOWHERE;
    this.#connect();
  }

  #connect() {
    this.#hangUp();
    this.#heardAt = Date.now();
    this.#socket = new WebSocket(`/live?after=${this.#n}&chat=${this.chat}`);
    this.#socket.onclose = () => this.#lost();
    this.#socket.onmessage = (message) => {
      const { type, data, n } = JSON.parse(message.data);
      this.#n = n;
      this.#failures = 0;
      this.#heardAt = Date.now();
      find(this, "span", HTMLElement).hidden = true;
      document.dispatchEvent(new CustomEvent(`live:${type}`, { detail: data }));
    };
  }

  #hangUp() {
    clearTimeout(this.#timer);
    if (!this.#socket) return;
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
    this.#socket = undefined;
  }

  async #lost() {
    this.#hangUp();
    find(this, "span", HTMLElement).hidden = false;
    this.#timer = setTimeout(() => this.#connect(), Math.min(250 * 2 ** this.#failures++, MAX_WAIT_MS));
    // A script is not told why a socket was refused.
    const answer = await fetch("/api/status").catch(() => null);
    if (answer?.headers.has("X-Auth-Required")) location.reload();
  }
}

customElements.define("live-connection", LiveConnection);
