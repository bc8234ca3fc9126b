import { find, PageElement } from "./dom.js";

const CONFIRM_MS = 1500;

/** Copies its `text`, or else that of the code beside it. */
class CopyButton extends PageElement {
  connectedCallback() {
    this.addEventListener("click", () => this.#copy(), { signal: this.signal });
  }

  #copy() {
    const source = this.parentElement?.querySelector("pre, code");
    const value = this.getAttribute("text") ?? source?.textContent ?? "";
    const holder = Object.assign(document.createElement("textarea"), { value, readOnly: true, className: "visually-hidden" });
    this.append(holder);
    holder.select();
    // `navigator.clipboard` does not exist over plain HTTP, as at a tailnet name.
    this.toggleAttribute("data-copied", document.execCommand("copy"));
    holder.remove();
    find(this, "button", HTMLElement).focus({ preventScroll: true });
    setTimeout(() => this.removeAttribute("data-copied"), CONFIRM_MS);
  }
}

customElements.define("copy-button", CopyButton);
