import { fetchHtml } from "./api.js";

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
  const kept = localStorage.getItem(`draft:${chat}`);
  return kept ? JSON.parse(kept) : emptyDraft();
}

/**
 * @param {string} chat
 * @param {Draft} draft
 */
export function saveDraft(chat, draft) {
  const files = draft.files.filter(({ id }) => id).map(({ id, name }) => ({ id, name }));
  if (draft.text || files.length) localStorage.setItem(`draft:${chat}`, JSON.stringify({ ...draft, files }));
  else forgetDraft(chat);
}

/** @param {string} chat */
export function forgetDraft(chat) {
  localStorage.removeItem(`draft:${chat}`);
}

/** A chat may have been erased from anywhere, while this browser was away. */
export async function forgetErasedDrafts() {
  const chats = Object.keys(localStorage).flatMap((key) => key.match(/^draft:(\d+)$/)?.[1] ?? []);
  if (!chats.length) return;
  const erased = await fetchHtml(`/fragments/erased-chats?ids=${chats}`);
  erased?.match(/\d+/g)?.forEach(forgetDraft);
}
