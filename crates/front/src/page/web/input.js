// What a person sends to a session: keys in its terminal, or a line that answers the prompt at which it was begun.

/** @import { Draft } from "./drafts.js" */
/** @import { Details } from "./types.js" */

import { buttonsOf, field, holdsSelection, make, part, setChildren, setText } from "./dom.js";
import { storeDraft, storedDraft } from "./drafts.js";
import { encode } from "./keys.js";
import { listenToMouse } from "./mouse.js";
import { Outbox } from "./outbox.js";
import { fittingSize, terminalModes } from "./terminal.js";
import { needsInput, plain } from "./words.js";

const [keys, line] = [field("keys"), field("line")];

const APPLICATION_CURSOR = 1;
const BRACKETED_PASTE = 2004;

/** A second press within this time, with nothing typed between, is part of the first. */
const DOUBLE_PRESS_MS = 700;
/** The time that a person needs to notice that something has changed. */
const NOTICE_MS = 1000;

/** A field cannot hold the end of a line, so this stands for it. */
const LINE_END = "⏎";

/** Without a terminal, only its words tell that a prompt wants a password. */
const ASKS_FOR_SECRET = /\b(pass(word|phrase|code)|pin|secret|token|api.key)\b[^?]*:\s*$/i;
const ASKS_A_QUESTION = /\?|\by(es)?\/no?\b/i;

/**
 * @typedef {object} Desk
 * @property {Details} session
 * @property {boolean} hasTerminal
 * @property {Outbox} outbox
 * @property {Draft} draft
 * @property {string} [answered] the prompt that was last answered, which frames still show for a moment
 * @property {number} [sentAt] when input was last sent
 * @property {{ promptId: string, at: number }} [lapsed] a password prompt that went away unanswered
 * @property {{ text: string, promptId: string }} [password] what has been typed of one in the terminal
 */

/**
 * By session.
 * @type {Map<string, Desk>}
 */
const desks = new Map();
/** @type {Desk} */
let desk = deskOf({ sessionId: "", status: "completed" });

let complaint = "";
/** Until this time, sending a line is taken for a slip of the finger. */
let slipUntil = 0;
/** The same for Enter in the terminal. */
let enterSlipUntil = 0;
/** When Enter was pressed outside the fields, unless another key has followed it. */
let enteredElsewhereAt = -Infinity;
/** Whether the person has clicked the field since a session was given the keyboard. */
let isLineChosen = false;

/** @param {Details} session */
function deskOf(session) {
  const { sessionId } = session;
  const outbox = new Outbox(sessionId, () => {
    made.answered = undefined;
    if (made === desk) slipUntil = performance.now() + NOTICE_MS;
    show();
  });
  /** @type {Desk} */
  const made = { session, hasTerminal: false, outbox, draft: storedDraft(sessionId) };
  return made;
}

const wantsSecret = () => Boolean(desk.session.secret) || ASKS_FOR_SECRET.test(desk.session.prompt ?? "");

/** The prompt on show, unless that has been answered already. */
const openPrompt = () => (desk.session.promptId === desk.answered ? undefined : desk.session.promptId);

/** Input that is still on its way may answer the prompt on show. */
const promptForDraft = () => (desk.outbox.isIdle ? openPrompt() : undefined);

/** @param {number | undefined} time */
const isRecent = (time) => time !== undefined && performance.now() - time < NOTICE_MS;

/** Whoever starts to type just after a password prompt has gone still means that prompt. */
function takeLapsedPrompt() {
  const { lapsed } = desk;
  desk.lapsed = undefined;
  return isRecent(lapsed?.at) ? lapsed?.promptId : undefined;
}

/** @param {string} words */
export function complain(words) {
  complaint = words;
  showProblem();
}

function showProblem() {
  const { trouble, hasGap } = desk.outbox;
  const kept = desk.draft.isSecret ? "Clear the password to type something else." : "Your text is kept.";
  const outlook = hasGap ? "What you type is not sent until you go on." : desk.draft.text && kept;
  setText(part("problem-words"), trouble ? `${trouble} ${outlook}` : complaint);
  part("problem").hidden = !trouble && !complaint;
  part("resume").hidden = !hasGap;
}

function show() {
  const { session, draft, hasTerminal } = desk;
  const isSecret = wantsSecret();
  const isHidden = draft.isHidden ?? (isSecret || Boolean(draft.isSecret));
  if (line.value !== draft.text) line.value = draft.text;
  if ((line.type === "password") !== isHidden) line.type = isHidden ? "password" : "text";
  if ((keys.type === "password") !== isSecret) keys.type = isSecret ? "password" : "text";
  setText(part("reveal"), isHidden ? "Show" : "Hide");

  const [isOpen, isNeedy] = [Boolean(session.stdinWritable), needsInput(session)];
  part("input").hidden = session.status !== "running";
  part("input").dataset.state = isSecret ? "secret" : isNeedy ? "needy" : "";
  for (const control of [keys, line, field("send"), field("reveal"), field("end")]) control.disabled = !isOpen;
  for (const button of buttonsOf("keypad")) if (button.value || button.id === "fit") button.hidden = !hasTerminal;
  part("fit").hidden = part("leave").hidden = part("terminal").hidden;

  const prompt = plain(session.prompt).trim();
  const isAsking = isNeedy || session.promptId;
  const asked = [isAsking ? make("b", "", prompt || "It waits for input.") : make("span", "", "Input")];
  if (session.secret) asked.push(make("span", "", "What you type goes to the program alone."));
  setChildren(part("asked"), asked);
  line.placeholder = isSecret ? "Password" : isOpen ? "Type a line" : "This command takes no input";
  line.ariaLabel = isSecret ? "Password" : "A line of input";
  showProblem();
}

/**
 * Fits the controls to how the session stands.
 * @param {Details} session
 * @param {boolean} hasTerminal
 */
export function showInput(session, hasTerminal) {
  const { sessionId, promptId } = session;
  if (sessionId !== desk.session.sessionId) {
    const { draft, password, outbox } = desk;
    if (!draft.text && !password && !outbox.trouble && outbox.isIdle) desks.delete(desk.session.sessionId);
    desk = desks.get(sessionId) ?? deskOf(session);
    desks.set(sessionId, desk);
    slipUntil = 0;
  }
  const isUntouched = !desk.draft.text && !desk.password && !isRecent(desk.sentAt);
  const waited = wantsSecret() && isUntouched ? openPrompt() : undefined;
  Object.assign(desk, { session, hasTerminal });
  if (wantsSecret()) desk.lapsed = undefined;
  else if (waited) desk.lapsed = { promptId: waited, at: performance.now() };
  // Text that was begun ahead of its prompt belongs to the first that comes.
  if (desk.draft.text && !desk.draft.promptId && promptForDraft()) {
    setDraft(desk, { ...desk.draft, promptId, isSecret: desk.draft.isSecret || wantsSecret() });
  }
  if (session.status !== "running" && desk.draft.text) setDraft(desk, { text: "" });
  show();
}

/**
 * Gives a session the keyboard at once, before it is known whether it has a terminal, so that no key is lost.
 * @param {Promise<unknown>} known
 * @returns {Promise<boolean>} whether it takes keys
 */
export async function takeKeyboard(known) {
  const opened = desk;
  // On a phone that would cover the session with a keyboard.
  const canFocus = () => !line.disabled && !matchMedia("(pointer: coarse)").matches;
  if (canFocus()) line.focus({ preventScroll: true });
  const focused = document.activeElement;
  isLineChosen = false;
  await known;
  if (desk !== opened || document.activeElement !== focused || isLineChosen) return true;
  const wantsKeys = !part("terminal").hidden && line.type === "text" && !line.value;
  if (canFocus()) (wantsKeys ? keys : line).focus({ preventScroll: true });
  if (canFocus() && wantsKeys) enterSlipUntil = slipUntil;
  return canFocus();
}

/**
 * @param {Desk} owner
 * @param {Draft} draft
 */
function setDraft(owner, draft) {
  owner.draft = draft;
  storeDraft(owner.session.sessionId, draft);
}

function noteEdit() {
  const { draft, outbox } = desk;
  const lapsed = takeLapsedPrompt();
  /** @type {Partial<Draft>} */
  const old = draft.text && line.value ? draft : { isHidden: draft.isHidden, promptId: lapsed ?? promptForDraft() };
  const isSecret = Boolean(line.value) && (wantsSecret() || Boolean(lapsed || draft.isSecret));
  const wasHidden = line.type === "password" || old.wasHidden;
  setDraft(desk, { ...old, text: line.value, isSecret, wasHidden });
  // After a refusal, text that runs on from before it is no sign that the refusal has been seen.
  if (!outbox.trouble || !line.value) slipUntil = 0;
  else if (performance.now() < slipUntil) slipUntil = performance.now() + NOTICE_MS;
  if (!line.value && !outbox.hasGap) outbox.resume();
  show();
}

/**
 * Sends the draft, and gives it back if that fails.
 * @param {string} ending the key that follows it, or "\n" for Enter
 * @param {boolean} eof
 */
function sendDraft(ending, eof = false) {
  const owner = desk;
  const { draft, outbox, session } = owner;
  if (outbox.hasGap || performance.now() < slipUntil) return;
  // Whoever sends again has read the refusal, and means the prompt that is there now.
  const begunAt = outbox.trouble ? undefined : draft.promptId;
  const promptId = begunAt ?? (draft.text && !draft.isSecret ? promptForDraft() : session.promptId);
  outbox.resume();
  if (draft.isSecret && !(promptId && (begunAt || wantsSecret()))) {
    return outbox.halt("It no longer asks for a password, so yours was not sent.");
  }
  const text = draft.hasLines
    ? draft.text.replace(new RegExp(`${LINE_END}$`), "").replaceAll(LINE_END, "\n")
    : draft.text;
  const giveBack = () => {
    const later = owner.draft;
    const both = {
      text: draft.text + LINE_END + later.text,
      hasLines: true,
      isSecret: draft.isSecret || later.isSecret,
    };
    const joined = later.text ? { ...both, wasHidden: draft.wasHidden || later.wasHidden } : {};
    setDraft(owner, { ...draft, ...joined, promptId });
  };
  const isEnter = ending === "\n";
  if (isEnter && draft.isSecret)
    outbox.send({ text: text + (session.secret || owner.hasTerminal ? "\r" : "\n"), promptId }, giveBack);
  else if (isEnter) outbox.send({ action: "submit", data: text, promptId }, giveBack);
  else outbox.send({ action: "write", data: text + ending, eof, promptId }, giveBack);
  setDraft(owner, { text: "" });
  owner.sentAt = performance.now();
  if (isEnter) owner.answered = promptId ?? owner.answered;
  if (isEnter) slipUntil = performance.now() + DOUBLE_PRESS_MS;
  complain("");
  show();
}

/** @param {import("./outbox.js").Fields} fields */
function send(fields) {
  // A refused draft is in the field to see, so keys that come well after it follow no gap.
  if (!desk.outbox.hasGap && performance.now() >= slipUntil) desk.outbox.resume();
  desk.outbox.send(fields);
  desk.sentAt = performance.now();
  complain("");
}

/**
 * Sends keys. Those of a password wait for Enter, or a prompt that timed out would leave them to the shell.
 * @param {string} text
 */
function type(text) {
  const { session } = desk;
  const promptId = desk.password?.promptId ?? (session.secret ? openPrompt() : takeLapsedPrompt());
  const isInterrupt = ["\x03", "\x1a", "\x1c"].includes(text);
  if (!text || (text === "\r" && performance.now() < enterSlipUntil)) return;
  const isAnswer = text === "\r" && (promptId || (session.promptId && ASKS_A_QUESTION.test(session.prompt ?? "")));
  enterSlipUntil = isAnswer ? performance.now() + DOUBLE_PRESS_MS : 0;
  const held = (desk.password?.text ?? "") + text;
  desk.password = undefined;
  if (!promptId || isInterrupt) {
    send({ text });
  } else if (text.includes("\r") || text === "\x04") {
    desk.answered = promptId;
    send({ text: held, promptId });
  } else {
    desk.password = { text: held, promptId };
  }
}

/** @param {KeyboardEvent} event */
const bytesOf = (event) => encode(event, terminalModes().includes(APPLICATION_CURSOR));

function endInput() {
  if (desk.draft.text) sendDraft("", true);
  else send({ action: "write", eof: true });
}

function resume() {
  desk.outbox.resume();
  show();
}

/**
 * Enter steps into a session. Held or doubled, it must not go on to accept the default of a question there.
 * @param {KeyboardEvent} event
 */
function dropStrayEnter(event) {
  const now = performance.now();
  const isStray = event.repeat ? Number.isFinite(enteredElsewhereAt) : now - enteredElsewhereAt < DOUBLE_PRESS_MS;
  if (event.key === "Enter" && event.target !== keys && event.target !== line) {
    enteredElsewhereAt = now;
  } else if (event.key === "Enter" && isStray) {
    event.preventDefault();
    event.stopPropagation();
  } else {
    enteredElsewhereAt = -Infinity;
  }
}

addEventListener("keydown", dropStrayEnter, { capture: true });
keys.addEventListener("keydown", (event) => {
  const bytes = event.isComposing ? undefined : bytesOf(event);
  if (event.key === "Tab" && event.shiftKey) part(part("list").checkVisibility() ? "list" : "back").focus();
  else if (event.key === "]" && event.ctrlKey) line.focus();
  else if (event.key === "Escape" && desk.outbox.hasGap) resume();
  else if (bytes) type(bytes);
  else return;
  event.preventDefault();
});

// Text comes as input and not as keys, so that dead keys, input methods and a phone's keyboard work.
function takeText() {
  type(keys.value);
  keys.value = "";
}
keys.addEventListener("input", (event) => (event instanceof InputEvent && event.isComposing) || takeText());
keys.addEventListener("compositionend", takeText);
keys.addEventListener("paste", (event) => {
  event.preventDefault();
  const text = event.clipboardData?.getData("text/plain").replace(/\r?\n/g, "\r");
  if (!text) return;
  if (desk.password || desk.session.secret) type(text);
  else send({ action: "paste", text, bracketed: terminalModes().includes(BRACKETED_PASTE) });
});
// Tab is the program's once the terminal has the keys, so on the way to the field it only stops at the pane.
part("terminal").addEventListener("keydown", (event) => {
  if (event.target !== part("terminal") || event.key !== "Enter") return;
  event.preventDefault();
  keys.focus();
});
part("terminal").addEventListener("click", () => holdsSelection(part("rows")) || keys.focus({ preventScroll: true }));
listenToMouse((bytes, isMove) => {
  // Over a slow link, moves would pile up ahead of the keys.
  if (keys.disabled || (isMove && (!desk.outbox.isIdle || desk.outbox.trouble))) return;
  if (bytes.every((byte) => byte < 0x80)) send({ text: String.fromCharCode(...bytes) });
  else send({ action: "send-keys", hex: bytes.map((byte) => byte.toString(16)) });
});

part("answer").addEventListener("submit", (event) => {
  event.preventDefault();
  sendDraft("\n");
});
// The system's double click can be slower than ours, and a held key repeats for longer.
part("send").addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
line.addEventListener("keydown", (event) => {
  if (event.key === "d" && event.ctrlKey && !event.repeat) endInput();
  else if (event.key === "Escape" && desk.outbox.hasGap) resume();
  else if (event.key !== "Enter" || !event.repeat) return;
  event.preventDefault();
});
line.addEventListener("input", noteEdit);
line.addEventListener("pointerdown", () => {
  isLineChosen = true;
});
line.addEventListener("paste", (event) => {
  const text = event.clipboardData?.getData("text/plain") ?? "";
  if (!/[\r\n]/.test(text)) return;
  event.preventDefault();
  line.setRangeText(text.replace(/\r\n?|\n/g, LINE_END), line.selectionStart ?? 0, line.selectionEnd ?? 0, "end");
  noteEdit();
  setDraft(desk, { ...desk.draft, hasLines: true });
});
part("reveal").addEventListener("click", () => {
  setDraft(desk, { ...desk.draft, isHidden: line.type === "text", wasHidden: true });
  show();
});
part("resume").addEventListener("click", () => {
  resume();
  (part("terminal").hidden || line.value ? line : keys).focus({ preventScroll: true });
});

// The focus stays where it is, and with it a phone's keyboard.
for (const id of ["keypad", "reveal"]) part(id).addEventListener("mousedown", (event) => event.preventDefault());
for (const button of buttonsOf("keypad").filter(({ value }) => value)) {
  button.addEventListener("click", () => {
    const bytes = bytesOf(new KeyboardEvent("keydown", { key: button.value })) ?? "";
    // The key follows what was typed before it, but only Enter sends a password.
    if (desk.draft.text && !desk.draft.isSecret) sendDraft(bytes);
    else type(bytes);
  });
}
part("interrupt").addEventListener("click", () => {
  desk.password = undefined;
  send({ action: "send-keys", keys: ["C-c"] });
});
part("end").addEventListener("click", endInput);
part("fit").addEventListener("click", () => send({ action: "resize", ...fittingSize() }));
