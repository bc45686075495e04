// What the browser keeps for the page. It may refuse to keep anything, and then the page only forgets more.

/** @typedef {"sessionStorage" | "localStorage"} Shelf the first is this tab's, and the second is all tabs' */

/**
 * @param {Shelf} shelf
 * @param {string} name
 */
export function recall(shelf, name) {
  try {
    return window[shelf].getItem(name) ?? "";
  } catch {
    return "";
  }
}

/**
 * @param {Shelf} shelf
 * @param {string} name
 * @param {string} value if empty, it is forgotten
 */
export function remember(shelf, name, value) {
  try {
    if (value) window[shelf].setItem(name, value);
    else window[shelf].removeItem(name);
  } catch {
    // It is then known until the next reload.
  }
}
