// The list of sessions. Rows are kept and only changed, so that hundreds cost little.

/** @import { Details } from "./types.js" */

import { field, make, part, setText } from "./dom.js";
import { isLive, plain, shortAgent, span, standing } from "./words.js";

const [list, filter] = [part("list"), field("filter")];
const GROUPS = ["Needs input", "Running", "Finished"].map((title) => ({ title, heading: make("h3", "") }));

/** @type {Map<string, ReturnType<typeof newRow>>} */
const rows = new Map();
/** @type {Details[]} */
let sessions = [];
/** @type {Details[]} */
let shown = [];
let chosen = "";
/** @type {Map<string, number[]>} */
let ports = new Map();

/** @param {Details} session */
const portsOf = (session) => (isLive(session) ? (ports.get(session.sessionId) ?? []) : []).map((port) => `:${port}`);

/** @param {Details} session */
const groupOf = (session) => (session.needsPerson ? 0 : isLive(session) ? 1 : 2);

/** @param {Details} session */
function newRow({ sessionId, name }) {
  const [dot, time, state, tail] = [make("i", ""), make("time", ""), make("span", ""), make("code", "")];
  const facts = make("bdi", "");
  const about = make("small", "", state, facts);
  const element = make("div", "row", dot, make("b", "", plain(name)), time, about, tail);
  Object.assign(element, { id: `row-${sessionId}`, role: "option", ariaSelected: String(sessionId === chosen) });
  element.dataset.id = sessionId;
  return { element, time, state, facts, tail };
}

/** @param {Details} session */
function rowOf(session) {
  const row = rows.get(session.sessionId) ?? newRow(session);
  rows.set(session.sessionId, row);
  const { words, tone } = standing(session);
  if (row.element.dataset.tone !== tone) row.element.dataset.tone = tone;
  setText(row.state, words);
  const facts = [portsOf(session).join(" "), shortAgent(session.agent), session.sessionId].filter(Boolean);
  setText(row.facts, ` · ${facts.join(" · ")}`);
  setText(row.time, span(session.runtimeMs ?? 0));
  setText(row.tail, plain(session.prompt || session.tail?.trimEnd().split("\n").pop()));
  return row.element;
}

function draw() {
  const words = filter.value.toLowerCase().split(" ");
  shown = sessions.filter((session) => {
    const { name, command, agent, sessionId, node } = session;
    const text = [name, command, agent, sessionId, node, standing(session).words, ...portsOf(session)].join(" ");
    return words.every((word) => text.toLowerCase().includes(word));
  });
  const wanted = GROUPS.flatMap(({ title, heading }, group) => {
    const members = shown.filter((session) => groupOf(session) === group);
    setText(heading, `${title} · ${members.length}`);
    return members.length > 0 ? [heading, ...members.map(rowOf)] : [];
  });
  const kept = new Set(/** @type {Element[]} */ (wanted));
  for (const child of [...list.children]) if (!kept.has(child)) child.remove();
  let next = list.firstElementChild;
  for (const element of wanted) {
    if (element === next) next = next.nextElementSibling;
    else list.insertBefore(element, next);
  }
  part("no-match").hidden = shown.length > 0 || sessions.length === 0;
}

export const mostPressing = () => shown.at(0);

/** @param {Map<string, number[]>} found */
export function showPorts(found) {
  if (found.size + ports.size === 0) return;
  ports = found;
  draw();
}

/** @param {Details[]} all */
export function showSessions(all) {
  sessions = all.toSorted(
    (one, other) => groupOf(one) - groupOf(other) || (other.startedAt ?? 0) - (one.startedAt ?? 0),
  );
  const ids = new Set(all.map((session) => session.sessionId));
  for (const id of rows.keys()) if (!ids.has(id)) rows.delete(id);
  draw();
}

/** @param {string} id */
export function markChosen(id) {
  rows.get(chosen)?.element.setAttribute("aria-selected", "false");
  chosen = id;
  rows.get(id)?.element.setAttribute("aria-selected", "true");
  rows.get(id)?.element.scrollIntoView({ block: "nearest" });
  list.setAttribute("aria-activedescendant", id && `row-${id}`);
}

/** @param {(session: Details, stepIn: boolean) => void} choose */
export function listen(choose) {
  filter.addEventListener("input", draw);
  list.addEventListener("click", ({ target }) => {
    const row = target instanceof Element ? target.closest(".row") : null;
    const session = row instanceof HTMLElement && shown.find(({ sessionId }) => sessionId === row.dataset.id);
    if (session) choose(session, true);
  });
  /** @param {KeyboardEvent} event */
  const move = (event) => {
    const at = shown.findIndex(({ sessionId }) => sessionId === chosen);
    const ends = event.target === list ? { Home: 0, End: shown.length - 1 } : {};
    /** @type {Record<string, number | undefined>} */
    const places = { ArrowDown: at + 1, ArrowUp: at - 1, Enter: Math.max(at, 0), ...ends };
    const session = shown[places[event.key] ?? -1];
    // An Enter that is still held was meant for the button that had the focus before.
    if (!session || (event.key === "Enter" && event.repeat)) return;
    event.preventDefault();
    choose(session, event.key === "Enter");
  };
  list.addEventListener("keydown", move);
  filter.addEventListener("keydown", move);
}
