// The browser's own notifications, on every page, once the person has asked for them.
import { fetchHtml } from "./api.js";
import { parse } from "./dom.js";
import { _ } from "./i18n.js";

const WANTED = "kirocrew:alerts";

/** A browser offers them only on HTTPS or loopback. */
export function alertState() {
  if (!("Notification" in window) || !isSecureContext || localStorage.getItem(WANTED) === "impossible") return "unavailable";
  if (Notification.permission === "denied") return "blocked";
  return Notification.permission === "granted" && localStorage.getItem(WANTED) ? "on" : "off";
}

export async function toggleAlerts() {
  if (alertState() === "on") return localStorage.removeItem(WANTED);
  if ((await Notification.requestPermission()) !== "granted") return;
  try {
    new Notification("KiroCrew", { body: _("Notifications are on.") });
    localStorage.setItem(WANTED, "yes");
  } catch {
    localStorage.setItem(WANTED, "impossible"); // Browsers on Android grant them, but only to a service worker.
  }
}

document.addEventListener("live:notification", async (event) => {
  const { ts, url } = /** @type {CustomEvent} */ (event).detail;
  if (alertState() !== "on" || (document.hasFocus() && location.pathname === url)) return;
  const item = parse((await fetchHtml(`/fragments/notification?${new URLSearchParams({ ts })}`)) ?? "");
  const [title, body] = ["h2", ".notification-body"].map((part) => item.querySelector(`.unread ${part}`)?.textContent);
  if (!title) return;
  // By its tag, several open tabs show it once.
  new Notification(title, { body, tag: ts }).onclick = () => {
    window.focus();
    location.assign(url ?? "/notifications");
  };
});
