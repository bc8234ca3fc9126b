/** @type {{messages: Record<string, string>, errors: Record<string, string>}} */
const strings = JSON.parse(document.getElementById("strings")?.textContent ?? "");

export const language = document.documentElement.lang;

/**
 * The message in the page's language.
 * @param {string} message
 */
export function _(message) {
  return strings.messages[message] ?? message;
}

/**
 * An API error by its code's translation, with the detail that the gateway put in brackets after its own words.
 * @param {{code: string, error: string}} refusal
 */
export function describe({ code, error }) {
  const detail = /\.( \(.*\))$/s.exec(error)?.[1] ?? "";
  return code in strings.errors ? strings.errors[code] + detail : error;
}
