import { find } from "./dom.js";

const MAX_WAIT_MS = 5000;

/** The page's one WebSocket. Each frame becomes the event `live:<type>` on the document, with its data as `detail`. */
class LiveConnection extends HTMLElement {
  #n = document.documentElement.dataset.n;
  #failures = 0;

  connectedCallback() {
    // Every module of the page has run by then, so none misses a frame.
    document.addEventListener("DOMContentLoaded", () => this.#connect());
  }

  #connect() {
    const socket = new WebSocket(`/live?after=${this.#n}`);
    socket.onmessage = (message) => {
      const { type, data, n } = JSON.parse(message.data);
      this.#n = n;
      this.#failures = 0;
      find(this, "span", HTMLElement).hidden = true;
      document.dispatchEvent(new CustomEvent(`live:${type}`, { detail: data }));
    };
    socket.onclose = () => {
      find(this, "span", HTMLElement).hidden = false;
      setTimeout(() => this.#connect(), Math.min(250 * 2 ** this.#failures++, MAX_WAIT_MS));
    };
  }
}

customElements.define("live-connection", LiveConnection);
