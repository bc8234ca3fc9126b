import { alertState, toggleAlerts } from "./alerts.js";
import { PageElement } from "./dom.js";

/** Shows its child whose `data-state` is that of the browser's notifications. Its buttons turn them on and off. */
class AlertPermission extends PageElement {
  connectedCallback() {
    this.#show();
    /** @param {Event} event */
    const toggle = async ({ target }) => {
      if (!(target instanceof Element && target.closest("button"))) return;
      await toggleAlerts();
      this.#show()?.querySelector("button")?.focus();
    };
    this.addEventListener("click", toggle, { signal: this.signal });
  }

  #show() {
    for (const child of this.children) child.toggleAttribute("hidden", child.getAttribute("data-state") !== alertState());
    return this.querySelector(":scope > :not([hidden])");
  }
}

customElements.define("alert-permission", AlertPermission);
