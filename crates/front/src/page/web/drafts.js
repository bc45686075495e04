// What a person has typed for each session and not sent. It outlasts a reload, unless it has been hidden.

const STORAGE_KEY = "drafts";
const MAX_STORED = 50;

/**
 * @typedef {object} Draft
 * @property {string} text
 * @property {string} [promptId] the prompt at which it was begun
 * @property {boolean} [hasLines] whether lines were pasted into it, so that its marks stand for their ends
 * @property {boolean} [isSecret] whether it was typed at a password prompt
 * @property {boolean} [isHidden] the person's own choice, if they made one
 * @property {boolean} [wasHidden]
 */

/** @returns {Record<string, Draft>} */
function stored() {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "{}");
  } catch {
    return {};
  }
}

/**
 * @param {string} sessionId
 * @returns {Draft}
 */
export const storedDraft = (sessionId) => stored()[sessionId] ?? { text: "" };

/**
 * @param {string} sessionId
 * @param {Draft} draft
 */
export function storeDraft(sessionId, draft) {
  const drafts = Object.entries(stored()).filter(([id]) => id !== sessionId);
  if (draft.text && !draft.isSecret && !draft.wasHidden) drafts.push([sessionId, draft]);
  try {
    sessionStorage.removeItem(STORAGE_KEY);
    if (drafts.length === 0) return;
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(Object.fromEntries(drafts.slice(-MAX_STORED))));
  } catch {
    // With storage full or forbidden, a draft lasts as long as the page.
  }
}
