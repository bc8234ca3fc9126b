import { find, PageElement } from "./dom.js";

/**
 * A dialog whose form is answered with a secret, which leaves the page when the dialog closes.
 * The form goes to `action`, in which `{slot}` stands for the chat that is chosen.
 */
class SecretDialog extends PageElement {
  connectedCallback() {
    const { signal } = this;
    const telling = find(this, ".telling", HTMLElement);
    const forget = () => {
      telling.hidden = true;
      find(this, "[data-answer]", HTMLElement).textContent = "";
      find(this, "form", HTMLFormElement).reset();
    };
    const address = () => {
      const action = this.getAttribute("action")?.replace("{slot}", this.querySelector("select")?.value ?? "");
      find(this, "api-form", HTMLElement).setAttribute("action", action ?? "");
    };
    this.addEventListener("submit", address, { signal, capture: true });
    this.addEventListener("api:done", () => telling.focus(), { signal });
    this.addEventListener("close", forget, { signal, capture: true });
  }
}

customElements.define("secret-dialog", SecretDialog);
