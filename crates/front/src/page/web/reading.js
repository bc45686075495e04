// Where the reader is in each session, and what they search it for. It lasts through a reload, and holds no output.

/** @import { Reading } from "./types.js" */

const KEY = "readings";

/** @returns {[string, Reading][]} */
function stored() {
  try {
    return JSON.parse(sessionStorage.getItem(KEY) ?? "[]");
  } catch {
    // A browser may refuse storage, and then a reload starts afresh.
    return [];
  }
}

const readings = new Map(stored());

/** @param {string} sessionId */
export function readingOf(sessionId) {
  const reading = readings.get(sessionId) ?? { words: "", isRegex: false, isListing: false };
  readings.set(sessionId, reading);
  return reading;
}

/** @param {{ sessionId: string }[]} sessions all that are left */
export function pruneReadings(sessions) {
  const ids = new Set(sessions.map(({ sessionId }) => sessionId));
  for (const id of readings.keys()) if (!ids.has(id)) readings.delete(id);
}

addEventListener("pagehide", () => sessionStorage.setItem(KEY, JSON.stringify([...readings])));
