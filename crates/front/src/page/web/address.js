// Where the reader is, as the fragment of the page's address: `#/sessions/ID/PANE`, `#/approvals/ID` or `#/tasks`.

/** A link's code is a fragment too, but has no slash. */
export const isAddress = () => location.hash.startsWith("#/");

export function here() {
  const [, place, id = "", pane = ""] = location.hash.split("/");
  return { place: place || "sessions", id, pane };
}

/** @param {string[]} steps */
const fragment = (steps) => `#/${steps.filter(Boolean).join("/")}`;

/**
 * Makes a step that Back undoes.
 * @param {string[]} steps
 */
export function pushAddress(...steps) {
  if (location.hash !== fragment(steps)) history.pushState({ from: location.hash }, "", fragment(steps));
}

/** @param {string[]} steps */
export function replaceAddress(...steps) {
  if (location.hash !== fragment(steps)) history.replaceState(history.state, "", fragment(steps));
}

export const cameFromList = () => history.state?.from === fragment(["sessions"]);
