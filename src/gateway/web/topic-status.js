// What the frame around a topic's events says about it.
/** @import { Topic } from "./types.js" */
import { rejoin } from "./actions.js";
import { h } from "./dom.js";
import { count, messageOf, moment } from "./format.js";
import { icon } from "./icons.js";
import { people } from "./people.js";
import { signals } from "./signals.js";
import { isConversation, kindOf, mayRead, rulesOf, titleOf } from "./topic.js";
import { button, notice, placeholder, topicAvatar } from "./widgets.js";

const nounOf = (/** @type {Topic} */ topic) => (isConversation(topic) ? "message" : "event");

function audience(/** @type {Topic} */ topic) {
  const readers = rulesOf(topic)?.readers;
  if (!topic.descriptor) return "Waiting for its rules";
  if (readers) return kindOf(topic) === "direct" ? "Private" : `Private · ${count(readers.peers.length, "member")}`;
  if (!topic.owner) return "Open to anyone";
  return `Public · owned by ${topic.owner === people.me.peer ? "you" : people.nameOf(topic.owner)}`;
}

export function headline(/** @type {Topic} */ topic) {
  const extent = rulesOf(topic)?.ephemeral ? "not stored" : count(topic.events, nounOf(topic));
  const here = isConversation(topic) ? signals.present(topic).length : 0;
  const presence =
    here > 0 && h("span", { class: "present" }, kindOf(topic) === "direct" ? "Here now" : `${here} here`);
  const subtitle = h("p", {}, presence, rulesOf(topic)?.readers && icon("lock"), `${audience(topic)} · ${extent}`);
  return [topicAvatar(topic), h("div", { class: "grow" }, h("h1", {}, h("bdi", {}, titleOf(topic))), subtitle)];
}

/** @param {Topic} topic @param {boolean} atStart Whether the oldest stored event is in the window. */
export function warnings(topic, atStart) {
  return [
    !topic.joined &&
      notice(
        "info",
        "This node is not a member, so nothing new arrives. ",
        button("Join", () => rejoin(topic.topic), "link"),
      ),
    topic.forks > 0 &&
      notice(
        "fork",
        "This history has forked: a publisher wrote from two copies of its data. Both branches are kept.",
      ),
    atStart && topic.floor && notice("info", `Retention has dropped the events before ${moment(topic.floor)}.`),
  ];
}

/** Who is typing, or else whether what was sent from here is safe elsewhere. No tick stands under an unsent message. */
export function activity(/** @type {Topic} */ topic, /** @type {boolean} */ hasUnsent) {
  const typists = isConversation(topic) ? signals.typing(topic).map((peer) => people.nameOf(peer)) : [];
  if (typists.length > 0) return [`${typists.join(", ")} ${typists.length === 1 ? "is" : "are"} typing…`];
  if (topic.excluded) return [icon("warning"), "A member says that you are not among the readers"];
  if (topic.pending > 0) return [icon("info"), `${count(topic.pending, "request")} waiting for a publisher`];
  if (topic.only_here > 0) return [icon("info"), `${count(topic.only_here, nounOf(topic))} stored only here so far`];
  if (topic.left_behind > 0)
    return [icon("warning"), `${count(topic.left_behind, nounOf(topic))} left behind, too old for the others to take`];
  const spokeLast = !hasUnsent && topic.last && people.isOwn(topic.last.author);
  return spokeLast && topic.stored_by > 0 ? [icon("check"), `Stored by ${count(topic.stored_by, "other node")}`] : [];
}

/** Why there are no events to show. @param {Topic} topic @param {boolean} loaded @param {unknown} failure @param {() => void} retry */
export function emptiness(topic, loaded, failure, retry) {
  if (topic.excluded || !people.identities.some(({ peer }) => mayRead(topic, peer))) {
    return placeholder(
      "lock",
      "This topic is private",
      "You are not among its readers. Its owner can add you.",
    );
  }
  if (!topic.descriptor)
    return placeholder(
      "peers",
      "Looking for a member",
      "The rules and events arrive once a node that holds this topic can be reached.",
    );
  if (failure)
    return placeholder("warning", "The events could not be read", messageOf(failure), button("Try again", retry));
  if (!loaded) return h("p", { class: "hint loading" }, "Loading…");
  if (rulesOf(topic)?.ephemeral)
    return placeholder("speech", "Listening", "This topic stores nothing. Events show here as they pass.");
  if (isConversation(topic))
    return placeholder("speech", "No messages yet", "What you write is encrypted, and only the members can read it.");
  return placeholder("speech", "No events yet", "They show here as soon as they are published.");
}
