// Draws the frames of a terminal. The gateway has already run its escapes, so a frame is text and styles alone.

/** @import { Span, View } from "./types.js" */

import { make, part } from "./dom.js";
import { plain } from "./words.js";

const [pane, screen, rows, cursor] = [part("terminal"), part("screen"), part("rows"), part("cursor")];

/** It lies on the cursor, and is there even while that is hidden. */
const cursorCell = part("keys");

const CURSOR_SHOWN = 25;
const SMALLEST = { cols: 20, rows: 4 };

/** These would turn the text around them. They take no cell, so each is marked without moving its row. */
const BIDI = /(\p{Bidi_Control})/u;

/** Characters of two cells, which a fallback font would draw at some other width. */
const WIDE = /([\p{Emoji_Presentation}\p{sc=Han}\p{sc=Hangul}\u3000-\u30ff\uff01-\uff60]\p{M}*)/u;

/**
 * Each row as it was last drawn.
 * @type {string[]}
 */
let drawn = [];
let cursorPlace = "";
let cols = 0;
/** @type {number[]} */
let modes = [];

/** @param {string} name */
const colour = (name) => (name.startsWith("#") ? name : `var(--ansi-${Number(name)})`);

/** @param {string} control */
function drawControl(control) {
  const mark = make("span", "bidi");
  mark.title = plain(control);
  return mark;
}

/** @param {string} text */
const drawText = (text) => text.split(WIDE).map((piece, index) => (index % 2 ? make("span", "wide", piece) : piece));

/** @param {Span} span */
function drawSpan({ text, fg, bg, inverse, bold, dim, italic, underline }) {
  const classes = Object.entries({ bold, dim, italic, underline }).flatMap(([name, on]) => (on ? [name] : []));
  const pieces = text.split(BIDI).flatMap((piece, index) => (index % 2 ? [drawControl(piece)] : drawText(piece)));
  const element = make("span", classes.join(" "), ...pieces);
  const [ink, paper] = [fg && colour(fg), bg && colour(bg)];
  element.style.color = (inverse ? (paper ?? "var(--screen)") : ink) ?? "";
  element.style.backgroundColor = (inverse ? (ink ?? "var(--screen-ink)") : paper) ?? "";
  return element;
}

/** @param {View} view */
export function drawTerminal(view) {
  while (rows.children.length > view.spans.length) rows.lastElementChild?.remove();
  drawn = view.spans.map((spans, index) => {
    const row = rows.children[index] ?? rows.appendChild(make("div", ""));
    const look = JSON.stringify(spans);
    if (look !== drawn[index]) row.replaceChildren(...spans.map(drawSpan));
    return look;
  });
  [cols, modes] = [view.cols, view.modes];
  const { row, col } = view.cursor ?? { row: 0, col: 0 };
  for (const [name, value] of Object.entries({ cols, row, col })) {
    screen.style.setProperty(`--${name}`, String(value));
  }
  cursor.hidden = !view.modes.includes(CURSOR_SHOWN);
  if (cursorPlace !== `${row},${col}`) showCursor();
  cursorPlace = `${row},${col}`;
}

export function clearTerminal() {
  rows.replaceChildren();
  [drawn, modes, cursorPlace, cursor.hidden] = [[], [], "", true];
}

/** The private modes that the program has turned on. */
export const terminalModes = () => modes;

export function cellSize() {
  const { width, height } = cursorCell.getBoundingClientRect();
  return { width, height };
}

/**
 * The cell that is nearest to the pointer, counted from 1.
 * @param {MouseEvent} event
 */
export function cellAt({ clientX, clientY }) {
  const { left, top, width, height } = screen.getBoundingClientRect();
  const col = Math.floor(((clientX - left) / width) * cols) + 1;
  const row = Math.floor(((clientY - top) / height) * drawn.length) + 1;
  const nearest = { col: clamp(col, 1, cols), row: clamp(row, 1, drawn.length) };
  const box = pane.getBoundingClientRect();
  const isOnScrollbar = clientX >= box.left + pane.clientWidth || clientY > box.top + pane.clientHeight;
  return { ...nearest, isInside: nearest.col === col && nearest.row === row && !isOnScrollbar };
}

/** The size of a terminal that would fill the pane. It is measured in the ruler's text, whose size never changes. */
export function fittingSize() {
  const margin = 2 * Number.parseFloat(getComputedStyle(screen).marginLeft);
  const { width, height } = part("ruler").getBoundingClientRect();
  return {
    cols: Math.max(SMALLEST.cols, Math.floor((pane.offsetWidth - margin) / width)),
    rows: Math.max(SMALLEST.rows, Math.floor((pane.offsetHeight - margin) / height)),
  };
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

function showCursor() {
  cursorCell.scrollIntoView({ block: "nearest", inline: "nearest" });
}

// A phone's keyboard takes half the window as it opens.
new ResizeObserver(showCursor).observe(pane);
