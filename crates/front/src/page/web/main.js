// The page: gets in, then shows what its address names, and keeps the list of sessions fresh.

/** @import { Details } from "./types.js" */

import { cameFromList, here, isAddress, pushAddress, replaceAddress } from "./address.js";
import { revealApproval, showApprovals } from "./approvals.js";
import { buttonsOf, notice, part, setChildren, setText } from "./dom.js";
import { dropToken, getIn, linkCommand, returnTo, whenGivenToken } from "./entry.js";
import { clock, keepFresh, PATIENCE_MS, SLOW_MS } from "./fresh.js";
import { ask, explain, pause, REFRESH_MS, Shut } from "./gateway.js";
import { listen, markChosen, mostPressing, showPorts, showSessions } from "./list.js";
import { notifyOf } from "./notify.js";
import { pruneReadings } from "./reading.js";
import { closeSession, openId, openSession, updateSession, wantPane, watch } from "./session.js";
import { RECORDS } from "./tables.js";
import { learnAgents } from "./words.js";

/** Looking for ports reads every live process, so the pause after it grows with the time that it took. */
const PORTS = { pauseMs: 2000, restsPerLook: 10, maxPauseMs: 15_000 };

/** Where the list and a session do not fit side by side. */
const narrow = matchMedia("(max-width: 760px)");

/** @type {Details[]} */
let sessions = [];
let shownPlace = "";
let drawingRecords = new AbortController();
let isShut = false;

/**
 * Replaces the whole page with the way to get in again.
 * @param {string} title
 * @param {string} cause
 */
function shut(title, cause) {
  isShut = true;
  closeSession();
  drawingRecords.abort();
  returnTo(location.hash);
  whenGivenToken(() => location.reload());
  for (const id of ["places", "notify", "offline", "slow", "sessions", "records"]) part(id).hidden = true;
  part("shut").replaceChildren(...notice(title, `${cause} For a new link, run this in a terminal:`, linkCommand()));
  part("shut").hidden = false;
  document.title = "meanwhile";
}

/**
 * @param {Details} session
 * @param {boolean} stepIn
 */
function choose({ sessionId }, stepIn) {
  markChosen(sessionId);
  if (!stepIn && narrow.matches) return;
  // Arrows pass over many sessions, which Back should not have to.
  if (sessionId !== here().id) (stepIn ? pushAddress : replaceAddress)("sessions", sessionId);
  showSession(stepIn);
}

/**
 * Opens the session that the address names.
 * @param {boolean} stepIn
 */
function showSession(stepIn) {
  const { place, id, pane } = here();
  const named = place === "sessions" ? id : "";
  // No other takes the place of one that has gone, or keys meant for the one would reach the other.
  const wanted = named || (narrow.matches ? "" : (openId() ?? mostPressing()?.sessionId));
  const session = sessions.find(({ sessionId }) => sessionId === wanted);
  if (session) {
    if (session.sessionId !== openId()) markChosen(session.sessionId);
    wantPane(named, pane);
    void openSession(session, stepIn);
  } else if (openId()) {
    const hadFocus = part("session").contains(document.activeElement) || document.activeElement === document.body;
    closeSession();
    if (hadFocus) part("list").focus();
  }

  const advice = "When an agent runs a command, it appears here, and you can watch it and step in. Try one yourself:";
  let words = notice("Nothing is running", advice, "meanwhile exec --background --pty sh");
  if (!part("approvals").hidden) words = notice("A command waits for approval", "It runs only if you allow it.");
  if (sessions.length > 0) words = notice("Choose a session", named && `Session ${named} is no longer listed.`);
  setChildren(part("nothing"), words);
}

function drawRecords() {
  drawingRecords.abort();
  drawingRecords = new AbortController();
  const draw = RECORDS.get(shownPlace);
  if (draw && !document.hidden && !isShut) void keepFresh(part("records"), drawingRecords.signal, draw);
}

/** Shows what the address names. */
function follow() {
  if (isShut || (location.hash && !isAddress())) return;
  const { place, id } = here();
  const wanted = RECORDS.has(place) ? place : "sessions";
  if (wanted !== shownPlace) {
    shownPlace = wanted;
    for (const button of buttonsOf("places")) button.ariaCurrent = String(button.value === wanted);
    part("sessions").hidden = wanted !== "sessions";
    part("records").hidden = wanted === "sessions";
    drawRecords();
    void watch();
  }
  if (wanted === "sessions") showSession(false);
  if (place === "approvals") revealApproval(id);
}

/** @param {string[]} steps */
function visit(...steps) {
  pushAddress(...steps);
  follow();
}

async function refreshSessions() {
  const listing = await ask("sessions", {}, AbortSignal.timeout(PATIENCE_MS));
  const { approvals } = listing;
  // One that waits for approval has its card.
  sessions = listing.sessions.filter(({ status }) => status !== "approval-pending");
  learnAgents([...sessions, ...approvals]);
  showApprovals(approvals, listing.mayApprove);
  showSessions(sessions);
  pruneReadings(sessions);
  part("sessions").classList.toggle("none", sessions.length + approvals.length === 0);
  const open = sessions.find(({ sessionId }) => sessionId === openId());
  if (open) updateSession(open);
  else if (shownPlace === "sessions") showSession(false);

  const needy = approvals.length + sessions.filter(({ needsPerson }) => needsPerson).length;
  setText(part("needy"), String(needy));
  part("needy").hidden = needy === 0;
  document.title = needy > 0 ? `(${needy}) meanwhile` : "meanwhile";
  notifyOf(sessions, approvals, visit);
}

async function keepPortsFresh() {
  while (!isShut) {
    const began = performance.now();
    if (!document.hidden && shownPlace === "sessions") {
      const found = await ask("ports", {}, AbortSignal.timeout(PATIENCE_MS)).catch(() => undefined);
      showPorts(new Map(found?.ports));
    }
    const rest = (performance.now() - began) * PORTS.restsPerLook;
    await pause(Math.min(Math.max(rest, PORTS.pauseMs), PORTS.maxPauseMs));
  }
}

function addListeners() {
  listen(choose);
  addEventListener("popstate", follow);
  document.addEventListener("visibilitychange", drawRecords);
  for (const button of buttonsOf("places")) {
    button.addEventListener("click", () => {
      const returns = button.value === "sessions" && !(narrow.matches && shownPlace === "sessions");
      visit(button.value, (returns && openId()) || "");
    });
  }
  part("back").addEventListener("click", () => (cameFromList() ? history.back() : visit("sessions")));
  addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLTextAreaElement;
    if (event.key !== "/" || isTyping) return;
    event.preventDefault();
    part("filter").focus();
  });
}

function begin() {
  const { place, id, pane } = here();
  if (!history.state) {
    // Back leads from a session to the list, even if this tab began at the session.
    replaceAddress(id ? "sessions" : place);
    if (id) pushAddress(place, id, pane);
  }
  addListeners();
  part("places").hidden = false;
  part("notify").hidden = false;
  follow();
  if (place !== "approvals") part("list").focus();
  void keepPortsFresh();
}

async function run() {
  try {
    if (!(await getIn())) return shut("This page needs a new link", "No other tab of it is open.");
  } catch (error) {
    const cause = "A link opens the page once, within 5 minutes of being made.";
    return error instanceof Shut ? shut("This link is used or expired", cause) : shut("No way in", explain(error));
  }
  let heardAt = "";
  for (;;) {
    const slow = setTimeout(() => {
      setText(part("slow"), `The gateway is slow to answer.${heardAt && ` The list is from ${heardAt}.`}`);
      part("slow").hidden = !part("offline").hidden;
    }, SLOW_MS);
    try {
      await refreshSessions();
      if (!heardAt) begin();
      heardAt = clock();
      if (!part("offline").hidden) returnTo("");
      part("offline").hidden = true;
    } catch (error) {
      if (error instanceof Shut) {
        dropToken();
        return shut("This page's access has ended", "It was unused for an hour or revoked, or the gateway restarted.");
      }
      returnTo(location.hash);
      setText(part("heard"), heardAt && `What you see is from ${heardAt}.`);
      setText(part("again"), linkCommand());
      part("offline").hidden = false;
    } finally {
      clearTimeout(slow);
      part("slow").hidden = true;
    }
    await pause(REFRESH_MS);
  }
}

void run();
