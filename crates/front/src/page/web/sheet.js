// A log as one long sheet. Only a window of its rows is laid out, between two blanks that stand for the rest.

/** @import { LogWindow, Place, Row } from "./types.js" */

import { holdsSelection, make, part } from "./dom.js";
import { counted, spellControls } from "./output.js";

const [pane, above, lines, below] = [part("log"), part("above"), part("lines"), part("below")];

/** Browsers cut off an element at some millions of pixels, so the blanks of a longer log are drawn to scale. */
const MAX_HEIGHT_PX = 6_000_000;

/** What a blank assumes of the rows that it stands for. */
export const USUAL_ROW = { px: 19, maxChars: 100 };

/** How far the upper blank may be from its due height before that is put right, which interrupts a scroll. */
const DRIFT = 0.1;

/** A scroll this far into a blank is taken at full scale, so that a reader who outruns a slow link skips nothing. */
const NEAR_PX = 3000;

/** Rows that leave the window stay while text is selected, up to this many rows and characters in all. */
const MAX_SELECTED = { rows: 10_000, chars: 1_000_000 };

/** @type {LogWindow} */
const NOTHING = { rows: [], dropped: { start: 0, end: 0 }, chars: 0, lines: 0 };

let log = NOTHING;
/** @type {(Row & { element: HTMLElement })[]} */
let rows = [];

const droppedChars = () => log.dropped.end - log.dropped.start;

/** @param {number} position */
const retainedBefore = (position) => Math.max(Math.min(position, log.dropped.start), position - droppedChars());

/** @param {number} retained */
const positionAfter = (retained) => Math.floor(retained < log.dropped.start ? retained : retained + droppedChars());

/** @param {HTMLElement} element */
const bottomOf = (element) => element.offsetTop + element.offsetHeight;

/** What is at the top of the pane. In a blank, that is a guess. */
export function topPlace() {
  const [y, first, last] = [pane.scrollTop, rows[0], rows.at(-1)];
  if (y <= 0 || !first || !last) return { position: 0, offset: 0 };
  if (y + NEAR_PX < first.element.offsetTop) {
    return { position: positionAfter((retainedBefore(first.start) * y) / above.offsetHeight), offset: 0 };
  }
  const row = rows.find(({ element }) => bottomOf(element) > y) ?? (y < below.offsetTop + NEAR_PX && last);
  if (row) return { position: row.start, offset: y - row.element.offsetTop };
  const [before, share] = [retainedBefore(last.end), Math.max(0, y - below.offsetTop) / (below.offsetHeight || 1)];
  return { position: positionAfter(before + share * (retainedBefore(log.chars) - before)), offset: 0 };
}

/** Whether the rows fill the pane, with a pane's height to spare on either side. */
export function isFilled() {
  const [y, height] = [pane.scrollTop, pane.clientHeight];
  const reachesUp = above.offsetHeight === 0 || bottomOf(above) < y - height;
  return reachesUp && (below.offsetHeight === 0 || below.offsetTop > y + 2 * height);
}

/**
 * Leaves alone the elements of rows that are the same, and with them the reader's selection.
 * @param {Row[]} fresh
 */
function setRows(fresh) {
  const old = new Map(rows.map((row) => [row.start, row]));
  const [start, end] = [fresh[0]?.start ?? 0, fresh.at(-1)?.end ?? 0];
  let wanted = fresh;
  if (holdsSelection(lines) && rows.some((row) => row.end >= start && row.start <= end)) {
    const later = rows.filter((row) => row.start >= end && end < log.chars);
    const all = [...rows.filter((row) => row.end <= start), ...fresh, ...later];
    const chars = all.reduce((sum, row) => sum + row.text.length, 0);
    if (all.length <= MAX_SELECTED.rows && chars <= MAX_SELECTED.chars) wanted = all;
  }
  rows = wanted.map((row) => {
    const same = old.get(row.start);
    if (same?.text !== row.text || same.line !== row.line) {
      return { ...row, element: make("div", "", ...spellControls(row.text)) };
    }
    old.delete(row.start);
    return same;
  });
  for (const { element } of old.values()) element.remove();
  let next = lines.firstChild;
  for (const { element } of rows) {
    if (element === next) next = element.nextSibling;
    else lines.insertBefore(element, next);
  }
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {string} value
 */
function label(element, name, value) {
  if ((element.dataset[name] ?? "") === value) return;
  if (value) element.dataset[name] = value;
  else delete element.dataset[name];
}

/** @param {(line: number) => string} markOf */
function labelRows(markOf) {
  const gap = droppedChars() > 0 ? `${counted(droppedChars(), "character was", "characters were")} dropped here` : "";
  for (const [at, { element, line, start }] of rows.entries()) {
    label(element, "line", rows[at - 1]?.line === line ? "" : String(line));
    label(element, "gap", start === log.dropped.end ? gap : "");
    label(element, "mark", markOf(line));
  }
  lines.style.setProperty("--digits", String(String(log.lines).length));
}

/**
 * @param {LogWindow | undefined} fresh
 * @param {Place | undefined} top what to have at the top of the pane, or else the end is shown
 * @param {(line: number) => string} markOf
 */
export function drawSheet(fresh, top, markOf) {
  const y = pane.scrollTop;
  log = fresh ?? NOTHING;
  setRows(log.rows);
  labelRows(markOf);
  const [start, end, retained] = [rows[0]?.start ?? 0, rows.at(-1)?.end ?? 0, retainedBefore(log.chars)];
  const rowsPerChar = Math.max(log.lines / (log.chars || 1), 1 / USUAL_ROW.maxChars);
  const scale = Math.min(USUAL_ROW.px * rowsPerChar, MAX_HEIGHT_PX / retained);
  const due = Math.ceil(scale * retainedBefore(start));
  above.style.height = `${due}px`;
  below.style.height = `${Math.ceil(scale * (retained - retainedBefore(end)))}px`;
  if (!top) {
    pane.scrollTop = pane.scrollHeight;
    return;
  }
  const anchor = rows.find((row) => row.end > top.position || row.end === log.chars);
  // The reader has scrolled on since this window was asked for.
  if (!anchor || top.position < start) return;
  const shift = top.position === 0 && top.offset === 0 ? -y : Math.round(anchor.element.offsetTop + top.offset - y);
  if (Math.abs(shift) < DRIFT * due) {
    above.style.height = `${due - shift}px`;
    if (pane.scrollTop !== y) pane.scrollTop = y;
  } else if (pane.scrollTop !== y + shift) {
    pane.scrollTop = y + shift;
  }
}
