// The chosen session. It asks for one frame at a time, so a flood is seen at the pace that the page can draw.

/** @import { Details, View } from "./types.js" */

import { badge, buttonsOf, field, holdsSelection, make, part, setChildren, setText } from "./dom.js";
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
let hasTerminal = false;
/** Empty until it is known whether the session has a terminal. */
let tab = "";
/** Whether frames are coming, which are newer than any listing. */
let hasFrames = false;
/** Whether it was opened while its node was unreachable, so that each listing must try again. */
let isAwaited = false;
let watching = new AbortController();

export const openId = () => listed?.sessionId;

/** @param {Details} session */
function showStanding(session) {
  setChildren(part("standing"), [badge(standing(session))]);
  part("stop").hidden = !isLive(session);
  part("away").hidden = !session.unreachable;
  showInput(session, hasTerminal);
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
  const facts = [sessionId, shortAgent(agent), place, plain(cwd)].filter(Boolean);
  setText(part("name"), plain(session.name));
  setText(part("command"), plain(session.command));
  part("command").hidden = session.command === session.name;
  if (!holdsSelection(part("facts"))) setText(part("facts"), [...facts, time].join(" · "));
  if (!hasFrames) showStanding(session);
  if (isAwaited) void watch();
}

/**
 * @param {Details} session
 * @param {boolean} stepIn whether to give it the keyboard
 */
export async function openSession(session, stepIn) {
  let known = Promise.resolve();
  if (session.sessionId !== openId()) {
    closeSession();
    updateSession(session);
    part("session").hidden = false;
    known = watch();
  }
  if (stepIn && !(await takeKeyboard(known))) part("log").focus({ preventScroll: true });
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
    const { view } = await ask("screen", { sessionId }, signal);
    hasTerminal = Boolean(view?.cols);
    if (view) tab = readingOf(sessionId).tab ?? (hasTerminal && view.errors.length === 0 ? "terminal" : "log");
    return false;
  });
  if (signal.aborted) return;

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
    void search(sessionId, signal, showStanding);
  } else if (pane === "processes") {
    part("processes").replaceChildren();
    void keep(async () => {
      const tree = drawProcesses(await ask("process", { action: "inspect", sessionId }, signal));
      if (!holdsSelection(part("processes"))) setChildren(part("processes"), [make("div", "", ...tree)]);
      return pause(REFRESH_MS).then(() => true);
    });
  }
}

/** @param {Details} session as a frame gives it */
function showFrame(session) {
  hasFrames = session.view !== undefined && session.input !== undefined;
  showStanding(session);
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
    tab = pane;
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
  await ask("process", { action: "kill", sessionId: openId() }).catch((error) => complain(explain(error)));
});
