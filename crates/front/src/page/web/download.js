// Saves a log as a file. It is fetched in pieces, since a link to it would have to carry the token.

import { make, part, setText } from "./dom.js";
import { ask, explain, Refusal } from "./gateway.js";
import { complain } from "./input.js";

/** How long the browser has to start saving the file. */
const SAVING_MS = 60_000;

const button = part("download");

/**
 * @param {string} sessionId
 * @param {number} chars how long the log is known to be. A flood would otherwise be followed for ever.
 */
async function fetchLog(sessionId, chars) {
  const pieces = [];
  for (let bookmark; ; ) {
    /** @type {import("./types.js").Details} */
    const { view } = await ask("text", { sessionId, bookmark });
    if (!view) throw new Refusal("Its node is unreachable. Try again when the link is back.");
    pieces.push(new Blob([view.text]));
    bookmark = view.bookmark;
    if (!view.hasMore || bookmark.position >= chars) return new Blob(pieces, { type: "text/plain" });
    setText(button, `${Math.floor((100 * bookmark.position) / chars)}%`);
  }
}

/**
 * @param {string} sessionId
 * @param {number} chars
 */
export async function download(sessionId, chars) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  try {
    const href = URL.createObjectURL(await fetchLog(sessionId, chars));
    Object.assign(make("a", ""), { href, download: `${sessionId}.log` }).click();
    setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
  } catch (error) {
    complain(`The log was not downloaded. ${explain(error)}`);
  }
  button.ariaBusy = null;
  setText(button, "Download");
}
