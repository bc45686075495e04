// A session's output. It follows the end until the reader scrolls away, and then fetches what they scroll to.

/** @import { Details, LogWindow, Reading, View } from "./types.js" */

import { holdsSelection, part, setText } from "./dom.js";
import { download } from "./download.js";
import { ask, pause, REFRESH_MS } from "./gateway.js";
import { counted } from "./output.js";
import { readingOf } from "./reading.js";
import { drawSheet, isFilled, topPlace, USUAL_ROW } from "./sheet.js";
import { isLive } from "./words.js";

const [pane, lines] = [part("log"), part("lines")];

/** A frame with this much new text is from a flood, which nobody can read at more than ten frames a second. */
const FLOOD = { chars: 10_000, pauseMs: 100 };

/** How many panes' worth of rows are laid out at the end. */
const FOLLOWED_PANES = 2.5;

/** Between frames while the reader is away from the end. */
const AWAY_PAUSE_MS = 250;

/** How near the end still counts as being there, for a reader on the way down and on the way up. */
const SLACK_PX = { down: 24, up: 2 };

/**
 * The last frame of each session, which is shown at once when the reader comes back.
 * @type {WeakMap<Reading, View>}
 */
const frames = new WeakMap();

/** @type {{ sessionId: string, reading: Reading, signal: AbortSignal } | undefined} */
let open;
/** Where the pane was scrolled to when the reader's place was last noted. */
let knownTop = 0;
/** Ends the wait for a change, since other rows are needed. */
let moved = new AbortController();

/** The reading of the log that is on show. A hidden pane has no place to note. */
const shownReading = () => (open && !open.signal.aborted && pane.clientHeight > 0 ? open.reading : undefined);

/** @param {Reading} reading */
function draw(reading) {
  const { window: log, errors = [] } = frames.get(reading) ?? {};
  const errorLines = errors.map(({ line }) => line);
  const at = errorLines.indexOf(reading.marked ?? -1);
  setText(part("extent"), log ? counted(log.lines, "line", "lines") : "");
  setText(part("error"), at < 0 ? counted(errors.length, "error", "errors") : `Error ${at + 1} of ${errors.length}`);
  part("errors").hidden = errors.length === 0;
  part("latest").hidden = !reading.top;
  lines.dataset.empty = log ? "No output." : "Loading…";
  drawSheet(log ?? undefined, reading.top, (line) => {
    return [errorLines.includes(line) && "error", line === reading.marked && "chosen"].filter(Boolean).join(" ");
  });
  knownTop = pane.scrollTop;
}

function notePlace() {
  const reading = shownReading();
  if (!reading || !frames.has(reading)) return;
  const isHeld = holdsSelection(lines);
  if (pane.scrollTop === knownTop && (reading.top || !isHeld)) return;
  const slack = pane.scrollTop < knownTop ? SLACK_PX.up : SLACK_PX.down;
  const isAtEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight <= slack && !isHeld;
  const hasCaughtUp = isAtEnd && reading.top !== undefined;
  reading.top = isAtEnd ? undefined : topPlace();
  knownTop = pane.scrollTop;
  part("latest").hidden = isAtEnd;
  if (hasCaughtUp || !isFilled()) moved.abort();
}

/**
 * Chooses the line that a session's log shows next, and marks it.
 * @param {string} sessionId
 * @param {number} line
 */
export function seekLine(sessionId, line) {
  Object.assign(readingOf(sessionId), { sought: line, marked: line });
  moved.abort();
}

/** @param {Reading} reading */
function focusOf({ sought, top }) {
  if (sought !== undefined) return { line: sought };
  return top ? { position: top.position } : "end";
}

/**
 * @param {Reading} reading
 * @param {View} view
 * @param {LogWindow} log
 * @param {number} [line] the one that it was asked for
 */
function takeFrame(reading, view, log, line) {
  notePlace();
  const { top, sought } = reading;
  if (sought !== undefined) {
    if (sought !== line) return;
    const row = log.rows.find((row) => row.line >= sought);
    reading.top = row && { position: row.start, offset: -Math.round(pane.clientHeight / 3) };
    reading.sought = undefined;
  } else if (top && frames.has(reading) && isFilled()) {
    // What is being read stays, though a flood has pushed it out of the gateway.
    if (top.position >= log.dropped.start && top.position < log.dropped.end) return;
    // These rows were asked for before the reader left the end.
    if (top.position < (log.rows[0]?.start ?? 0)) return moved.abort();
  }
  // Each row of a flood is new in each frame, so no more are laid out than the pane needs.
  if (!reading.top) log.rows = log.rows.slice(-Math.ceil((FOLLOWED_PANES * pane.clientHeight) / USUAL_ROW.px));
  frames.set(reading, view);
  draw(reading);
  if (!reading.top || moved.signal.aborted || isFilled()) return;
  const place = topPlace();
  if (place.position !== reading.top.position) moved.abort();
  reading.top = place;
}

/** @param {AbortSignal} signal */
async function abortOf(signal) {
  if (!signal.aborted) await new Promise((resolve) => signal.addEventListener("abort", resolve));
}

/**
 * Shows a session's log as it was left, and gives the step that keeps it fresh.
 * @param {string} sessionId
 * @param {AbortSignal} signal
 * @param {(session: Details) => void} showSession
 */
export function openLog(sessionId, signal, showSession) {
  const reading = readingOf(sessionId);
  open = { sessionId, reading, signal };
  draw(reading);
  /** @type {number | undefined} */
  let seen;
  let lastChars = 0;
  return async () => {
    if (moved.signal.aborted) seen = undefined;
    moved = new AbortController();
    const [focus, line, stop] = [focusOf(reading), reading.sought, AbortSignal.any([signal, moved.signal])];
    // Only a wait is given up for a scroll, or on a slow link no rows would ever come.
    const session = await ask("window", { sessionId, seen, focus }, seen === undefined ? signal : stop).catch(
      (error) => {
        if (!stop.aborted) throw error;
      },
    );
    if (!session) return true;
    showSession(session);
    const { view } = session;
    if (!view?.window) return pause(REFRESH_MS).then(() => isLive(session) || Boolean(session.unreachable));

    const likeliest = view.errors.find(({ rank }) => rank === 0);
    if (likeliest && reading.marked === undefined && !reading.top) seekLine(sessionId, likeliest.line);
    takeFrame(reading, view, view.window, line);
    seen = view.revision;
    const isFlood = view.window.chars - lastChars > FLOOD.chars;
    lastChars = view.window.chars;
    // The state of its input is given until its last output has been read.
    if (session.input === undefined) await abortOf(stop);
    else if (reading.top) await Promise.race([pause(AWAY_PAUSE_MS), abortOf(stop)]);
    else await (isFlood ? pause(FLOOD.pauseMs) : new Promise(requestAnimationFrame));
    return true;
  };
}

export function clearLog() {
  open = undefined;
  drawSheet(undefined, undefined, () => "");
}

/** @param {"start" | "end"} edge */
function goTo(edge) {
  const reading = shownReading();
  if (!reading) return;
  if (holdsSelection(lines)) getSelection()?.removeAllRanges();
  reading.top = edge === "start" ? { position: 0, offset: 0 } : undefined;
  reading.sought = undefined;
  pane.scrollTop = 0;
  draw(reading);
  moved.abort();
}

/** @param {1 | -1} direction */
function stepToError(direction) {
  if (!open) return;
  const { marked = -1 } = open.reading;
  const errorLines = frames.get(open.reading)?.errors.map(({ line }) => line) ?? [];
  if (direction < 0) errorLines.reverse();
  const line = errorLines.find((line) => direction * (line - marked) > 0) ?? errorLines[0];
  if (line !== undefined) seekLine(open.sessionId, line);
}

pane.addEventListener("scroll", notePlace);
// The browser's own keys glide: through rows that each need fetching, and on after a jump to the end.
pane.addEventListener("keydown", (event) => {
  if (event.shiftKey || event.altKey || event.metaKey) return;
  const [step, page] = [2 * USUAL_ROW.px, 0.875 * pane.clientHeight];
  const distance = { ArrowUp: -step, ArrowDown: step, PageUp: -page, PageDown: page }[event.key];
  if (distance) pane.scrollTop += distance;
  else if (event.key === "Home" || event.key === "End") goTo(event.key === "Home" ? "start" : "end");
  else return;
  event.preventDefault();
});
part("latest").addEventListener("click", () => {
  goTo("end");
  pane.focus();
});
part("previous-error").addEventListener("click", () => stepToError(-1));
part("next-error").addEventListener("click", () => stepToError(1));
part("download").addEventListener("click", () => {
  if (open) void download(open.sessionId);
});
// A pane that changes its size, as for a phone's keyboard, has not been scrolled by its reader.
new ResizeObserver(() => {
  const reading = shownReading();
  if (!reading) return;
  draw(reading);
  if (!isFilled()) moved.abort();
}).observe(pane);
