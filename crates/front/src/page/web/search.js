// Searches all the output that the gateway retains of a session, and again whenever there is more.

/** @import { Details, Reading } from "./types.js" */

import { field, holdsSelection, make, part, setChildren, setText } from "./dom.js";
import { ask, explain, pause, REFRESH_MS, Refusal } from "./gateway.js";
import { seekLine } from "./log.js";
import { counted, spellControls } from "./output.js";
import { readingOf } from "./reading.js";

const [pane, matches] = [part("found"), part("matches")];

const PAGE_MATCHES = 200;

/** The wait for the next key, before a search is made. */
const TYPING_MS = 120;

/** Results are no longer called current once an answer has taken this long. */
const PATIENCE_MS = 2000;

/**
 * What a search has found. Only its last page, which starts at the line `offset`, is fetched again.
 * @typedef {{ pattern: string, pages: HTMLElement[], offset: number, next?: number, summary: string, top: number }} Results
 */

/** @type {WeakMap<Reading, Results>} */
const kept = new WeakMap();

/** The session whose search is in the fields. */
let openId = "";
let showMore = () => {};

/**
 * Fills the fields with a session's search, and says whether its matches are to be shown.
 * @param {string} sessionId
 */
export function restoreSearch(sessionId) {
  const { words, isRegex, isListing } = readingOf(sessionId);
  openId = sessionId;
  if (field("search").value !== words) field("search").value = words;
  field("regex").checked = isRegex;
  return isListing;
}

/** @param {boolean} isListing whether to show the matches, rather than another pane */
export function noteSearch(isListing) {
  const [words, isRegex] = [field("search").value, field("regex").checked];
  Object.assign(readingOf(openId), { words, isRegex, isListing: isListing && words !== "" });
}

/** @param {Details} found */
function summarise({ totalMatches = 0, droppedChars, stoppedAt }) {
  const dropped = counted(droppedChars ?? 0, "character was", "characters were");
  const sentences = [
    totalMatches === 0 ? "No line matches." : `${counted(totalMatches, "line matches", "lines match")}.`,
    totalMatches > 0 && "Lines are numbered from 0, as on the command line.",
    stoppedAt !== undefined && `The search ran out of time at line ${stoppedAt}. Try a simpler expression.`,
    droppedChars && `${dropped} dropped, and so not searched.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

/**
 * @param {{ line: number, text: string }} match
 * @param {RegExp} [marked]
 */
function drawMatch({ line, text }, marked) {
  const pieces = (marked ? text.split(marked) : [text]).flatMap((piece, at) => {
    return at % 2 ? [make("mark", "", ...spellControls(piece))] : spellControls(piece);
  });
  const button = make("button", "match", make("span", "number", String(line)), make("span", "", ...pieces));
  button.value = String(line);
  return button;
}

/**
 * Adds to a page what is new, so that the focus stays on its match.
 * @param {HTMLElement} page
 * @param {HTMLElement[]} rows
 */
function fill(page, rows) {
  const old = [...page.children];
  if (old.every((row, at) => row.isEqualNode(rows[at] ?? null))) page.append(...rows.slice(old.length));
  else setChildren(page, rows);
}

/** @param {Results} results */
function drawSummary({ summary, next }) {
  setText(part("summary"), summary);
  part("more").hidden = next === undefined;
}

/** @param {string} cause why the results may be out of date, if they may */
function doubt(cause) {
  setText(part("stale"), cause && `These results may be out of date. ${cause}`);
}

/**
 * @param {string} sessionId
 * @param {AbortSignal} signal
 * @param {(session: Details) => void} showSession
 */
export async function search(sessionId, signal, showSession) {
  const reading = readingOf(sessionId);
  const literal = reading.words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  // The gateway's expressions cannot run away, but the browser's can: so only plain words are marked.
  const marked = reading.isRegex ? undefined : new RegExp(`(${literal})`, "i");
  const pattern = reading.isRegex ? reading.words : `(?i)${literal}`;
  const old = kept.get(reading);
  /** @type {Results} */
  const results = old?.pattern === pattern ? old : { pattern, pages: [], offset: 0, summary: "Searching…", top: 0 };
  kept.set(reading, results);
  matches.replaceChildren(...results.pages);
  drawSummary(results);
  doubt("");
  pane.scrollTop = results.top;
  pane.onscroll = () => {
    if (!signal.aborted) results.top = pane.scrollTop;
  };

  /** @type {number | undefined} */
  let searched;
  let wantsMore = false;
  async function refresh() {
    const session = await ask("screen", { sessionId }, signal);
    showSession(session);
    if (!session.view) return session.unreachable ? "Its node is unreachable." : "It has not started.";
    if (session.view.revision === searched && !wantsMore) return "";
    const offset = (wantsMore ? results.next : undefined) ?? results.offset;
    const found = await ask("process", { action: "log", sessionId, pattern, offset, limit: PAGE_MATCHES }, signal);
    if (!found.matches) return "Its node is unreachable.";
    let page = results.pages.at(-1);
    if (!page || offset !== results.offset) {
      page = matches.appendChild(make("div", ""));
      results.pages.push(page);
      wantsMore = false;
    } else if (holdsSelection(page)) return "They are paused while text is selected.";
    fill(
      page,
      found.matches.map((match) => drawMatch(match, marked)),
    );
    Object.assign(results, { offset, next: found.nextOffset, summary: summarise(found) });
    drawSummary(results);
    searched = session.view.revision;
    return "";
  }

  await pause(TYPING_MS);
  while (!signal.aborted) {
    const asked = new Promise((resolve) => {
      showMore = () => {
        wantsMore = true;
        resolve(0);
      };
    });
    const late = setTimeout(() => signal.aborted || doubt("The answer is slow to come."), PATIENCE_MS);
    try {
      doubt(await refresh());
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Refusal && results.pages.length === 0) setText(part("summary"), error.message);
      else doubt(explain(error));
    } finally {
      clearTimeout(late);
    }
    await Promise.race([pause(REFRESH_MS), asked]);
  }
}

/** @param {() => void} showLog is called when a match has been chosen, which the log will open at */
export function onMatch(showLog) {
  matches.addEventListener("click", ({ target }) => {
    const match = target instanceof Element && target.closest("button");
    if (!match || holdsSelection(match)) return;
    seekLine(openId, Number(match.value));
    showLog();
  });
}

part("more").addEventListener("click", () => showMore());
