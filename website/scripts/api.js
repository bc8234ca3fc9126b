import { _, describe } from "./i18n.js";

/** A call that failed. Its message is translated. `code` is `unreachable` when the gateway gave no answer. */
export class ApiError extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/**
 * Calls the API and returns its JSON. A Blob is sent as it is, any other body as JSON.
 * @param {string} method
 * @param {string} url
 * @param {unknown} [body]
 * @param {Record<string, string>} [headers]
 * @returns {Promise<any>}
 */
export async function api(method, url, body, headers = {}) {
  const raw = body instanceof Blob;
  let response, answer;
  try {
    response = await fetch(url, {
      method,
      body: raw ? body : JSON.stringify(body),
      headers: { "Content-Type": raw ? "application/octet-stream" : "application/json", ...headers },
    });
    answer = await response.json();
  } catch {
    throw new ApiError("unreachable", _("KiroCrew cannot be reached. Try again in a moment."));
  }
  if (!response.ok) throw new ApiError(answer.code, describe(answer));
  return answer;
}

/**
 * The HTML at one of the dashboard's addresses, or null if it cannot be had now.
 * @param {string} url
 */
export async function fetchHtml(url) {
  try {
    const response = await fetch(url);
    return response.ok ? await response.text() : null;
  } catch {
    return null;
  }
}

/**
 * What to tell the person about a failed call. Anything else that was thrown is a fault, and is thrown on.
 * @param {unknown} error
 */
export function explain(error) {
  if (error instanceof ApiError) return error.message;
  throw error;
}
