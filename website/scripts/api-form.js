import { api, explain } from "./api.js";
import { find, PageElement } from "./dom.js";
import { LiveFragment } from "./live-fragment.js";

/**
 * Sends the form inside it as JSON to `action` by `method`, on top of the fixed fields in `body`.
 *
 * A checkbox is a boolean and a number field a number, or null when empty. A field marked `data-json` is parsed, and
 * one marked `data-optional` is left out when empty. With `auto`, every change is sent. A refusal is shown in the form.
 *
 * On success it fires `api:done` with the answer, fills each `[data-answer]` with that field of the answer, and
 * follows `then`: `refresh` closes its dialog and refreshes the page's live fragments, `stay` refreshes them and
 * leaves the dialog open, `reload` loads the page again, and a path such as `/chat/{key}` is filled in and opened.
 * `none` leaves it to the live connection to show what changed.
 */
class ApiForm extends PageElement {
  #changedMeanwhile = false;

  connectedCallback() {
    const { signal } = this;
    /** @param {Event} event */
    const send = (event) => {
      if (event.target instanceof Element && event.target.closest("api-form") !== this) return;
      event.preventDefault();
      if (this.#form.ariaBusy) this.#changedMeanwhile ||= event.type === "change";
      else if (this.#form.reportValidity()) this.#send(event instanceof SubmitEvent ? event.submitter : null);
    };
    this.addEventListener("submit", send, { signal });
    this.addEventListener("change", (event) => this.hasAttribute("auto") && send(event), { signal });
  }

  get #form() {
    return find(this, "form", HTMLFormElement);
  }

  /** @param {HTMLElement | null} submitter */
  async #send(submitter) {
    const form = this.#form;
    const problem = find(form, ":scope > .form-error", HTMLElement);
    const method = this.getAttribute("method") ?? "POST";
    problem.textContent = "";
    form.ariaBusy = "true";
    try {
      let answer;
      do {
        this.#changedMeanwhile = false;
        const body = { ...JSON.parse(this.getAttribute("body") ?? "{}"), ...fields(form, submitter) };
        answer = await api(method, this.getAttribute("action") ?? "", method === "DELETE" ? undefined : body);
      } while (this.#changedMeanwhile);
      this.#follow(answer);
    } catch (error) {
      problem.textContent = explain(error);
      if (this.hasAttribute("auto")) form.reset(); // A switch must not show what was never saved.
    } finally {
      form.ariaBusy = null;
    }
  }

  /** @param {Record<string, any>} answer */
  #follow(answer) {
    for (const output of this.querySelectorAll("[data-answer]")) {
      output.textContent = answer[output.getAttribute("data-answer") ?? ""];
      output.closest("[hidden]")?.removeAttribute("hidden");
    }
    this.dispatchEvent(new CustomEvent("api:done", { detail: answer, bubbles: true }));
    const then = this.getAttribute("then") ?? "";
    if (then === "none") return;
    if (then === "reload") return location.reload();
    if (then.startsWith("/")) {
      return location.assign(then.replace(/\{(\w+)\}/g, (_all, name) => encodeURIComponent(answer[name])));
    }
    if (then === "refresh") {
      const dialog = this.closest("dialog");
      if (dialog) this.#form.reset();
      dialog?.close();
      /** @type {HTMLElement | null} */ (this.closest(".menu:popover-open"))?.hidePopover();
    }
    for (const fragment of document.querySelectorAll("main live-fragment:not(details:not([open]) *)")) {
      if (fragment instanceof LiveFragment) fragment.refresh();
    }
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} submitter
 */
function fields(form, submitter) {
  /** @type {Record<string, any>} */
  const found = {};
  for (const field of /** @type {Iterable<HTMLInputElement>} */ (form.elements)) {
    const { name, type, value } = field;
    const unchosen = (type === "radio" && !field.checked) || (type === "submit" && field !== submitter);
    if (!name || field.matches(":disabled") || unchosen || (!value && "optional" in field.dataset)) continue;
    if (type === "checkbox") found[name] = field.checked;
    else if (type === "number") found[name] = value ? Number(value) : null;
    else found[name] = "json" in field.dataset ? JSON.parse(value) : value;
  }
  return found;
}

customElements.define("api-form", ApiForm);
