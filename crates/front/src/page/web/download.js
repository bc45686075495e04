// Saves a log as a file. It is fetched in pieces, since a link to it would have to carry the token.

import { make, part, setText } from "./dom.js";
import { ask, explain, Refusal } from "./gateway.js";
import { complain } from "./input.js";

/** How long the browser has to start saving the file. */
const SAVING_MS = 60_000;

const button = part("download");

/**
 * @param {"window" | "text"} name
 * @param {object} fields
 */
async function askView(name, fields) {
  const { view } = await ask(name, fields);
  if (!view) throw new Refusal("Its node is unreachable. Try again when the link is back.");
  return view;
}

/** @param {string} sessionId */
async function fetchLog(sessionId) {
  // It goes as far as the log does now, or a flood would be followed for ever.
  const chars = (await askView("window", { sessionId, focus: "end" })).window?.chars ?? 0;
  const pieces = [];
  for (let bookmark; ; ) {
    const view = await askView("text", { sessionId, bookmark });
    pieces.push(new Blob([view.text]));
    bookmark = view.bookmark;
    if (!view.hasMore || bookmark.position >= chars) return new Blob(pieces, { type: "text/plain" });
    setText(button, `${Math.floor((100 * bookmark.position) / chars)}%`);
  }
}

/** @param {string} sessionId */
export async function download(sessionId) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  try {
    const href = URL.createObjectURL(await fetchLog(sessionId));
    Object.assign(make("a", ""), { href, download: `${sessionId}.log` }).click();
    setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
  } catch (error) {
    complain(`The log was not downloaded. ${explain(error)}`);
  }
  button.ariaBusy = null;
  setText(button, "Download");
}
