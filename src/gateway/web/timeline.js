// A bounded window on one topic's replay, with the withdrawn events in their places. The page never holds more,
// so its speed does not depend on the length of the history.
/** @import { TopicEvent } from "./types.js" */
import { historyPage } from "./api.js";

const PAGE_EVENTS = 80;
const WINDOW_EVENTS = 3 * PAGE_EVENTS;
const ERASED_MAX = 10_000;

/** @typedef {{ before?: string, after?: string }} Place With neither, the newest events. */

/** @param {TopicEvent[]} events Of two with one CID, the later counts. */
function inOrder(events) {
  const distinct = [...new Map(events.map((event) => [event.cid, event])).values()];
  return distinct.sort((a, b) => (a.order < b.order ? -1 : 1));
}

/** The time that an event has left counts from when it came. @param {TopicEvent} event */
const stamped = (event) => (event.expires_in_ms ? { ...event, expiresAt: Date.now() + event.expires_in_ms } : event);

/** One page of both lists, cut where either of them may go on. */
async function fetchPage(/** @type {string} */ topic, /** @type {Place} */ place) {
  const query = { ...place, limit: String(PAGE_EVENTS) };
  const pages = await Promise.all([historyPage(topic, query), historyPage(topic, { ...query, withdrawn: "true" })]);
  let events = inOrder([...pages[0].events, ...pages[1].events.map((event) => ({ ...event, withdrawn: true }))]);
  for (const page of pages.filter(({ more, events }) => more && events.length > 0)) {
    const [first, last] = [page.events[0].order, page.events[page.events.length - 1].order];
    events = events.filter(({ order }) => (place.after ? order <= last : order >= first));
  }
  return { events: events.map(stamped), more: pages.some((page) => page.more) };
}

export class Timeline {
  /** In replay order. @type {TopicEvent[]} */
  events = [];
  hasOlder = false;
  hasNewer = false;
  loaded = false;
  /** Live events that are not in the window yet. @type {TopicEvent[]} */
  #arrived = [];
  /** The CIDs of deleted and expired events that may still be in the window. @type {Set<string>} */
  #erased = new Set();
  /** Whether more arrived, or went, than could be kept. */
  #overflowed = false;
  /** @type {Promise<unknown>} */
  #turn = Promise.resolve();

  constructor(/** @type {string} */ topic) {
    this.topic = topic;
  }

  /** Changes take turns, so that a page is always joined to the window that it was fetched for. */
  #inTurn(/** @type {() => unknown} */ change) {
    const done = this.#turn.then(change);
    this.#turn = done.catch(() => {});
    return done;
  }

  /** @param {TopicEvent[]} events @param {boolean} hasOlder @param {boolean} hasNewer @param {boolean} keepNewest */
  #set(events, hasOlder, hasNewer, keepNewest) {
    const all = inOrder(events);
    const cut = all.length > WINDOW_EVENTS;
    this.events = keepNewest ? all.slice(-WINDOW_EVENTS) : all.slice(0, WINDOW_EVENTS);
    this.hasOlder = hasOlder || (cut && keepNewest);
    this.hasNewer = hasNewer || (cut && !keepNewest);
    this.loaded = true;
  }

  async #fetchNewest() {
    const page = await fetchPage(this.topic, {});
    this.#set(page.events, page.more, false, true);
  }

  async #fetchAround(/** @type {TopicEvent} */ event) {
    const older = await fetchPage(this.topic, { before: event.order });
    const newer = await fetchPage(this.topic, { after: older.events.at(-1)?.order ?? "start" });
    this.#set([...older.events, ...newer.events], older.more, newer.more, false);
  }

  /** While this waited for its turn, the window may have been moved away from `reading`, and must not go back. */
  #fetchAgain(/** @type {TopicEvent | null} */ reading) {
    const held = this.events.find(({ cid }) => cid === reading?.cid);
    const place = held ?? (this.hasNewer ? this.events[Math.floor(this.events.length / 2)] : null);
    return place ? this.#fetchAround(place) : this.#fetchNewest();
  }

  /** Reads the window again, around that event or with null at the newest. */
  reload(/** @type {TopicEvent | null} */ reading) {
    return this.#inTurn(() => this.#fetchAgain(reading));
  }

  showNewest() {
    return this.#inTurn(() => this.#fetchNewest());
  }

  showOldest() {
    return this.#inTurn(async () => {
      const page = await fetchPage(this.topic, { after: "start" });
      this.#set(page.events, false, page.more, false);
    });
  }

  showAround(/** @type {TopicEvent} */ event) {
    return this.#inTurn(() => this.#fetchAround(event));
  }

  showOlder() {
    return this.#inTurn(async () => {
      if (!this.hasOlder) return;
      const page = await fetchPage(this.topic, { before: this.events[0].order });
      this.#set([...page.events, ...this.events], page.more, this.hasNewer, false);
    });
  }

  showNewer() {
    return this.#inTurn(async () => {
      if (!this.hasNewer) return;
      const page = await fetchPage(this.topic, { after: this.events[this.events.length - 1].order });
      this.#set([...this.events, ...page.events], this.hasOlder, page.more, true);
    });
  }

  /** Notes a live event for absorb(). */
  add(/** @type {TopicEvent} */ event) {
    this.#erased.delete(event.cid);
    this.#arrived.push(stamped(event));
    if (this.#arrived.length <= 2 * WINDOW_EVENTS) return;
    this.#arrived.splice(0, WINDOW_EVENTS);
    this.#overflowed = true;
  }

  /** Notes for absorb() that an event was deleted or has expired. */
  erase(/** @type {string} */ cid) {
    if (this.#erased.size < ERASED_MAX) this.#erased.add(cid);
    else this.#overflowed = true;
  }

  withdraw(/** @type {string} */ cid) {
    return this.#inTurn(() => {
      const marked = (/** @type {TopicEvent} */ event) => (event.cid === cid ? { ...event, withdrawn: true } : event);
      this.events = this.events.map(marked);
      this.#arrived = this.#arrived.map(marked);
    });
  }

  /**
   * Takes in the live events that fall inside the window, and drops those that were erased.
   * @param {TopicEvent | null} reading The event that must stay in it; null to follow the newest.
   * @param {boolean} stored Whether the history can give again what was not kept.
   */
  absorb(reading, stored) {
    return this.#inTurn(async () => {
      if (!this.loaded) return;
      const [arrived, erased, overflowed] = [this.#arrived, this.#erased, this.#overflowed];
      this.#arrived = [];
      this.#erased = new Set();
      this.#overflowed = false;
      if (overflowed && stored) return this.#fetchAgain(reading);
      const from = this.hasOlder ? this.events[0].order : "";
      const to = this.hasNewer ? this.events[this.events.length - 1].order : null;
      const inside = arrived.filter(({ order }) => order >= from && (to === null || order <= to));
      const kept = [...this.events, ...inside].filter(({ cid }) => !erased.has(cid));
      // An empty window has no ends to page on from.
      if (kept.length === 0 && (this.hasOlder || this.hasNewer)) return this.#fetchAgain(reading);
      this.#set(kept, this.hasOlder, this.hasNewer, !reading || !stored);
      this.hasOlder &&= stored;
    });
  }
}
