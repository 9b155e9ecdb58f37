// The topics that the node holds, and how much of each the user has read.
/** @import { Topic, TopicEvent } from "./types.js" */
import { get, ignoreApiError, topicPath } from "./api.js";
import { paced } from "./pace.js";
import { people } from "./people.js";

/** Past this many changed topics, one request for the list is cheaper than one for each. */
const SINGLE_REFRESHES_MAX = 8;
const REFRESH_REST_MS = 400;

/** @typedef {{ order: string, events: number }} ReadMark */

const markItem = (/** @type {Topic} */ topic) => `alder.read.${people.me.peer}.${topic.id}`;

/** @param {TopicEvent | null | undefined} a @param {TopicEvent | null | undefined} b */
const later = (a, b) => (a && b && a.order > b.order ? a : (b ?? a));

class Directory extends EventTarget {
  /** By canonical spelling. @type {Map<string, Topic>} */
  topics = new Map();
  loaded = false;
  /** @type {Set<string>} */
  #stale = new Set();
  #refreshStale = paced(REFRESH_REST_MS, () => this.#fetchStale().catch(ignoreApiError));

  async refresh() {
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

  async #fetchStale() {
    const stale = [...this.#stale];
    this.#stale.clear();
    if (stale.length > SINGLE_REFRESHES_MAX || stale.some((spelling) => !this.topics.has(spelling)))
      await this.refresh();
    else await Promise.all(stale.map(async (spelling) => this.put(await get(topicPath(spelling)))));
  }

  /** Goes by the count as well as the order, since an event that was written offline lands in the past. */
  unread(/** @type {Topic} */ topic) {
    /** @type {ReadMark} */
    const mark = JSON.parse(localStorage.getItem(markItem(topic)) ?? "null") ?? { order: "", events: 0 };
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
