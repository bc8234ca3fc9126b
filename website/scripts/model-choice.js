import { api, explain } from "./api.js";
import { find, PageElement } from "./dom.js";

/** The form that chooses an agent or an endpoint. It contacts an endpoint only when one of its buttons is pressed. */
class ModelChoice extends PageElement {
  /** Counts the changes of endpoint, so that a list which arrives late is not taken for the new one's. */
  #changes = 0;

  connectedCallback() {
    const { signal } = this;
    this.#choose();
    this.addEventListener("input", ({ target }) => this.#changed(target), { signal });
    this.addEventListener("submit", () => this.#part("answer").toggleAttribute("hidden", true), { signal });
    this.addEventListener("api:done", () => this.#saved(), { signal });
    this.#part("list").addEventListener("click", () => this.#listModels(), { signal });
  }

  /** @param {string} name */
  #part(name) {
    return find(this, `[data-part="${name}"]`, HTMLElement);
  }

  /** @param {string} name */
  #field(name) {
    return find(this, `input[name="${name}"]`, HTMLInputElement);
  }

  /** @param {EventTarget | null} field */
  #changed(field) {
    if (field === this.#field("base_url")) this.#offer([]);
    if (field instanceof HTMLInputElement && field.name === "source") this.#choose();
  }

  #choose() {
    const chosen = find(this, "[name=source]:checked", HTMLInputElement).dataset;
    /** @type {Record<string, string>} */
    const fields = JSON.parse(chosen.fields ?? "");
    // The key too: one that was typed for another service must not go to this one.
    for (const name of ["agent", "provider", "base_url", "key_env", "key", "model"]) this.#field(name).value = fields[name] ?? "";
    const endpoint = find(this, "fieldset[data-part=endpoint]", HTMLFieldSetElement);
    endpoint.hidden = endpoint.disabled = Boolean(fields.agent);
    this.#part("key").hidden = this.#field("base_url").readOnly = Boolean(fields.key_env);
    this.#field("key").placeholder = chosen.keyHint ?? "";
    find(this, ".form-error:last-child", HTMLElement).textContent = "";
    this.#offer([]);
  }

  async #listModels() {
    const [button, changes] = [this.#part("list"), this.#changes];
    if (button.ariaBusy || !this.#field("base_url").reportValidity()) return;
    const endpoint = Object.fromEntries(["provider", "base_url", "key", "key_env"].map((name) => [name, this.#field(name).value || null]));
    this.#part("problem").textContent = "";
    button.ariaBusy = "true";
    try {
      const { models, suggested } = await api("POST", "/api/setup/models", endpoint);
      if (changes === this.#changes) this.#offer(models.map((/** @type {{name: string}} */ model) => model.name), suggested);
    } catch (error) {
      if (changes === this.#changes) this.#part("problem").textContent = explain(error);
    } finally {
      button.ariaBusy = null;
    }
  }

  /**
   * With names, a list takes the place of the field for typing one.
   * @param {string[]} names
   */
  #offer(names, suggested = "") {
    const [typed, list] = [this.#field("model"), find(this, "select[name=model]", HTMLSelectElement)];
    this.#changes++;
    this.#part("problem").textContent = "";
    list.replaceChildren(...names.map((name) => new Option(name)));
    list.value = names.includes(typed.value) ? typed.value : suggested;
    typed.disabled = this.#part("typed").hidden = names.length > 0;
    list.disabled = this.#part("listed").hidden = names.length === 0;
  }

  #saved() {
    this.#field("key").value = "";
    this.#part("answer").focus();
  }
}

customElements.define("model-choice", ModelChoice);
