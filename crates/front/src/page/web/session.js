// The chosen session. It asks for one frame at a time, so a flood is seen at the pace that the page can draw.

/** @import { Details, View } from "./types.js" */

import { here, replaceAddress } from "./address.js";
import { badge, buttonsOf, field, holdsSelection, part, setChildren, setText } from "./dom.js";
import { keepFresh } from "./fresh.js";
import { ask, explain, pause, REFRESH_MS, repeat } from "./gateway.js";
import { complain, showInput, takeKeyboard } from "./input.js";
import { clearLog, openLog } from "./log.js";
import { readingOf } from "./reading.js";
import { noteSearch, onMatch, restoreSearch, search } from "./search.js";
import { drawProcesses } from "./tables.js";
import { clearTerminal, drawTerminal } from "./terminal.js";
import { isLive, plain, shortAgent, span, standing } from "./words.js";

const confirmation = /** @type {HTMLDialogElement} */ (part("confirm"));

/** @type {Details | undefined} */
let listed;
/**
 * Its newest state, from a frame or else from a listing.
 * @type {Details | undefined}
 */
let shown;
let hasTerminal = false;
/** Empty until it is known whether the session has a terminal. */
let tab = "";
/** Whether frames are coming, which are newer than any listing. */
let hasFrames = false;
/** Whether it was opened while its node was unreachable, so that each listing must try again. */
let isAwaited = false;
let watching = new AbortController();
/** Ends once it is known which pane the open session begins with. */
let opening = Promise.resolve();

/**
 * Takes the pane that an address names.
 * @param {string} sessionId
 * @param {string} pane
 */
export function wantPane(sessionId, pane) {
  const isOpen = sessionId === openId();
  if (!["terminal", "log", "processes"].includes(pane) || (isOpen && pane === tab)) return;
  readingOf(sessionId).tab = pane;
  if (!isOpen) return;
  tab = "";
  void watch();
}

export const openId = () => listed?.sessionId;

/** Only a listing says whether it is stopping, never started, or needs a person. */
function showBadge() {
  if (!shown) return;
  const needsPerson = listed?.needsPerson && listed.prompt === shown.prompt;
  const marks = { needsPerson, stopping: listed?.stopping, neverStarted: listed?.neverStarted };
  setChildren(part("standing"), [badge(standing({ ...shown, ...marks }))]);
}

/** @param {Details} session */
function showStanding(session) {
  shown = session;
  const focused = document.activeElement;
  showBadge();
  part("stop").hidden = !isLive(session);
  part("away").hidden = !session.unreachable;
  showInput(session, hasTerminal);
  // Its fields go when its input closes, and its other controls when it ends.
  // Keys that are still on their way then do nothing, and Tab goes on from its name.
  const isGone =
    focused && (focused.matches(":disabled") || (session.status !== "running" && !focused.checkVisibility()));
  if (isGone && part("session").contains(focused)) part("name").focus();
}

/**
 * Takes the open session's entry from a listing.
 * @param {Details} session
 */
export function updateSession(session) {
  listed = session;
  const { sessionId, agent, node, host, cwd, runtimeMs = 0 } = session;
  const place = node ? `on ${plain(node)}` : host === "sandbox" ? "in a sandbox" : "";
  const time = `${session.status === "running" ? "for" : "ran"} ${span(runtimeMs)}`;
  const facts = [sessionId, shortAgent(agent), place, plain(cwd), plain(session.pending)].filter(Boolean);
  setText(part("name"), plain(session.name));
  setText(part("command"), plain(session.command));
  part("command").hidden = session.command === session.name;
  if (!holdsSelection(part("facts"))) setText(part("facts"), [...facts, time].join(" · "));
  if (hasFrames) showBadge();
  else showStanding(session);
  if (isAwaited) void watch();
}

/**
 * @param {Details} session
 * @param {boolean} stepIn whether to give it the keyboard
 */
export async function openSession(session, stepIn) {
  if (session.sessionId !== openId()) {
    closeSession();
    updateSession(session);
    part("session").hidden = false;
    opening = watch();
  }
  if (stepIn && !(await takeKeyboard(opening))) part("log").focus({ preventScroll: true });
}

export function closeSession() {
  watching.abort();
  confirmation.close();
  [listed, tab, field("search").value] = [undefined, "", ""];
  hasTerminal = hasFrames = isAwaited = false;
  part("session").hidden = true;
  complain("");
  clearTerminal();
  clearLog();
  // These stay in sight until the next session's pane is known, and must not pass for its own.
  for (const id of ["summary", "matches", "processes"]) part(id).replaceChildren();
}

/** Shows the pane that is wanted, and keeps it fresh for as long as it can be seen. */
export async function watch() {
  watching.abort();
  watching = new AbortController();
  hasFrames = isAwaited = false;
  const [{ signal }, sessionId] = [watching, openId()];
  if (!sessionId || document.hidden || part("sessions").hidden) return;
  /** @param {() => Promise<boolean>} step */
  const keep = (step) => repeat(signal, step, (refusal) => complain(refusal.message));
  const isListing = restoreSearch(sessionId);
  await keep(async () => {
    if (tab) return false;
    const session = await ask("screen", { sessionId }, signal);
    const { view } = session;
    hasTerminal = Boolean(view?.cols);
    // A listing may be from before its start, when it took no input, and the keyboard is about to be given.
    showFrame(session);
    const chosen = readingOf(sessionId).tab;
    const first = hasTerminal && view?.errors.length === 0 ? "terminal" : "log";
    if (view) tab = chosen && (hasTerminal || chosen !== "terminal") ? chosen : first;
    return false;
  });
  if (signal.aborted) return;
  if (here().place === "sessions") replaceAddress("sessions", sessionId, tab);

  const pane = isListing ? "found" : tab;
  for (const id of ["terminal", "log", "found", "processes"]) part(id).hidden = id !== pane;
  part("tools").hidden = isAwaited = !tab;
  for (const button of buttonsOf("tabs")) {
    button.ariaCurrent = String(button.value === pane);
    button.hidden = button.value === "terminal" ? !hasTerminal : button.value === "found" && !field("search").value;
  }
  if (pane === "terminal") {
    void keep(frames(sessionId, signal));
  } else if (pane === "log") {
    void keep(openLog(sessionId, signal, showFrame));
  } else if (pane === "found") {
    hasFrames = false;
    void search(sessionId, signal, showStanding);
  } else if (pane === "processes") {
    void keepFresh(part("processes"), signal, async (signal) => {
      return drawProcesses(await ask("process", { action: "inspect", sessionId }, signal));
    });
    void keep(states(sessionId, signal));
  }
}

/** @param {Details} session as a frame gives it */
function showFrame(session) {
  hasFrames = session.view !== undefined && session.input !== undefined;
  showStanding(session);
}

/**
 * The step that waits for the session to change, so that its input is current beside a pane that has no frames.
 * @param {string} sessionId
 * @param {AbortSignal} signal
 */
function states(sessionId, signal) {
  const PACE_MS = 100;
  /** @type {number | undefined} */
  let seen;
  return async () => {
    const session = await ask("screen", { sessionId, seen }, signal);
    seen = session.view?.revision;
    showFrame(session);
    await pause(hasFrames ? PACE_MS : REFRESH_MS);
    return isLive(session);
  };
}

/**
 * The step that waits for the terminal's next frame and draws it.
 * @param {string} sessionId
 * @param {AbortSignal} signal
 */
function frames(sessionId, signal) {
  /** @type {View | undefined} */
  let last;
  return async () => {
    const session = await ask("screen", { sessionId, seen: last?.revision }, signal);
    const { view } = session;
    showFrame(session);
    if (!view) return pause(REFRESH_MS).then(() => isLive(session));
    last = view;
    drawTerminal(view);
    await new Promise(requestAnimationFrame);
    // The state of its input is given until its last output has been read.
    return session.input !== undefined;
  };
}

/** @param {string} pane */
function showPane(pane) {
  if (pane !== "found") {
    // While it is empty, `watch` has yet to learn whether there is a terminal, and then takes the choice below.
    tab &&= pane;
    readingOf(openId() ?? "").tab = pane;
  }
  noteSearch(pane === "found");
  return watch();
}

for (const button of buttonsOf("tabs")) button.addEventListener("click", () => showPane(button.value));
part("search").addEventListener("input", () => showPane("found"));
part("regex").addEventListener("change", () => showPane("found"));
onMatch(() => showPane("log").then(() => part("log").focus()));
// A browser has few connections for all its tabs, so a hidden one gives up its wait.
document.addEventListener("visibilitychange", watch);

part("stop").addEventListener("click", () => {
  setText(part("question"), `Stop ${plain(listed?.name)}?`);
  confirmation.showModal();
});
part("keep").addEventListener("click", () => confirmation.close());
part("really").addEventListener("click", async () => {
  confirmation.close();
  if (listed) updateSession({ ...listed, stopping: true });
  await ask("process", { action: "kill", sessionId: openId() }).catch((error) => complain(explain(error)));
});
