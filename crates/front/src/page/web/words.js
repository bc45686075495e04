// How facts are put into words.

/** @import { Details } from "./types.js" */

/**
 * Others' text, with the characters that would hide or reorder it spelled out.
 * @param {string} [text]
 */
export function plain(text = "") {
  return text.replace(/\s+/g, " ").replace(/[\p{Cc}\p{Bidi_Control}]/gu, (char) => {
    const code = char.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u{${code}}` : `\\x${code.padStart(2, "0")}`;
  });
}

/**
 * A length of time in its largest unit, so that rows seldom change.
 * @param {number} ms
 */
export function span(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}m`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86_400)}d`;
}

/**
 * A length of time with nothing rounded away, such as `2h 30m` or `1.5s`.
 * @param {number} ms
 */
export function exactSpan(ms) {
  const units = {
    d: Math.floor(ms / 86_400_000),
    h: Math.floor(ms / 3_600_000) % 24,
    m: Math.floor(ms / 60_000) % 60,
    s: (ms % 60_000) / 1000,
  };
  const parts = Object.entries(units).flatMap(([unit, count]) => (count > 0 ? [count + unit] : []));
  return parts.join(" ") || "0s";
}

const dates = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" });

/**
 * A date and time, in the reader's zone.
 * @param {number} ms
 */
export const moment = (ms) => dates.format(ms);

export const READ_ONLY =
  "This page's link was made inside a session, so it cannot answer approvals or remove rules. " +
  "Make one at a terminal outside any session.";

/**
 * The agents that have been seen.
 * @type {Set<string>}
 */
const agents = new Set();

/** @param {{ agent?: string }[]} rows */
export function learnAgents(rows) {
  for (const { agent } of rows) if (agent) agents.add(agent);
}

/**
 * An agent that is named after its folder goes by as much of that folder's end as no other has.
 * @param {string} [agent]
 */
export function shortAgent(agent = "") {
  const steps = agent.startsWith("main@") ? agent.split("/") : [];
  for (let count = 1; count < steps.length; count++) {
    const end = steps.slice(-count).join("/");
    const isShared = [...agents].some((other) => other !== agent && other.endsWith(`/${end}`));
    if (end && !isShared) return plain(`main@${end}`);
  }
  return plain(agent);
}

/** @param {Details} session */
export const isLive = (session) => session.status === "running" || session.cleanup === "pending";

/**
 * A program with an event loop never blocks, so for it a prompt and a long silence count.
 * @param {Details} session
 */
export const needsInput = ({ status, input, secret, waitingForInput, prompt }) =>
  status === "running" && (input === "blocked" || Boolean(secret || (waitingForInput && prompt)));

/** @param {Details} session */
export function standing(session) {
  const { status, exitReason, exitCode, exitSignal, cleanup } = session;
  if (session.unreachable) return { words: "Unreachable", tone: "bad" };
  if (session.stopping && isLive(session)) return { words: "Stopping", tone: "quiet" };
  if (session.pending) return { words: "Not started", tone: "live" };
  if (status === "running" && session.secret) return { words: "Needs a password", tone: "needy" };
  if (status === "running" && session.needsPerson) return { words: "Needs input", tone: "needy" };
  if (needsInput(session)) return { words: "At a prompt", tone: "live" };
  if (status === "running") return { words: "Running", tone: "live" };
  if (cleanup === "pending") return { words: "Leftovers running", tone: "live" };
  if (cleanup === "uncertain") return { words: "Cleanup uncertain", tone: "bad" };
  if (exitReason === "manual-cancel") return { words: "Stopped", tone: "quiet" };
  if (session.neverStarted) return { words: "Did not run", tone: "bad" };
  if (exitReason === "overall-timeout") return { words: "Timed out", tone: "bad" };
  if (exitReason === "lost") return { words: "Lost", tone: "bad" };
  return exitCode === 0 ? { words: "Done", tone: "good" } : { words: exitSignal ?? `Exit ${exitCode}`, tone: "bad" };
}
