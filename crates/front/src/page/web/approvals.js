// The commands and connections that wait for a person, as cards above the list.

/** @import { Approval } from "./types.js" */

import { buttonsOf, make, part, setText } from "./dom.js";
import { tell } from "./fresh.js";
import { ask, explain } from "./gateway.js";
import { moment, plain, READ_ONLY } from "./words.js";

/** How long cards must stand still before they take an answer. A click that comes sooner was aimed at something else. */
const SETTLE_MS = 1000;

const DONE = { once: "Allowed once", always: "Allowed from now on", deny: "Denied" };

const [section, heading] = [part("approvals"), make("h3", "")];

/** @type {Map<string, HTMLElement>} */
const cards = new Map();
let settling = 0;

/** Takes no answer until the cards have stood still, in sight, for a moment. */
function hold() {
  /** @param {boolean} isHeld */
  const mark = (isHeld) => {
    for (const button of buttonsOf("approvals")) button.ariaDisabled = String(isHeld);
  };
  mark(true);
  clearTimeout(settling);
  settling = setTimeout(() => mark(document.hidden || !section.checkVisibility()), SETTLE_MS);
}

/**
 * @param {Approval} approval
 * @param {keyof typeof DONE} consent
 * @param {string} label
 */
function answerButton({ approvalId, command }, consent, label) {
  const button = make("button", { once: "primary", always: "", deny: "danger" }[consent], label);
  button.value = consent;
  button.addEventListener("click", async ({ detail: clicks }) => {
    if (clicks > 1 || button.ariaDisabled !== "false") return;
    const controls = /** @type {HTMLFieldSetElement} */ (button.parentElement);
    // The next key must not reach the next card.
    part("list").focus();
    controls.disabled = true;
    try {
      const { warnings } = await ask("answer", { approvalId, consent });
      tell(warnings.length > 0 ? `Allowed, but ${warnings.join(" ")}` : `${DONE[consent]}: ${plain(command)}`);
    } catch (error) {
      tell(explain(error));
      controls.disabled = false;
    }
  });
  return button;
}

/**
 * The gateway has written out what would hide in the command, so its lines and blanks are kept.
 * @param {Approval} approval
 * @param {boolean} mayApprove
 */
function newCard(approval, mayApprove) {
  const { approvalId, agent, command, cwd, host, node, env, reason, always, expiresAtMs } = approval;
  /** @type {(name: string, texts: string[], tag?: "code" | "span") => HTMLElement[]} */
  const fact = (name, texts, tag = "code") =>
    texts.length > 0 ? [make("dt", "", name), make("dd", "", ...texts.map((text) => make(tag, "", text)))] : [];
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  const facts = [
    fact("For", approval.connectsFor ? [approval.connectsFor] : []),
    fact("Consent for", approval.parts),
    fact("Because", [reason], "span"),
    fact("Directory", [cwd || "wherever its shell is"]),
    fact("Host", [node ? `node ${plain(node)}` : host], "span"),
    fact("Copies there", approval.sync ? [approval.sync] : []),
    fact("Variables", variables),
    fact("Agent", [plain(agent)], "span"),
    fact("Expires", [moment(expiresAtMs)], "span"),
    fact("Always stores", always),
  ];
  const scope =
    always.length > 0 ? "Always holds for this agent, host and directory." : "No rule can cover this command.";
  const buttons = [
    answerButton(approval, "once", "Allow once"),
    ...(always.length > 0 ? [answerButton(approval, "always", "Always")] : []),
    answerButton(approval, "deny", "Deny"),
  ];
  const end = mayApprove ? [make("p", "", scope), make("fieldset", "", ...buttons)] : [make("p", "", READ_ONLY)];
  const card = make("article", "", make("pre", "", command), make("dl", "", ...facts.flat()), ...end);
  return Object.assign(card, {
    id: `approval-${approvalId}`,
    tabIndex: -1,
    ariaLabel: `A ${approval.connectsFor ? "connection" : "command"} that needs approval`,
  });
}

/**
 * Shows these, oldest first, so that a new one moves no other.
 * @param {Approval[]} approvals
 * @param {boolean} mayApprove
 */
export function showApprovals(approvals, mayApprove) {
  const gone = [...cards].filter(([id]) => !approvals.some(({ approvalId }) => approvalId === id));
  const added = approvals.filter(({ approvalId }) => !cards.has(approvalId));
  for (const [id, card] of gone) {
    if (card.contains(document.activeElement)) part("list").focus();
    card.remove();
    cards.delete(id);
  }
  for (const approval of added) {
    const card = newCard(approval, mayApprove);
    cards.set(approval.approvalId, card);
    section.append(card);
  }
  setText(heading, `Needs approval · ${approvals.length}`);
  section.hidden = approvals.length === 0;
  if (gone.length + added.length > 0) hold();
}

/** @param {string} id */
export function revealApproval(id) {
  cards.get(id)?.focus();
  hold();
}

section.append(heading);
// The list is resized whenever it comes into sight, or a banner above it comes or goes.
new ResizeObserver(hold).observe(section.parentElement ?? section);
document.addEventListener("visibilitychange", hold);
