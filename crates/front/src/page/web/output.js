// Output as the log and the search results show it.

import { make } from "./dom.js";

/**
 * Spells out each character that would reorder those around it.
 * @param {string} text
 */
export function spellControls(text) {
  return text.split(/(\p{Bidi_Control})/u).map((piece, at) => {
    return at % 2 ? make("span", "control", `\\u{${piece.charCodeAt(0).toString(16)}}`) : piece;
  });
}

/**
 * @param {number} number
 * @param {string} one
 * @param {string} many
 */
export const counted = (number, one, many) => `${number.toLocaleString()} ${number === 1 ? one : many}`;
