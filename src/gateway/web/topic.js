// What a topic's name and rules mean for the user.
/** @import { Topic, TopicEvent } from "./types.js" */
import { visible } from "./format.js";
import { people } from "./people.js";

export const DIRECT = "chat.direct.";
export const GROUP = "chat.group.";
/** Names the event that a message answers, where the topic's rules choose its parent. */
const REPLY_HEADER = "reply-to";

/** "signals" are the topics behind inboxes, presence and typing, which are not listed. */
export function kindOf(/** @type {Topic} */ { name }) {
  if (name.startsWith(DIRECT)) return "direct";
  if (name.startsWith(GROUP)) return "group";
  return /^(chat\.inbox|presence|typing)\./.test(name) ? "signals" : "topic";
}

export const isConversation = (/** @type {Topic} */ topic) => ["direct", "group"].includes(kindOf(topic));

/** The other side of a direct conversation. */
export function partnerOf(/** @type {Topic} */ topic) {
  const peers = topic.name.slice(DIRECT.length).split(":");
  return peers.find((peer) => !people.isOwn(peer)) ?? peers.find((peer) => peer !== people.me.peer) ?? peers[0];
}

export function titleOf(/** @type {Topic} */ topic) {
  if (kindOf(topic) === "direct") return people.nameOf(partnerOf(topic));
  return visible(kindOf(topic) === "group" ? topic.name.slice(GROUP.length) : topic.name);
}

export const rulesOf = (/** @type {Topic} */ topic) => topic.descriptor?.metadata;

const choosesParents = (/** @type {Topic} */ topic) => rulesOf(topic)?.eventLinking === "CUSTOM";

export function mayRead(/** @type {Topic} */ topic, /** @type {string} */ peer) {
  return rulesOf(topic)?.readers?.peers.includes(peer) ?? true;
}

/** @returns {"publish" | "ask" | null} */
export function rightOf(/** @type {Topic} */ topic, /** @type {string} */ peer) {
  const rules = rulesOf(topic);
  if (!rules || topic.excluded || !mayRead(topic, peer)) return null;
  const { allowedPublishers: publishers, requestToPublish: askers } = rules;
  if (!publishers.enabled || publishers.peers.includes(peer)) return "publish";
  return askers.enabled && (askers.peers.length === 0 || askers.peers.includes(peer)) ? "ask" : null;
}

/** The user's identity that may delete the event: its author while it may still write, the topic's owner or an admin. */
export function deleterOf(/** @type {Topic} */ topic, /** @type {TopicEvent} */ { author }) {
  if (rulesOf(topic)?.ephemeral) return undefined;
  return people.identities.find(({ peer }) => peer === topic.owner || topic.admins.includes(peer) || (peer === author && rightOf(topic, peer)));
}

/** The CID of the event that this one answers. */
export function answered(/** @type {Topic} */ topic, /** @type {TopicEvent} */ event) {
  return (choosesParents(topic) && event.parent) || event.headers?.[REPLY_HEADER] || null;
}

/** The members of a message that make it a reply. */
export function replyFields(/** @type {Topic} */ topic, /** @type {string} */ cid) {
  return choosesParents(topic) ? { parent: cid } : { headers: { [REPLY_HEADER]: cid } };
}

/**
 * The events that break their publisher's chain. Under LAST_SEEN a publisher with one data folder never repeats a parent.
 * @param {Topic} topic @param {TopicEvent[]} events In replay order.
 */
export function forksAmong(topic, events) {
  if (choosesParents(topic) || rulesOf(topic)?.ephemeral) return new Set();
  const places = new Set();
  const isTaken = (/** @type {string} */ place) => places.has(place) || !places.add(place);
  return new Set(events.filter(({ publisher, parent }) => isTaken(`${publisher} ${parent}`)).map(({ cid }) => cid));
}
