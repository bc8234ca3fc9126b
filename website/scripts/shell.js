// What every page has.
import "./alerts.js";
import "./api-form.js";
import "./copy-button.js";
import "./live-connection.js";
import "./live-fragment.js";
import "./local-time.js";
import "./unread-count.js";
import { find } from "./dom.js";
import { forgetErasedDrafts } from "./draft.js";

const YEAR_SECONDS = 365 * 86_400;

forgetErasedDrafts();
for (const type of ["slot_erased", "resync"]) document.addEventListener(`live:${type}`, forgetErasedDrafts);

// Switching chats loads a page, and the list should stay where it was.
const chats = find(document, ".sidebar-chats", HTMLElement);
const scrolled = Number(sessionStorage.getItem("sidebar"));
if (scrolled) chats.scrollTop = scrolled;
chats.addEventListener("scroll", () => sessionStorage.setItem("sidebar", String(chats.scrollTop)));

document.addEventListener("click", ({ target }) => {
  if (target instanceof Element) target.closest("[data-closes]")?.closest("dialog")?.close();
});

// A menu stays open, unseen, under a dialog that it holds.
document.addEventListener(
  "close",
  ({ target }) => /** @type {HTMLElement | null} */ (/** @type {Element} */ (target).closest(".menu:popover-open"))?.hidePopover(),
  true,
);

// The language and the theme belong to the browser, so a `<select data-cookie>` keeps them in a cookie.
document.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLSelectElement && target.dataset.cookie)) return;
  document.cookie = `${target.dataset.cookie}=${target.value}; path=/; max-age=${YEAR_SECONDS}; samesite=lax`;
  location.reload();
});
