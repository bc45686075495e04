// Calls to the gateway. The token goes in a header, and never in a cookie or an address.

/** @import { Answers } from "./types.js" */

/** The gateway said no. Any other error means that it was not reached. */
export class Refusal extends Error {}

/** The link or the token is not, or no longer, good. */
export class Shut extends Refusal {}

let token = "";

/**
 * @param {string} path
 * @param {string} secret
 * @param {object} body
 * @param {AbortSignal} [signal]
 */
async function post(path, secret, body, signal) {
  const headers = { Authorization: `Bearer ${secret}` };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body), signal });
  const { details } = await response.json();
  signal?.throwIfAborted();
  if (response.ok) return details;
  throw response.status === 401 ? new Shut(details.error) : new Refusal(details.error);
}

/** @param {string} code */
export const enter = (code) => post("enter", code, {});

/** @param {string} given */
export function useToken(given) {
  token = given;
}

/**
 * @template {keyof Answers} Name
 * @param {Name} name
 * @param {object} [fields]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answers[Name]>}
 */
export const ask = (name, fields, signal) => post("ask", token, { ask: name, ...fields }, signal);

/** @param {unknown} error */
export const explain = (error) => (error instanceof Refusal ? error.message : "The gateway did not answer.");

/** @param {number} ms */
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Between looks at what has no frames, and before another try. */
export const REFRESH_MS = 1000;

/**
 * Takes a step again and again, until it is aborted or the step gives false.
 * @param {AbortSignal} signal
 * @param {() => Promise<boolean>} step
 * @param {(refusal: Refusal) => void} refused
 */
export async function repeat(signal, step, refused) {
  while (!signal.aborted) {
    try {
      if (!(await step())) return;
    } catch (error) {
      if (error instanceof Refusal) refused(error);
      await pause(REFRESH_MS);
    }
  }
}
