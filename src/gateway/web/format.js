// Values as people read them.
/** @import { TopicEvent } from "./types.js" */

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });
const SHORT_DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const NUMBER = new Intl.NumberFormat(undefined, { maximumFractionDigits: 1 });

/** A time is its author's claim, and may name no real day. */
function formatTime(/** @type {Intl.DateTimeFormat} */ format, /** @type {string | number} */ time) {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? String(time) : format.format(date);
}

export const dayOf = (/** @type {string | number} */ time) => new Date(time).toDateString();
const isToday = (/** @type {string} */ time) => dayOf(time) === dayOf(Date.now());
export const clock = (/** @type {string} */ time) => formatTime(CLOCK, time);
export const moment = (/** @type {string | number} */ time) => formatTime(MOMENT, time);
export const day = (/** @type {string} */ time) => (isToday(time) ? "Today" : formatTime(DAY, time));
export const clockOrDay = (/** @type {string} */ time) => formatTime(isToday(time) ? CLOCK : SHORT_DAY, time);

export const number = (/** @type {number} */ value) => NUMBER.format(value);

export function count(/** @type {number} */ value, /** @type {string} */ noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function size(/** @type {number} */ bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${number(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @type {[number, string][]} */
const SPANS = [
  [86400, "day"],
  [3600, "hour"],
  [60, "minute"],
];

export function duration(/** @type {number} */ seconds) {
  const [length, noun] = SPANS.find(([each]) => seconds >= each) ?? [1, "second"];
  return count(Math.floor(seconds / length), noun);
}

/** Shows control characters, and those that override the direction of text, which could disguise what is written. */
export function visible(/** @type {string} */ text) {
  return text.replace(/\r\n/g, "\n").replace(/[^\P{Cc}\n\t]|[\u202d\u202e]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : "\ufffd";
  });
}

/** At most about `length` characters of a text, made visible. */
export function excerpt(/** @type {string} */ text, /** @type {number} */ length) {
  return visible(text.length > length ? `${text.slice(0, length).replace(/\p{Surrogate}$/u, "")}…` : text);
}

/** An event's payload in few characters, or what it is if that would show nothing. */
export function summary(/** @type {TopicEvent} */ event, length = 200) {
  if (event.base64) return `${size(Math.floor((event.base64.replace(/=+$/, "").length * 3) / 4))} that are not text`;
  if (event.text === undefined) return "A large event";
  return excerpt(event.text || (event.file?.name ?? ""), length) || (event.file ? "A file" : "An empty event");
}

export const messageOf = (/** @type {unknown} */ error) => (error instanceof Error ? error.message : String(error));
