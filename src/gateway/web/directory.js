// The topics that the node holds, and how much of each the user has read.
/** @import { Topic, TopicEvent } from "./types.js" */
import { get, ignoreApiError, topicPath } from "./api.js";
import { paced } from "./pace.js";
import { people } from "./people.js";

/** Past this many changed topics, one request for the list is cheaper than one for each. */
const SINGLE_REFRESHES_MAX = 8;
const REFRESH_REST_MS = 400;
/** A badge shows no count from here on. */
const COUNTED_MAX = 100;

/** @typedef {{ order: string, events: number }} ReadMark */

const markItem = (/** @type {Topic} */ topic) => `alder.read.${people.me.peer}.${topic.id}`;
/** @returns {ReadMark | null} */
const markOf = (/** @type {Topic} */ topic) => JSON.parse(localStorage.getItem(markItem(topic)) ?? "null");

/** @param {TopicEvent | null | undefined} a @param {TopicEvent | null | undefined} b */
const later = (a, b) => (a && b && a.order > b.order ? a : (b ?? a));

class Directory extends EventTarget {
  /** By canonical spelling. @type {Map<string, Topic>} */
  topics = new Map();
  loaded = false;
  /** @type {Set<string>} */
  #stale = new Set();
  /** Of those, the ones that have lost events. @type {Set<string>} */
  #thinned = new Set();
  #refreshStale = paced(REFRESH_REST_MS, () => this.#fetchStale().catch(ignoreApiError));

  async refresh() {
    await this.#fetchAll();
    this.#correctMarks([...this.topics.values()]).catch(ignoreApiError);
  }

  /** A mark may count events that were erased since, or lost with a folder that was put back. Those hide new ones. */
  async #correctMarks(/** @type {Topic[]} */ topics) {
    for (const topic of topics) {
      const mark = markOf(topic);
      if (!mark?.order || (!topic.last && topic.events > 0) || topic.events - mark.events >= COUNTED_MAX) continue;
      const last = topic.last?.order ?? "";
      const path = `${topicPath(topic.topic)}/history?after=${mark.order}&limit=${COUNTED_MAX}`;
      /** @type {TopicEvent[]} */
      const newer = last > mark.order ? (await get(path)).events : [];
      const events = topic.events - newer.filter(({ order }) => order <= last).length;
      if (events >= mark.events || markOf(topic)?.order !== mark.order) continue;
      localStorage.setItem(markItem(topic), JSON.stringify({ ...mark, events }));
      this.dispatchEvent(new Event("read"));
    }
  }

  async #fetchAll() {
    const before = new Set(this.topics.keys());
    /** @type {{ topics: Topic[] }} */
    const { topics } = await get("topics?last=true");
    const added = [...this.topics.values()].filter((topic) => !before.has(topic.topic));
    this.topics = new Map([...added, ...topics].map((topic) => [topic.topic, topic]));
    this.loaded = true;
    this.#changed();
  }

  put(/** @type {Topic} */ topic) {
    this.topics.set(topic.topic, { ...topic, last: later(this.topics.get(topic.topic)?.last, topic.last) });
    this.#changed();
  }

  /**
   * Asks soon for a topic's state. Counts come only from the node, so that no event is counted twice.
   * @param {string} spelling @param {TopicEvent} [event] One that has just arrived there.
   */
  touch(spelling, event) {
    const topic = this.topics.get(spelling);
    if (topic) topic.last = later(topic.last, event);
    this.#stale.add(spelling);
    this.#refreshStale();
  }

  /** An event there was deleted or has expired. It may have been the last, which only the whole list names. */
  noteErasure(/** @type {string} */ spelling) {
    this.#thinned.add(spelling);
    this.#refreshStale();
  }

  async #fetchStale() {
    const [stale, thinned] = [[...this.#stale], [...this.#thinned]];
    this.#stale.clear();
    this.#thinned.clear();
    const hasNew = stale.some((spelling) => !this.topics.has(spelling));
    if (stale.length > SINGLE_REFRESHES_MAX || hasNew || thinned.length > 0) await this.#fetchAll();
    else await Promise.all(stale.map(async (spelling) => this.put(await get(topicPath(spelling)))));
    await this.#correctMarks(thinned.flatMap((spelling) => this.topics.get(spelling) ?? []));
  }

  /** Goes by the count as well as the order, since an event that was written offline lands in the past. */
  unread(/** @type {Topic} */ topic) {
    const mark = markOf(topic) ?? { order: "", events: 0 };
    const hasNewer = topic.last && topic.last.order > mark.order;
    if (hasNewer && topic.last?.author === people.me.peer) return 0;
    return Math.max(topic.events - mark.events, hasNewer ? 1 : 0);
  }

  markRead(/** @type {Topic} */ topic) {
    const mark = JSON.stringify({ order: topic.last?.order ?? "", events: topic.events });
    if (mark === localStorage.getItem(markItem(topic))) return;
    localStorage.setItem(markItem(topic), mark);
    this.dispatchEvent(new Event("read"));
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}

export const directory = new Directory();
