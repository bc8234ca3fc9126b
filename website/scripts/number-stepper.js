import { find, PageElement } from "./dom.js";

/** A number field between two buttons, each of which moves it by its `data-step`. */
class NumberStepper extends PageElement {
  connectedCallback() {
    /** @param {Event} event */
    const step = ({ target }) => {
      const button = target instanceof Element && target.closest("[data-step]");
      if (!button) return;
      const field = find(this, "input", HTMLInputElement);
      field.stepUp(Number(button.getAttribute("data-step")));
      field.dispatchEvent(new Event("change", { bubbles: true }));
    };
    this.addEventListener("click", step, { signal: this.signal });
  }
}

customElements.define("number-stepper", NumberStepper);
