// Whether this browser shows notifications on the desktop. Its permission cannot be given back, so the wish is kept too.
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
