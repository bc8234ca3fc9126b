/**
 * @typedef {{name: string, id?: string, file?: File}} Attached `id` once the gateway has it.
 * @typedef {object} Draft
 * @property {string} text
 * @property {Attached[]} files
 * @property {string} key The Idempotency-Key. It lasts as long as the message is the same, so a retry cannot double it.
 * @property {string} name For a new chat: its name, so that a retry finds the chat that the first try made.
 * @property {Record<string, string>} options For a new chat: its agent, folder and modes.
 */

/** @param {number} bytes */
export function randomHex(bytes) {
  return Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function newChatName() {
  return `chat-${randomHex(6)}`;
}

/** @returns {Draft} */
export function emptyDraft() {
  return { text: "", files: [], key: randomHex(16), name: newChatName(), options: {} };
}

/**
 * @param {string} chat
 * @returns {Draft}
 */
export function loadDraft(chat) {
  const kept = sessionStorage.getItem(`draft:${chat}`) ?? localStorage.getItem(`draft:${chat}`);
  return kept ? JSON.parse(kept) : emptyDraft();
}

/**
 * A private chat's draft goes with the tab.
 * @param {string} chat
 * @param {Draft} draft
 * @param {boolean} isPrivate
 */
export function saveDraft(chat, draft, isPrivate) {
  for (const storage of [localStorage, sessionStorage]) storage.removeItem(`draft:${chat}`);
  const files = draft.files.filter(({ id }) => id).map(({ id, name }) => ({ id, name }));
  if (!draft.text && !files.length) return;
  (isPrivate ? sessionStorage : localStorage).setItem(`draft:${chat}`, JSON.stringify({ ...draft, files }));
}
