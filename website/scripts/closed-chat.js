import { PageElement } from "./dom.js";

/** Leaves the page of the closed chat with the id `chat` once that chat is erased or reopened, from anywhere. */
class ClosedChat extends PageElement {
  connectedCallback() {
    const chat = this.getAttribute("chat");
    this.onFrame("slot_erased", ({ id }) => id === chat && location.replace("/chats?show=closed"));
    this.onFrame("slot", ({ id, key }) => id === chat && location.replace(`/chat/${key}`));
  }
}

customElements.define("closed-chat", ClosedChat);
