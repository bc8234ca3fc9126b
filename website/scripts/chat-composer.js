import { api, ApiError, explain } from "./api.js";
import { find, PageElement } from "./dom.js";
import { emptyDraft, forgetDraft, loadDraft, newChatName, randomHex, saveDraft } from "./draft.js";
import { describe } from "./i18n.js";

/** What Safari reports for the Enter that ends a composition, after it has said that the composition is over. */
const COMPOSING_KEY_CODE = 229;

/** Writes a message to the chat with the id `chat` and the name `key`, or without them to a new chat. */
class ChatComposer extends PageElement {
  #chat = this.getAttribute("chat") ?? "new";
  #key = this.getAttribute("key");
  #text = find(this, ":scope > textarea", HTMLTextAreaElement);
  #send = find(this, "[data-send]", HTMLButtonElement);
  #problem = find(this, ".send-error", HTMLElement);
  #draft = loadDraft(this.#chat);
  #sending = false;
  /** @type {Promise<unknown>} */
  #uploads = Promise.resolve();

  connectedCallback() {
    const picker = find(this, "[type=file]", HTMLInputElement);
    this.#text.value = this.#draft.text || this.#text.value;
    this.#draft.text = this.#text.value;
    for (const option of this.#options) option.value = this.#draft.options[option.name] ?? option.value;
    this.#text.oninput = () => this.#edited();
    this.#text.onkeydown = (event) => this.#pressed(event);
    this.#text.onpaste = (event) => {
      // Cells from a spreadsheet come as text and as a picture of it.
      if (!event.clipboardData?.types.includes("text/plain")) this.#attach(event.clipboardData?.files, event);
    };
    this.addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
    this.addEventListener("drop", (event) => this.#attach(event.dataTransfer?.files, event));
    addEventListener("beforeunload", (event) => this.#private && this.#text.value.trim() && event.preventDefault());
    this.#send.onclick = () => this.#submit();
    find(this, "[data-attach]", HTMLElement).onclick = () => picker.click();
    picker.onchange = () => {
      this.#attach(picker.files);
      picker.value = "";
    };
    for (const option of this.#options) option.oninput = () => this.#chose();
    this.#showFiles();
    this.#showState();
  }

  /** The choices for a new chat. */
  get #options() {
    return /** @type {(HTMLInputElement | HTMLSelectElement)[]} */ (this.#key ? [] : [...this.querySelectorAll("[name]")]);
  }

  get #chosen() {
    return Object.fromEntries(this.#options.map(({ name, value }) => [name, value.trim()]));
  }

  /** @param {KeyboardEvent} event */
  #pressed(event) {
    const composing = event.isComposing || event.keyCode === COMPOSING_KEY_CODE;
    // A phone's keyboard has no Shift+Enter, so there Enter makes a new line.
    const newLine = event.shiftKey || (matchMedia("(pointer: coarse)").matches && !event.ctrlKey && !event.metaKey);
    if (event.key !== "Enter" || composing || newLine) return;
    event.preventDefault();
    this.#submit();
  }

  #edited() {
    this.#draft.text = this.#text.value;
    this.#draft.key = randomHex(16);
    this.#showState();
    this.#save();
  }

  /** A chat that a failed send has made has the old choices, so these need another. */
  #chose() {
    const files = this.#draft.files.filter(({ file }) => file).map(({ name, file }) => ({ name, file }));
    Object.assign(this.#draft, { options: this.#chosen, name: newChatName(), files });
    this.#showFiles();
    this.#edited();
  }

  /** A private chat's draft is never stored: browsers write even a tab's own storage to disk. */
  get #private() {
    return (this.getAttribute("memory") ?? this.#chosen.memory_mode) !== "persistent";
  }

  #save() {
    if (this.#private) forgetDraft(this.#chat);
    else saveDraft(this.#chat, this.#draft);
  }

  #showState() {
    this.#send.disabled = !this.#text.value.trim();
    if (this.#key) return;
    for (const warning of this.querySelectorAll("[data-agent]")) {
      warning.toggleAttribute("hidden", warning.getAttribute("data-agent") !== this.#chosen.agent);
    }
  }

  #showFiles() {
    const template = find(this, ":scope > template", HTMLTemplateElement);
    const chips = this.#draft.files.map((attached) => {
      const chip = document.importNode(template.content, true);
      find(chip, ".truncate", HTMLElement).textContent = attached.name;
      find(chip, "button", HTMLElement).onclick = () => this.#detach(attached);
      if (attached.file?.type.startsWith("image/")) {
        const image = Object.assign(new Image(), { src: URL.createObjectURL(attached.file), alt: "" });
        image.onload = image.onerror = () => URL.revokeObjectURL(image.src);
        find(chip, ".icon", SVGElement).replaceWith(image);
      }
      return chip;
    });
    find(this, ".files", HTMLElement).replaceChildren(...chips);
  }

  /** @param {FileList | null | undefined} files @param {Event} [event] */
  #attach(files, event) {
    if (!files?.length) return;
    event?.preventDefault();
    this.#problem.textContent = "";
    this.#draft.files.push(...Array.from(files, (file) => ({ name: file.name, file })));
    this.#showFiles();
    this.#edited();
    if (this.#key) this.#upload(this.#key).catch((error) => (this.#problem.textContent = explain(error)));
  }

  /** @param {import("./draft.js").Attached} attached */
  #detach(attached) {
    this.#draft.files = this.#draft.files.filter((each) => each !== attached);
    this.#problem.textContent = "";
    this.#showFiles();
    this.#edited();
    this.#text.focus();
  }

  /**
   * Gives the gateway the files that it lacks, after any that are on their way.
   * @param {string} slot
   */
  #upload(slot) {
    const upload = async () => {
      for (const attached of this.#draft.files) {
        const url = `/api/chat/slots/${slot}/attachments?name=${encodeURIComponent(attached.name)}`;
        attached.id ??= (await api("POST", url, attached.file)).id;
        this.#save();
      }
    };
    return (this.#uploads = this.#uploads.then(upload, upload));
  }

  async #submit() {
    if (this.#sending || this.#send.disabled) return;
    const { text: message, key, files: [...files] } = this.#draft;
    this.#sending = true;
    this.#problem.textContent = "";
    try {
      const slot = this.#key ? await this.#stillOpen(this.#key) : await this.#create();
      await this.#upload(slot);
      const attachments = files.flatMap(({ id }) => id ?? []);
      await api("POST", "/api/chat?ws=1", { message, slot, attachments }, { "Idempotency-Key": key });
      this.#clear(message, files);
      if (this.#key) this.dispatchEvent(new Event("chat:sent", { bubbles: true }));
      else location.assign(`/chat/${slot}`);
    } catch (error) {
      this.#problem.textContent = explain(error);
    } finally {
      this.#sending = false;
    }
  }

  /**
   * A message to a name that has become free would start a new chat, and not a private one.
   * @param {string} key
   */
  async #stillOpen(key) {
    const { summary } = await api("GET", `/api/chat/slots/${key}?limit=1&before=0`);
    if (summary.id !== this.#chat) throw new ApiError("slot_not_found", describe({ code: "slot_not_found", error: "" }));
    return key;
  }

  async #create() {
    const { mode, ...fields } = this.#chosen;
    const { key } = await api("POST", "/api/chat/slots", { name: this.#draft.name, ...fields });
    if (mode !== "normal") await api("POST", "/api/chat/mode", { slot: key, mode });
    return key;
  }

  /**
   * What was typed or attached while the message was on its way stays.
   * @param {string} message
   * @param {import("./draft.js").Attached[]} sent
   */
  #clear(message, sent) {
    const typed = this.#text.value;
    this.#text.value = typed.startsWith(message) ? typed.slice(message.length) : typed;
    this.#draft = { ...emptyDraft(), files: this.#draft.files.filter((each) => !sent.includes(each)) };
    this.#showFiles();
    this.#edited();
  }
}

customElements.define("chat-composer", ChatComposer);
