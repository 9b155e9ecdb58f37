// What the thread and the tree both know and show of an event.
/** @import { Topic, TopicEvent } from "./types.js" */
import { h, refill } from "./dom.js";
import { duration, excerpt } from "./format.js";
import { icon } from "./icons.js";
import { answered, deleterOf, forksAmong } from "./topic.js";

/**
 * @typedef {object} Row
 * @property {TopicEvent} event
 * @property {TopicEvent | undefined} previous
 * @property {string | null} answers The CID of the event that it replies to.
 * @property {TopicEvent | undefined} original That event, if it is in the window.
 * @property {boolean} forks
 * @property {boolean} deletable
 *
 * @typedef {object} Layout A way to draw rows.
 * @property {string} name
 * @property {(row: Row) => HTMLElement} row A control in it names what it does in `data-action`.
 * @property {(events: TopicEvent[], list: HTMLElement) => Element} [backdrop]
 */

/** @returns {Row[]} */
export function rowsOf(/** @type {Topic} */ topic, /** @type {TopicEvent[]} */ events) {
  const byCid = new Map(events.map((event) => [event.cid, event]));
  const forks = forksAmong(topic, events);
  return events.map((event, index) => {
    const answers = answered(topic, event);
    return {
      event,
      previous: events[index - 1],
      answers,
      original: byCid.get(answers ?? ""),
      forks: forks.has(event.cid),
      deletable: Boolean(deleterOf(topic, event)),
    };
  });
}

/** Differs whenever the row would be drawn differently. */
export function signatureOf(/** @type {Row} */ { event, previous, answers, original, forks, deletable }) {
  const marks = [event.withdrawn, event.revoked, forks, deletable];
  return [...marks, previous?.cid, answers, original?.cid, original?.withdrawn].join();
}

const FORK_HINT = "Its publisher wrote from two copies of its data. Both are kept.";
const WITHDRAWN_HINT = "Its publisher was removed or its device revoked, so it is no part of the replay.";
const REVOKED_HINT = "Its owner has revoked the device that wrote this, and has not yet vouched for it.";

const timeLeftText = (/** @type {number} */ expiresAt) =>
  `${duration(Math.max(0, Math.ceil((expiresAt - Date.now()) / 1000)))} left`;

/** For an event that expires. countDown() keeps it current. */
export function timeLeft(/** @type {TopicEvent} */ { expiresAt }) {
  if (expiresAt === undefined) return null;
  return h("span", { class: "badge", title: "Until it expires", "data-expires": expiresAt }, timeLeftText(expiresAt));
}

export function countDown() {
  for (const badge of document.querySelectorAll("[data-expires]"))
    refill(badge, timeLeftText(Number(badge.getAttribute("data-expires"))));
}

export function badges(/** @type {Row} */ { event, forks }) {
  return [
    event.subject && h("bdi", { class: "badge subject", title: "Subject" }, excerpt(event.subject, 120)),
    forks && h("span", { class: "badge fork", title: FORK_HINT }, icon("fork"), "Fork"),
    event.withdrawn && h("span", { class: "badge withdrawal", title: WITHDRAWN_HINT }, "Withdrawn"),
    event.revoked && h("span", { class: "badge withdrawal", title: REVOKED_HINT }, "Revoked device"),
    timeLeft(event),
  ];
}
