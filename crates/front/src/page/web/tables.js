// What is shown as a table: a session's processes, and the tasks, jobs, nodes, stored rules and audit trail.

/** @import { Decision, Details, Job, Process, Rule, Task } from "./types.js" */

import { badge, make, notice } from "./dom.js";
import { tell } from "./fresh.js";
import { ask, explain } from "./gateway.js";
import { exactSpan, learnAgents, moment, plain, READ_ONLY, shortAgent } from "./words.js";

/** More would be a fork storm, and no easier to read. */
const MAX_PROCESSES = 500;

/** @type {Record<string, string | undefined>} */
const TONES = { running: "live", succeeded: "good", cancelled: "quiet", allow: "good", ask: "needy" };

/** @param {string} [text] */
const code = (text) => make("code", "", plain(text));

/** @param {Parameters<typeof notice>} words */
const empty = (...words) => [make("div", "empty", ...notice(...words))];

/**
 * @param {string[]} headings
 * @param {(Node | string)[][]} rows
 */
function table(headings, rows) {
  const head = make("tr", "", ...headings.map((heading) => make("th", "", heading)));
  // On a phone each row is a card, whose cells carry their own headings.
  /** @type {(content: Node | string, column: number) => HTMLElement} */
  const cell = (content, column) => {
    const element = make("td", "", content);
    element.dataset.heading = headings[column];
    return element;
  };
  const body = rows.map((cells) => make("tr", "", ...cells.map(cell)));
  return make("table", "", make("thead", "", head), make("tbody", "", ...body));
}

/** @param {Details} session */
export function drawProcesses({ processes: all = [], ports = [], host }) {
  if (all.length === 0) return empty("No processes", "Nothing runs in this session now.");
  const processes = all.slice(0, MAX_PROCESSES);
  /** @type {(process: Process, depth: number) => (Node | string)[][]} */
  const branch = ({ pid, command, state, cpuMs, rssBytes }, depth) => {
    const name = make("span", depth ? "child" : "", code(command));
    name.style.setProperty("--depth", String(depth));
    const row = [name, String(pid), state, `${(cpuMs / 1000).toFixed(1)}s`, `${(rssBytes / 2 ** 20).toFixed(1)} MiB`];
    return [row, ...processes.filter(({ parent }) => parent === pid).flatMap((child) => branch(child, depth + 1))];
  };
  const roots = processes.filter(({ parent }) => !processes.some(({ pid }) => pid === parent));
  const rows = roots.flatMap((root) => branch(root, 0));
  // Only the gateway's own loopback is the browser's too.
  const links = ports.map((port) =>
    host === "gateway"
      ? Object.assign(make("a", "badge live", String(port)), { href: `http://localhost:${port}/`, target: "_blank" })
      : badge({ words: String(port), tone: "live" }),
  );
  return [
    make("p", "note", ports.length > 0 ? "Listens on " : "Listens on no port.", ...links),
    table(["Command", "PID", "State", "CPU", "Memory"], rows),
    ...(all.length > processes.length ? [make("p", "note", `And ${all.length - processes.length} more.`)] : []),
  ];
}

/** @param {number} ms */
const wholeSeconds = (ms) => exactSpan(Math.max(0, ms - (ms % 1000)));

/** @param {Task} task */
function taskRow({ sessionId, agent, name, state, node, host, startedAt, endedAt, exitCode, exitSignal }) {
  const cause = state === "failed" ? ` · ${exitSignal ?? exitCode}` : "";
  const words = state.replace("_", " ").replace(/^./, (first) => first.toUpperCase()) + cause;
  const ran = state === "lost" ? "" : wholeSeconds((endedAt ?? Date.now()) - startedAt);
  const standing = badge({ words, tone: TONES[state] ?? "bad" });
  return [code(name), standing, sessionId, shortAgent(agent), plain(node ?? host), moment(startedAt), ran];
}

/** @param {Job} job */
function jobRow({ jobId, name, agent, everyMs, expr, tz, nextRunAt, command, text }) {
  const schedule = expr ? code(`${expr} ${tz ?? ""}`) : everyMs ? `every ${exactSpan(everyMs)}` : "once";
  const next = moment(nextRunAt) + (nextRunAt > Date.now() ? "" : " (due)");
  return [
    plain(name ?? jobId),
    next,
    schedule,
    shortAgent(agent),
    command ? code(command) : make("q", "", plain(text)),
  ];
}

/** @param {AbortSignal} signal */
async function drawTasks(signal) {
  const { tasks, truncated } = await ask("tasks", {}, signal);
  learnAgents(tasks);
  if (tasks.length === 0) return empty("No tasks", "Commands that go to the background are listed here for 7 days.");
  const note = truncated ? `The newest ${tasks.length} tasks.` : "Background work of the last 7 days.";
  const headings = ["Program", "State", "Session", "Agent", "Where", "Started", "Ran"];
  return [make("p", "note", note), table(headings, tasks.map(taskRow))];
}

/** @param {AbortSignal} signal */
async function drawJobs(signal) {
  const { jobs, total } = await ask("jobs", {}, signal);
  learnAgents(jobs);
  if (total === 0)
    return empty("No scheduled jobs", "An agent adds reminders and commands for later with its cron tool.");
  const note = total > jobs.length ? `The ${jobs.length} soonest of ${total} jobs.` : "Scheduled jobs, soonest first.";
  return [make("p", "note", note), table(["Job", "Next", "Schedule", "Agent", "Does"], jobs.map(jobRow))];
}

/**
 * How many of a pool's pods are in each state.
 * @param {{state: string}[]} pods
 */
function podCounts(pods) {
  const states = pods.map((pod) => pod.state);
  const counts = [...new Set(states)].map((state) => `${states.filter((it) => it === state).length} ${state}`);
  return pods.length === 0 ? "" : `Pods: ${counts.join(", ")}`;
}

/** @param {AbortSignal} signal */
async function drawNodes(signal) {
  const { nodes } = await ask("nodes", {}, signal);
  if (nodes.length === 0) {
    return empty(
      "No nodes",
      "Pair another machine, and agents can run commands on it.",
      "meanwhile node add NAME --ssh HOST",
    );
  }
  const rows = nodes.map(({ name, connected, slotsUsed, capacity, through, problem, pods }) => [
    plain(name),
    badge(connected ? { words: "Connected", tone: "good" } : { words: "Not connected", tone: "bad" }),
    `${slotsUsed} of ${capacity}`,
    code(through),
    make("span", "", plain(connected ? podCounts(pods ?? []) : (problem ?? "connecting"))),
  ]);
  return [
    make("p", "note", "Other machines and pools of pods that run commands."),
    table(["Node", "State", "Slots", "Through", ""], rows),
  ];
}

/** @param {Rule} rule */
function removeButton({ id, rule }) {
  const button = make("button", "danger", "Remove");
  button.value = String(id);
  button.ariaLabel = `Remove ${plain(rule)}`;
  button.addEventListener("click", async ({ detail: clicks }) => {
    // The second click of two could land on the rule that has moved up.
    if (clicks > 1) return;
    tell(await ask("removeRule", { id }).then(() => `Removed: ${plain(rule)}`, explain));
  });
  return button;
}

/** @param {AbortSignal} signal */
async function drawRules(signal) {
  const { rules, mayApprove } = await ask("rules", {}, signal);
  learnAgents(rules);
  if (rules.length === 0) return empty("No stored rules", "Answering an approval with Always stores one.");
  const rows = rules.map((rule) => [
    code(rule.rule),
    code(rule.directory),
    shortAgent(rule.agent),
    moment(rule.createdAt),
    mayApprove ? removeButton(rule) : "",
  ]);
  const note = mayApprove ? "What Always has allowed. Rules in the configuration are not listed." : READ_ONLY;
  return [make("p", "note", note), table(["Allows", "Directory", "Agent", "Stored", ""], rows)];
}

/** @param {Decision} entry */
function decisionRow({ time, agent, host, node, programs, decision, rule, answeredBy, command }) {
  const words = { allow: "Allowed", deny: "Denied", ask: "Asked" }[decision];
  return [
    code(command ?? programs.join(", ")),
    badge({ words, tone: TONES[decision] ?? "bad" }),
    rule ? code(rule) : "",
    plain(answeredBy ?? ""),
    shortAgent(agent),
    plain(node ?? host),
    moment(time),
  ];
}

/** @param {AbortSignal} signal */
async function drawAudit(signal) {
  const { audit } = await ask("audit", {}, signal);
  learnAgents(audit);
  if (audit.length === 0) return empty("No decisions", "While rules are in force, each is kept here for 30 days.");
  const note = `The newest decisions, ${audit.length} here. "meanwhile audit" can list all of the last 30 days.`;
  const headings = ["Programs", "Decision", "Rule", "Answered by", "Agent", "Where", "When"];
  return [make("p", "note", note), table(headings, audit.map(decisionRow))];
}

/** @type {Map<string, (signal: AbortSignal) => Promise<HTMLElement[]>>} */
export const RECORDS = new Map(
  Object.entries({ tasks: drawTasks, jobs: drawJobs, nodes: drawNodes, rules: drawRules, audit: drawAudit }),
);
