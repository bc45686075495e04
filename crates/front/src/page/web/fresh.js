// Keeps what has no frames current, and says so whenever it is not.

import { holdsSelection, make, part, setChildren } from "./dom.js";
import { explain, pause, REFRESH_MS } from "./gateway.js";

/** After this long without an answer, the reader is told that what is shown is old. */
export const SLOW_MS = 3000;

/** A request that takes longer is given up, and made again. */
export const PATIENCE_MS = 10_000;

export const clock = () => new Date().toLocaleTimeString();

/**
 * Draws into an element again and again, until it is aborted.
 * @param {HTMLElement} element
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<HTMLElement[]>} draw
 */
export async function keepFresh(element, signal, draw) {
  const [warning, content] = [make("p", "stale"), make("div", "content", make("p", "note", "Loading…"))];
  warning.role = "status";
  element.replaceChildren(content, warning);
  let drawnAt = "";
  /** @param {string} cause */
  const warn = (cause) => {
    const text = cause && drawnAt ? `${cause} This is from ${drawnAt}.` : cause;
    if (warning.textContent !== text) warning.textContent = text;
  };
  while (!signal.aborted) {
    const slow = setTimeout(() => warn("The answer is slow to come."), SLOW_MS);
    try {
      const children = await draw(AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]));
      if (holdsSelection(content)) {
        warn("Paused while text is selected.");
      } else {
        setChildrenKeepingFocus(content, children);
        drawnAt = clock();
        warn("");
      }
    } catch (error) {
      warn(explain(error));
    }
    clearTimeout(slow);
    await pause(REFRESH_MS);
  }
}

/**
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} children
 */
function setChildrenKeepingFocus(parent, children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  setChildren(parent, children);
  if (!focused || focused.isConnected) return;
  const controls = /** @type {HTMLElement[]} */ ([...parent.querySelectorAll("a, button")]);
  parent.tabIndex = -1;
  (controls.find((control) => control.isEqualNode(focused)) ?? parent).focus({ preventScroll: true });
}

let toldUntil = 0;

/**
 * Says for a while how something that the reader did has turned out.
 * @param {string} words
 */
export function tell(words) {
  const SHOWN_MS = 8000;
  part("told").textContent = words;
  clearTimeout(toldUntil);
  toldUntil = setTimeout(() => part("told").replaceChildren(), SHOWN_MS);
}
