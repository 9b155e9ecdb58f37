// Messages from the moment they leave the composer until the node has stored them, or the user has seen why not.
// They are in the browser's storage, so every tab shows them and any tab can send them. Tabs need no lock: a message
// always goes under one id, which the node stores once, and never before the node has the topic's earlier messages.
/** @import { Draft } from "./draft.js" */
/** @import { Topic } from "./types.js" */
import { post, statusOf, topicPath } from "./api.js";
import { directory } from "./directory.js";
import { messageOf } from "./format.js";
import { pause } from "./pace.js";
import { people } from "./people.js";
import { replyFields, rulesOf } from "./topic.js";

const ITEM_PREFIX = "alder.outbox.";
const RETRY_MS = 2000;
const ANSWER_MS = 30_000;
/** Besides the server's own errors: no answer, signed out, and a proxy's "too slow" and "too many". */
const PASSING_STATUSES = [0, 401, 408, 429];
const UNCONFIRMED = "Not confirmed. This topic stores nothing, so the node cannot tell whether it went out.";

/**
 * @typedef {object} Outgoing
 * @property {string} id
 * @property {string} node The peer id of the node that it was written on; another can take over the address.
 * @property {string} topic
 * @property {number} order
 * @property {Draft} draft
 * @property {object} body What is posted with the text, the same at every try.
 * @property {boolean} once For an ephemeral topic, which remembers no ids: only the tab that wrote it tries, once.
 * @property {"waiting" | "kept" | "failed"} state A kept one is a request that the node offers to the publishers.
 * @property {string} [reason] Why it failed, or why it still waits.
 */

function mayPass(/** @type {unknown} */ error) {
  const status = statusOf(error) ?? 0;
  return status >= 500 || PASSING_STATUSES.includes(status);
}

/** Changes when one of the node's requests in the topic is answered. */
const progressOf = (/** @type {Topic} */ topic) => `${topic.pending} ${topic.refused}`;

class Outbox extends EventTarget {
  /** What the storage holds, oldest first. @type {Outgoing[]} */
  #all = [];
  /** The ids of the `once` messages that this tab is to send. @type {Set<string>} */
  #own = new Set();
  /** By id, the topic's progress when the node last said that the request is kept. @type {Map<string, string>} */
  #checked = new Map();
  /** The topics that are being sent to. @type {Set<string>} */
  #busy = new Set();

  start() {
    this.#load();
    directory.addEventListener("change", () => this.#resume());
    addEventListener("storage", ({ key }) => {
      if (key && !key.startsWith(ITEM_PREFIX)) return;
      this.#load();
      setTimeout(() => this.#resume(), RETRY_MS); // In case the other tab is closed before it has finished.
    });
  }

  /** @returns {Outgoing[]} */
  of(/** @type {string} */ topic) {
    return this.#all
      .filter((message) => message.topic === topic && message.node === people.me.peer)
      .map((message) =>
        message.once && message.state === "waiting" && !this.#own.has(message.id)
          ? { ...message, state: "failed", reason: UNCONFIRMED }
          : message,
      );
  }

  /** Throws if the browser has no room for it. */
  add(/** @type {Topic} */ topic, /** @type {Draft} */ draft) {
    const { subject, as, reply } = draft;
    const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const once = Boolean(rulesOf(topic)?.ephemeral);
    const body = { id, subject: subject || undefined, as, ...(reply && replyFields(topic, reply.cid)) };
    const order = Math.max(Date.now(), (this.#all.at(-1)?.order ?? 0) + 1);
    if (once) this.#own.add(id);
    this.#save({ id, node: people.me.peer, topic: topic.topic, order, draft, body, once, state: "waiting" });
    this.#resume();
  }

  remove(/** @type {Outgoing} */ { id }) {
    localStorage.removeItem(ITEM_PREFIX + id);
    this.#checked.delete(id);
    this.#load();
  }

  /** Asks the node again about the kept requests of a topic, or of all. @param {string} [topic] */
  recheck(topic) {
    for (const message of this.#all) if (!topic || message.topic === topic) this.#checked.delete(message.id);
    this.#resume();
  }

  #load() {
    this.#all = Object.keys(localStorage)
      .filter((item) => item.startsWith(ITEM_PREFIX))
      .flatMap((item) => JSON.parse(localStorage.getItem(item) ?? "[]"))
      .sort((a, b) => a.order - b.order || a.id.localeCompare(b.id));
    this.dispatchEvent(new Event("change"));
  }

  #save(/** @type {Outgoing} */ message) {
    localStorage.setItem(ITEM_PREFIX + message.id, JSON.stringify(message));
    this.#load();
  }

  /**
   * Leaves alone a message that another tab has settled meanwhile.
   * @param {Outgoing} message @param {Outgoing["state"]} state @param {string} [reason]
   */
  #note({ id }, state, reason) {
    const message = this.#all.find((each) => each.id === id);
    if (message && message.state !== "failed") this.#save({ ...message, state, reason });
  }

  #resume() {
    for (const { topic } of this.#all) if (!this.#busy.has(topic)) this.#send(topic);
  }

  /** The first message that the node is to be given, or asked about. */
  #next(/** @type {string} */ spelling) {
    const topic = directory.loaded && directory.topics.get(spelling);
    if (!topic) return undefined;
    // Asking about a request would join a topic that the user has left.
    const isDue = (/** @type {Outgoing} */ { id, state }) =>
      state === "waiting" || (state === "kept" && topic.joined && this.#checked.get(id) !== progressOf(topic));
    const message = this.of(spelling).find(isDue);
    if (message) this.#checked.set(message.id, progressOf(topic));
    return message;
  }

  async #send(/** @type {string} */ topic) {
    this.#busy.add(topic);
    try {
      for (let message; (message = this.#next(topic)); ) if (!(await this.#try(message))) await pause(RETRY_MS);
    } finally {
      this.#busy.delete(topic);
    }
  }

  /** Says whether the topic's next message may follow. */
  async #try(/** @type {Outgoing} */ message) {
    const path = `${topicPath(message.topic)}/events?wait=false`;
    try {
      const answer = await post(path, { ...message.body, text: message.draft.text }, AbortSignal.timeout(ANSWER_MS));
      if (answer.cid) this.remove(message);
      else this.#note(message, "kept");
      directory.touch(message.topic);
    } catch (error) {
      if (mayPass(error) && !message.once) {
        this.#checked.delete(message.id);
        if (message.state === "waiting") this.#note(message, "waiting", messageOf(error));
        return false;
      }
      this.#note(message, "failed", mayPass(error) ? UNCONFIRMED : `Not sent: ${messageOf(error)}`);
    }
    return true;
  }
}

export const outbox = new Outbox();
