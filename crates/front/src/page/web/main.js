// The page: trades its link for a token, then keeps the list of sessions and the chosen place fresh.

/** @import { Details } from "./types.js" */

import { buttonsOf, holdsSelection, make, notice, part, setChildren, setText } from "./dom.js";
import { ask, enter, explain, pause, REFRESH_MS, Refusal, Shut } from "./gateway.js";
import { listen, markChosen, showSessions } from "./list.js";
import { pruneReadings } from "./reading.js";
import { closeSession, openId, openSession, updateSession, watch } from "./session.js";
import { RECORDS } from "./tables.js";
import { needsInput } from "./words.js";

/** A gateway that takes longer is shown as not answering. */
const PATIENCE_MS = 10_000;

/** Where the list and a session do not fit side by side. */
const narrow = matchMedia("(max-width: 760px)");

let place = "sessions";

/**
 * Replaces the whole page with the way to get in again.
 * @param {string} title
 * @param {string} cause
 */
function shut(title, cause) {
  closeSession();
  for (const id of ["places", "offline", "sessions", "records"]) part(id).hidden = true;
  part("shut").replaceChildren(...notice(title, `${cause} For a new link, run this in a terminal:`, "meanwhile ui"));
  part("shut").hidden = false;
  document.title = "meanwhile";
}

/**
 * @param {Details} session
 * @param {boolean} stepIn
 */
function choose(session, stepIn) {
  markChosen(session.sessionId);
  if (stepIn || !narrow.matches) void openSession(session, stepIn);
}

async function refreshSessions() {
  const { sessions } = await ask("sessions", {}, AbortSignal.timeout(PATIENCE_MS));
  const [first, open] = [showSessions(sessions), sessions.find(({ sessionId }) => sessionId === openId())];
  if (open) updateSession(open);
  // No other takes the place of one that has gone, or keys meant for the one would reach the other.
  else if (openId()) closeSession();
  else if (first && !narrow.matches) choose(first, false);

  pruneReadings(sessions);
  const needy = sessions.filter(needsInput).length;
  setText(part("needy"), String(needy));
  part("needy").hidden = needy === 0;
  document.title = needy > 0 ? `(${needy}) meanwhile` : "meanwhile";
  part("sessions").classList.toggle("none", sessions.length === 0);
  const advice = "When an agent runs a command, it appears here, and you can watch it and step in. Try one yourself:";
  const example = "meanwhile exec --background --pty sh";
  const words = sessions.length > 0 ? notice("Choose a session", "") : notice("Nothing is running", advice, example);
  setChildren(part("nothing"), words);
}

async function refreshRecords() {
  const asked = place;
  const content = await RECORDS[asked]?.().catch((error) => {
    return error instanceof Refusal ? [make("p", "note", error.message)] : undefined;
  });
  if (content && asked === place && !holdsSelection(part("records"))) setChildren(part("records"), content);
}

/** @param {string} wanted */
function go(wanted) {
  place = wanted;
  for (const button of buttonsOf("places")) button.ariaCurrent = String(button.value === place);
  [part("sessions").hidden, part("records").hidden] = [place !== "sessions", place === "sessions"];
  part("records").replaceChildren();
  void watch();
  void refreshRecords();
}

function addListeners() {
  listen(choose);
  for (const button of buttonsOf("places")) button.addEventListener("click", () => go(button.value));
  part("back").addEventListener("click", () => {
    closeSession();
    part("list").focus();
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    part("filter").focus();
  });
}

async function run() {
  // A new link that is pasted into this tab differs in its fragment alone.
  addEventListener("hashchange", () => location.reload());
  const code = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  if (!code) return shut("This page needs a new link", "It keeps no key in your browser, so a reload locks it.");
  try {
    await enter(code);
  } catch (error) {
    const cause = "A link opens the page once, within 5 minutes of being made.";
    return error instanceof Shut ? shut("This link is used or expired", cause) : shut("No way in", explain(error));
  }
  addListeners();
  part("places").hidden = false;
  go("sessions");
  part("list").focus();
  for (;;) {
    try {
      await refreshSessions();
      part("offline").hidden = true;
      if (!document.hidden) await refreshRecords();
    } catch (error) {
      if (error instanceof Shut) {
        return shut("This page's access has ended", "It was unused for an hour or revoked, or the gateway restarted.");
      }
      part("offline").hidden = false;
    }
    await pause(REFRESH_MS);
  }
}

void run();
