import { find, PageElement } from "./dom.js";
import { LiveConnection } from "./live-connection.js";

/** Asks for the rows of a sub-agent at work, whose slot has the id `chat`. Its last ones come with a reload. */
class WorkingSubagent extends PageElement {
  connectedCallback() {
    find(document, "live-connection", LiveConnection).chat = this.getAttribute("chat") ?? "";
    this.onFrame("chat_gone", () => location.reload());
  }
}

customElements.define("working-subagent", WorkingSubagent);
