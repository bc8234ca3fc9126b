import { PageElement } from "./dom.js";

const CONFIRM_MS = 1500;

/** Copies its `text`, or that of the element whose id is `of`, or else that of the code beside it. */
class CopyButton extends PageElement {
  connectedCallback() {
    this.addEventListener("click", () => this.#copy(), { signal: this.signal });
  }

  async #copy() {
    const source = document.getElementById(this.getAttribute("of") ?? "") ?? this.parentElement?.querySelector("pre, code");
    await navigator.clipboard.writeText(this.getAttribute("text") ?? source?.textContent ?? "");
    this.toggleAttribute("data-copied", true);
    setTimeout(() => this.removeAttribute("data-copied"), CONFIRM_MS);
  }
}

customElements.define("copy-button", CopyButton);
