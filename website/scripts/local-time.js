import { PageElement } from "./dom.js";
import { _, language } from "./i18n.js";

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [["year", 31_536_000], ["week", 604_800], ["day", 86_400], ["hour", 3600], ["minute", 60], ["second", 1]];

const full = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "short" });
const clock = new Intl.DateTimeFormat(language, { timeStyle: "short" });
const relative = new Intl.RelativeTimeFormat(language);
const countdown = new Intl.RelativeTimeFormat(language, { style: "narrow" });

/** Times are measured by the gateway's clock, which this device's may not agree with. */
let ahead = Number(document.documentElement.dataset.now) * 1000 - Date.now();
document.addEventListener("live:hello", (event) => {
  ahead = /** @type {CustomEvent} */ (event).detail.now * 1000 - Date.now();
});

/** The moment `at` in this device's time zone. `show` is relative, age, countdown, clock or full. */
class LocalTime extends PageElement {
  static observedAttributes = ["at", "show"];
  #timer = 0;
  #states = this.attachInternals().states;

  connectedCallback() {
    this.#draw();
  }

  attributeChangedCallback() {
    if (this.textContent) this.#draw();
  }

  #draw() {
    clearTimeout(this.#timer);
    if (!this.isConnected) return;
    const at = new Date(this.getAttribute("at") ?? "");
    const show = this.getAttribute("show");
    this.textContent = words(at, show);
    this.#states[at.getTime() < Date.now() + ahead ? "add" : "delete"]("past");
    this.title = full.format(at);
    if (show !== "full") this.#timer = setTimeout(() => this.#draw(), show === "countdown" ? 500 : 30_000);
  }
}

/** @param {Date} at @param {string | null} show */
function words(at, show) {
  const now = new Date(Date.now() + ahead);
  const seconds = (at.getTime() - now.getTime()) / 1000;
  const least = show === "countdown" ? 2 : 1; // A countdown says "in 90s" rather than "in 1m".
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size * least) ?? ["second", 1];
  const count = Math.trunc(seconds / size);
  switch (show) {
    case "countdown":
      return seconds > 0 ? countdown.format(Math.max(count, 1), unit) : _("now");
    case "age":
      return size === 1 ? _("now") : Math.abs(count).toLocaleString(language, { style: "unit", unit, unitDisplay: "narrow" });
    case "relative":
      return size > 1 || seconds > 2 ? relative.format(count, unit) : _("just now");
    default:
      return (show === "clock" && at.toDateString() === now.toDateString() ? clock : full).format(at);
  }
}

customElements.define("local-time", LocalTime);
