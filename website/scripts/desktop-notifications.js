// Shows each notification on the desktop, once the person has allowed that.
import { find, parse } from "./dom.js";

document.addEventListener("live:desktop_notification", (event) => {
  const { ts, url, html } = /** @type {CustomEvent} */ (event).detail;
  const inView = document.hasFocus() && location.pathname === url;
  if (inView || !("Notification" in window) || Notification.permission !== "granted") return;
  const words = parse(html);
  const title = find(words, "b", HTMLElement).textContent;
  // The tag makes one notification of those that several tabs show.
  const shown = new Notification(title, { body: find(words, "p", HTMLElement).textContent, tag: ts });
  shown.onclick = () => {
    window.focus();
    location.assign(url ?? "/notifications");
  };
});
