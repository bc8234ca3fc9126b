import { api, explain } from "./api.js";
import { find, PageElement } from "./dom.js";
import { _, language } from "./i18n.js";

const PAUSE_MS = 200;

/** A cron job's form. It shows only the fields of the kind chosen, and the schedule in words with its next runs. */
class JobForm extends PageElement {
  #timer = 0;
  #asked = "";

  connectedCallback() {
    this.#input("[name=timezone]").value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
    this.addEventListener("input", () => this.#follow(PAUSE_MS), { signal: this.signal });
    this.#follow(0);
  }

  /** @param {string} selector */
  #input(selector) {
    return find(this, selector, HTMLInputElement);
  }

  /** @param {number} pause */
  #follow(pause) {
    const chosen = [...this.querySelectorAll("select")].filter((each) => "choice" in each.dataset).map((each) => each.value);
    for (const group of this.querySelectorAll("fieldset")) {
      group.hidden = group.disabled = !chosen.includes(group.dataset.for ?? "");
    }
    const every = this.#input("#count").valueAsNumber * Number(find(this, "#unit", HTMLSelectElement).value);
    this.#input("[name=every]").value = every ? String(every) : "";
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#preview(), pause);
  }

  async #preview() {
    const { cron, every, at, timezone } = Object.fromEntries(new FormData(find(this, "form", HTMLFormElement)));
    const when = { cron, every: Number(every) || null, at, timezone };
    const asked = JSON.stringify(when);
    if (asked === this.#asked) return;
    this.#asked = asked;
    /** @type {{schedule: string, timezone?: string, next_runs: number[]}} */
    const answer = await api("POST", "/api/crons/preview", when).catch((error) => ({ schedule: explain(error), next_runs: [] }));
    if (asked !== this.#asked) return;

    const preview = find(this, "#preview", HTMLElement);
    const format = new Intl.DateTimeFormat(language, { dateStyle: "full", timeStyle: "short", timeZone: answer.timezone });
    const runs = answer.next_runs.map((time) => Object.assign(document.createElement("li"), { textContent: format.format(time * 1000) }));
    preview.hidden = !(cron || every || at);
    preview.classList.toggle("accent", runs.length > 0);
    preview.classList.toggle("bad", runs.length === 0);
    // The API has a schedule's words in English alone.
    find(preview, "p", HTMLElement).textContent = language === "en" || !runs.length ? answer.schedule : _("Next runs");
    find(preview, "ol", HTMLElement).replaceChildren(...runs);
  }
}

customElements.define("job-form", JobForm);
