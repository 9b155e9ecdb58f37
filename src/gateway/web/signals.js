// Presence and typing in the open conversation. Each signal is an ephemeral event that says how long it lasts.
/** @import { Topic, TopicEvent } from "./types.js" */
import { ignoreApiError, join, post, topicPath } from "./api.js";
import { people } from "./people.js";
import { rulesOf } from "./topic.js";

export const PRESENCE_REPEAT_MS = 5000;
const PRESENCE_LASTS_MS = 15_000;
const TYPING_REPEAT_MS = 3000;
const TYPING_LASTS_MS = 6000;
const LASTS_MS_MAX = 120_000;
/** Each member's presence is a topic to join, so larger groups go without. */
const WATCHED_MAX = 32;

const presenceOf = (/** @type {string} */ peer) => `presence.${peer}`;
const typingIn = (/** @type {Topic} */ { topic }) => topic.replace(/chat\.(direct|group)\./, "typing.");
const othersIn = (/** @type {Topic} */ topic) =>
  (rulesOf(topic)?.readers?.peers ?? []).filter((peer) => peer !== people.me.peer);

function send(/** @type {string} */ topic, /** @type {Record<string, string>} */ headers) {
  post(`${topicPath(topic)}/events`, { text: "", headers }).catch(ignoreApiError);
}

class Signals extends EventTarget {
  /** By topic and author, the timer at which a signal lapses. @type {Map<string, number>} */
  #active = new Map();
  #typingSentMs = -Infinity;

  /** Says whether the event was a signal. */
  hear(/** @type {TopicEvent} */ { topic, author, headers = {} }) {
    const kind = topic.match(/^(?:@\w+\/)?(presence|typing)\./)?.[1];
    if (!kind) return false;
    const key = `${kind === "presence" ? kind : topic} ${author}`;
    const lastsMs = headers[kind === "presence" ? "present" : "typing"] === "true" ? Number(headers.lasts) : 0;
    this.#set(key, Math.min(lastsMs, LASTS_MS_MAX));
    return true;
  }

  #set(/** @type {string} */ key, /** @type {number} */ lastsMs) {
    clearTimeout(this.#active.get(key));
    const was = this.#active.delete(key);
    if (lastsMs > 0)
      this.#active.set(
        key,
        setTimeout(() => this.#set(key, 0), lastsMs),
      );
    if (was !== this.#active.has(key)) this.dispatchEvent(new Event("change"));
  }

  present(/** @type {Topic} */ conversation) {
    return othersIn(conversation).filter((peer) => this.#active.has(`presence ${peer}`));
  }

  typing(/** @type {Topic} */ conversation) {
    return othersIn(conversation).filter((peer) => this.#active.has(`${typingIn(conversation)} ${peer}`));
  }

  /** Joins the topics that carry a conversation's signals. */
  watch(/** @type {Topic} */ conversation) {
    const others = othersIn(conversation);
    const topics = [typingIn(conversation), ...(others.length <= WATCHED_MAX ? others.map(presenceOf) : [])];
    for (const topic of topics) join(topic).catch(ignoreApiError);
  }

  sayPresent() {
    send(presenceOf(people.me.peer), { present: "true", lasts: `${PRESENCE_LASTS_MS}` });
  }

  /** For every key; it sends few signals. */
  sayTyping(/** @type {Topic} */ conversation, /** @type {boolean} */ typing) {
    const agoMs = performance.now() - this.#typingSentMs;
    if (typing ? agoMs < TYPING_REPEAT_MS : agoMs > TYPING_LASTS_MS) return;
    this.#typingSentMs = typing ? performance.now() : -Infinity;
    send(typingIn(conversation), typing ? { typing: "true", lasts: `${TYPING_LASTS_MS}` } : { typing: "false" });
  }
}

export const signals = new Signals();
