// How a tab gets its token: for a link's code, from before a reload, or from another tab.

import { isAddress } from "./address.js";
import { enter, useToken } from "./gateway.js";
import { recall, remember } from "./storage.js";

/** @typedef {{ token: string, command: string }} Pass */

/** A hidden tab answers late, and a closed one never. */
const OTHER_TABS_MS = 1500;

/** Only pages of the same host and port hear it. */
const tabs = new BroadcastChannel("passes");

/** @type {Pass} */
let pass = { token: "", command: recall("sessionStorage", "command") || recall("localStorage", "command") };

/** The command that makes a new link to this same page. */
export const linkCommand = () => pass.command || `meanwhile ui --port ${location.port}`;

/** @param {Pass} given */
function hold(given) {
  pass = given;
  useToken(pass.token);
  remember("sessionStorage", "token", pass.token);
  remember("sessionStorage", "command", pass.command);
  remember("localStorage", "command", pass.command);
}

/** Forgets a token that is no longer good, and asks the other tabs for a newer one. */
export function dropToken() {
  hold({ ...pass, token: "" });
  tabs.postMessage("wanted");
}

/**
 * Notes where the next link is to lead. The tab that is in sight has the last word.
 * @param {string} fragment
 */
export function returnTo(fragment) {
  if (fragment && document.hidden && recall("localStorage", "return")) return;
  remember("localStorage", "return", fragment.startsWith("#/") ? fragment : "");
}

/** Says whether there is a token now. It throws if a link's code is refused. */
export async function getIn() {
  const code = isAddress() ? "" : location.hash.slice(1);
  const kept = recall("sessionStorage", "token");
  if (code) {
    history.replaceState(null, "", location.pathname + recall("localStorage", "return"));
    hold(await enter(encodeURIComponent(code)));
    returnTo("");
    tabs.postMessage(pass);
  } else if (kept) {
    hold({ ...pass, token: kept });
  } else {
    await new Promise((resolve) => {
      whenGivenToken(() => resolve(true));
      setTimeout(resolve, OTHER_TABS_MS);
      tabs.postMessage("wanted");
    });
  }
  return pass.token !== "";
}

let onToken = () => {};

/** @param {() => void} then what to do when another tab gives this one the token that it lacks */
export function whenGivenToken(then) {
  onToken = then;
}

tabs.addEventListener("message", ({ data }) => {
  if (data === "wanted") {
    if (pass.token) tabs.postMessage(pass);
  } else if (!pass.token || (data.command === pass.command && data.token !== pass.token)) {
    // The same command gives the same view, and the newer token outlasts a restart that has ended the older.
    hold(data);
    onToken();
  }
});

// A new link that is pasted into this tab differs in its fragment alone.
addEventListener("hashchange", ({ oldURL }) => {
  if (isAddress() || !location.hash) return;
  if (new URL(oldURL).hash) returnTo(new URL(oldURL).hash);
  location.reload();
});
