// A notification when something needs the person. It can show on a locked screen, so it holds no output or command.

/** @import { Approval, Details } from "./types.js" */

import { part } from "./dom.js";
import { tell } from "./fresh.js";
import { recall, remember } from "./storage.js";
import { shortAgent } from "./words.js";

const button = part("notify");

/**
 * What needed the person at the last look, with its notification if it got one.
 * @type {Map<string, Notification | undefined>}
 */
const known = new Map();

const isOn = () => window.Notification?.permission === "granted" && recall("localStorage", "notify") !== "";

/**
 * @param {Details[]} sessions
 * @param {Approval[]} approvals
 * @param {(place: string, id: string) => void} visit
 */
export function notifyOf(sessions, approvals, visit) {
  button.ariaPressed = String(isOn());
  const needs = [
    ...approvals.map(({ approvalId: id, agent, connectsFor }) => {
      const title = `A ${connectsFor ? "connection" : "command"} needs approval`;
      return { key: id, place: "approvals", id, agent, title };
    }),
    ...sessions
      .filter(({ needsPerson }) => needsPerson)
      .map(({ sessionId: id, agent, secret, prompt }) => {
        const title = `Session ${id} needs ${secret ? "a password" : "an answer"}`;
        return { key: `${id} ${prompt}`, place: "sessions", id, agent, title };
      }),
  ];
  for (const [key, notification] of known) {
    if (needs.some((need) => need.key === key)) continue;
    notification?.close();
    known.delete(key);
  }
  for (const { key, place, id, agent, title } of needs.filter(({ key }) => !known.has(key))) {
    const isWanted = isOn() && (document.hidden || !document.hasFocus());
    // With the same tag, several tabs show one notification.
    const notification = isWanted ? show(title, { body: `Agent ${shortAgent(agent)}`, tag: id }) : undefined;
    notification?.addEventListener("click", () => {
      focus();
      notification.close();
      visit(place, id);
    });
    known.set(key, notification);
  }
}

/**
 * @param {string} title
 * @param {NotificationOptions} options
 */
function show(title, options) {
  try {
    return new Notification(title, options);
  } catch {
    // Phones grant the permission, and then refuse a page's own notifications.
    remember("localStorage", "notify", "");
    tell("This browser shows no notifications from a page. Set notify.command in the configuration.");
    return undefined;
  }
}

button.addEventListener("click", async () => {
  const isWanted = !isOn();
  if (isWanted) await window.Notification?.requestPermission();
  remember("localStorage", "notify", isWanted ? "on" : "");
  button.ariaPressed = String(isOn());
  if (isOn()) tell("You will be notified of approvals, questions and passwords while this tab is open.");
  else tell(isWanted ? "The browser blocks notifications. Allow them for this site." : "Notifications are off.");
});
