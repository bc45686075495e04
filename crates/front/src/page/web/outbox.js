// What waits to be sent to one session. It arrives once and in order, or else it and all that follows is held back.

import { ask, explain, pause, Refusal } from "./gateway.js";

/** A request that takes longer counts as lost. The gateway sees to it that it cannot overtake a later one. */
const PATIENCE_MS = 15_000;
const RETRY_MS = 300;
const MAX_WAITING = 1000;

/**
 * Keys as `text`, or else an action of `process`.
 * @typedef {{ action?: string, text?: string, promptId?: string } & Record<string, unknown>} Fields
 * @typedef {{ fields: Fields, giveBack?: () => void }} Piece
 */

export class Outbox {
  /** Why nothing is sent. Empty while all is well. */
  trouble = "";
  /** Whether anything may be missing that the person has not got back as a draft. */
  hasGap = false;
  /** @type {Piece[]} */
  #waiting = [];
  #isSending = false;
  #writer = crypto.getRandomValues(new Uint32Array(1))[0];
  #number = 0;
  #sessionId;
  #changed;

  /**
   * @param {string} sessionId
   * @param {() => void} changed is called when there is trouble
   */
  constructor(sessionId, changed) {
    this.#sessionId = sessionId;
    this.#changed = changed;
  }

  /**
   * @param {Fields} fields
   * @param {() => void} [giveBack] is called if it may not have arrived
   */
  send(fields, giveBack) {
    const last = this.#waiting.at(-1)?.fields;
    if (this.trouble) this.halt(this.trouble, [{ fields, giveBack }]);
    else if (last && isKeys(last) && isKeys(fields)) last.text += fields.text ?? "";
    else if (this.#waiting.push({ fields, giveBack }) > MAX_WAITING) this.halt("Too much input waits to be sent.");
    else void this.#drain();
  }

  /** Whether all that it was given has been sent. */
  get isIdle() {
    return !this.#isSending;
  }

  /**
   * What follows a gap could mean something else, so it is not sent either.
   * @param {string} trouble
   * @param {Piece[]} failed
   */
  halt(trouble, failed = []) {
    const unsent = [...failed, ...this.#waiting.splice(0)];
    this.trouble = trouble;
    this.hasGap ||= unsent.some(({ giveBack }) => !giveBack);
    for (const { giveBack } of unsent.reverse()) giveBack?.();
    this.#changed();
  }

  resume() {
    this.trouble = "";
    this.hasGap = false;
  }

  async #drain() {
    if (this.#isSending) return;
    this.#isSending = true;
    for (let next = this.#waiting.shift(); next; next = this.#waiting.shift()) {
      try {
        await this.#deliver(next.fields);
      } catch (error) {
        const doubt = error instanceof Refusal ? "" : "Your input may not have arrived. ";
        this.hasGap ||= Boolean(doubt);
        this.halt(doubt + explain(error), [next]);
      }
    }
    this.#isSending = false;
  }

  /**
   * The gateway knows a request by its number, so a second try finds out what became of the first.
   * @param {Fields} fields
   */
  async #deliver(fields) {
    this.#number += 1;
    const request = { ...fields, sessionId: this.#sessionId, order: { writer: this.#writer, number: this.#number } };
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const attempt = () => ask(fields.action ? "process" : "type", request, signal);
    await attempt().catch((error) =>
      error instanceof Refusal ? Promise.reject(error) : pause(RETRY_MS).then(attempt),
    );
  }
}

/** @param {Fields} fields */
const isKeys = ({ action, promptId }) => !action && !promptId;
