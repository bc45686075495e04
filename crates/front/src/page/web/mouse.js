// The mouse, for programs that ask for it. With Shift it stays the browser's, to select text.

import { part } from "./dom.js";
import { cellAt, cellSize, terminalModes } from "./terminal.js";

const [CLICKS, DRAGS, MOVES, SGR] = [1000, 1002, 1003, 1006];
const [NO_BUTTON, ALT, CTRL, MOVED, WHEEL_UP, WHEEL_DOWN] = [3, 8, 16, 32, 64, 65];

/** The default encoding has one byte for each number, and adds this to it. */
const BYTE_OFFSET = 32;

/** A notch of a wheel scrolls about this many rows, and is one report. */
const ROWS_PER_NOTCH = 3;

/** @param {(bytes: number[], isMove: boolean) => void} send */
export function listenToMouse(send) {
  const pane = part("terminal");
  /** @type {number | undefined} */
  let held;
  let lastCell = "";
  let scrolled = 0;

  /** @param {number[]} wanted */
  const asksFor = (...wanted) => wanted.some((mode) => terminalModes().includes(mode));
  /** @param {MouseEvent} event */
  const isTheirs = (event) => !event.shiftKey && asksFor(CLICKS, DRAGS, MOVES) && cellAt(event).isInside;

  /**
   * @param {MouseEvent} event
   * @param {number} button
   */
  function report(event, button, isRelease = false) {
    const { col, row } = cellAt(event);
    const isMove = (button & MOVED) !== 0;
    if (isMove && lastCell === `${col},${row}`) return;
    lastCell = `${col},${row}`;
    const modifiers = (event.altKey ? ALT : 0) + (event.ctrlKey ? CTRL : 0);
    /** @param {string} text */
    const bytesOf = (text) => [...new TextEncoder().encode(text)];
    if (asksFor(SGR)) return send(bytesOf(`\x1b[<${button + modifiers};${col};${row}${isRelease ? "m" : "M"}`), isMove);
    const numbers = [(isRelease ? NO_BUTTON : button) + modifiers, col, row].map((number) => number + BYTE_OFFSET);
    if (numbers.every((number) => number <= 0xff)) send([...bytesOf("\x1b[M"), ...numbers], isMove);
  }

  // A tap comes as a press and a release too, while a swipe still scrolls the pane.
  pane.addEventListener("mousedown", (event) => {
    if (!isTheirs(event) || event.button >= NO_BUTTON) return;
    event.preventDefault();
    getSelection()?.removeAllRanges();
    held = event.button;
    report(event, held);
  });
  addEventListener("mouseup", (event) => {
    if (held !== undefined && asksFor(CLICKS, DRAGS, MOVES)) report(event, event.button, true);
    held = undefined;
  });
  addEventListener("mousemove", (event) => {
    const isWanted = held === undefined ? asksFor(MOVES) && isTheirs(event) : asksFor(DRAGS, MOVES);
    if (isWanted && event.target instanceof Node && (held !== undefined || pane.contains(event.target))) {
      report(event, (held ?? NO_BUTTON) + MOVED);
    }
  });
  pane.addEventListener("contextmenu", (event) => isTheirs(event) && event.preventDefault());
  /** @param {WheelEvent} event */
  const turn = (event) => {
    if (!isTheirs(event) || event.ctrlKey || event.deltaY === 0) return;
    event.preventDefault();
    scrolled += event.deltaMode === event.DOM_DELTA_PIXEL ? event.deltaY / cellSize().height : event.deltaY;
    if (Math.abs(scrolled) < ROWS_PER_NOTCH) return;
    report(event, scrolled < 0 ? WHEEL_UP : WHEEL_DOWN);
    scrolled = 0;
  };
  pane.addEventListener("wheel", turn, { passive: false });
}
