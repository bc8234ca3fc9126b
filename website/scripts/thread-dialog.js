import { find, PageElement } from "./dom.js";
import { LiveFragment } from "./live-fragment.js";

/** A dialog whose choices are fetched when it opens, since listing them is a request to Slack or Discord. */
class ThreadDialog extends PageElement {
  connectedCallback() {
    const dialog = find(this, "dialog", HTMLDialogElement);
    const fetchChoices = () => dialog.open && find(dialog, "live-fragment", LiveFragment).refresh();
    dialog.addEventListener("toggle", fetchChoices, { signal: this.signal });
  }
}

customElements.define("thread-dialog", ThreadDialog);
