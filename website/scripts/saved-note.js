import { PageElement } from "./dom.js";
import { _ } from "./i18n.js";

/** Says that its form was saved, until the form is changed again. */
class SavedNote extends PageElement {
  connectedCallback() {
    const { signal } = this;
    const form = this.closest("api-form");
    form?.addEventListener("api:done", () => (this.textContent = _("Saved")), { signal });
    form?.addEventListener("input", () => (this.textContent = ""), { signal });
  }
}

customElements.define("saved-note", SavedNote);
