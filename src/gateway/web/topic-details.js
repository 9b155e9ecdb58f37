// A topic's rules and state, in words.
/** @import { Rules, Topic } from "./types.js" */
import { addContact, invite, leave } from "./actions.js";
import { h } from "./dom.js";
import { count, duration, moment, number, size, visible } from "./format.js";
import { people } from "./people.js";
import { topicHref } from "./route.js";
import { kindOf, partnerOf, rulesOf } from "./topic.js";
import { button, copyable, facts, personName, section } from "./widgets.js";

const NAMES_MAX = 50;

function names(/** @type {string[]} */ peers) {
  const shown = peers.slice(0, NAMES_MAX).map(personName);
  const rest = peers.length > NAMES_MAX && `and ${number(peers.length - NAMES_MAX)} more`;
  return h("span", { class: "names" }, ...shown, rest);
}

function keeping(/** @type {Topic} */ { retain }, /** @type {Rules} */ rules) {
  if (rules.ephemeral) return "Nothing: events are only passed on";
  if (retain?.bytes) return `The last ${size(retain.bytes)}`;
  return retain?.seconds ? `The last ${duration(retain.seconds)}` : "Everything";
}

function ruleFacts(/** @type {Topic} */ topic) {
  const rules = rulesOf(topic);
  if (!rules) return h("p", { class: "hint" }, "The rules have not arrived from a member yet.");
  const { allowedPublishers: publishers, requestToPublish: askers, readers } = rules;
  const subtopic = (/** @type {string} */ name) =>
    h("a", { href: topicHref(`@${topic.owner}/${name}`) }, visible(name));
  /** @type {Parameters<typeof facts>[0]} */
  const admins = ["Admins", names(topic.admins)];
  return facts(
    ["Owner", topic.owner ? personName(topic.owner) : "Nobody, so the rules never change"],
    ...(topic.admins.length > 0 ? [admins] : []),
    ["Who reads", readers ? names(readers.peers) : "Anyone"],
    ["Who publishes", publishers.enabled ? names(publishers.peers) : readers ? "Every reader" : "Anyone"],
    ["Who may ask", !askers.enabled ? "Nobody" : askers.peers.length > 0 ? names(askers.peers) : "Anyone"],
    ["Parents", rules.eventLinking === "CUSTOM" ? "The event that the author picks" : "The last event seen"],
    ["Keeps", keeping(topic, rules)],
    ["Version", topic.owner && number(rules.version)],
    ["Sub-topics", topic.subtopics.length > 0 && h("span", { class: "names" }, ...topic.subtopics.map(subtopic))],
  );
}

function stateFacts(/** @type {Topic} */ topic) {
  return facts(
    ["Events", `${number(topic.events)} in ${count(topic.seals, "seal")}`],
    ["Size", size(topic.bytes)],
    ["Forks", number(topic.forks), topic.heads > 1 && `, with ${topic.heads} heads to join`],
    ["Withdrawn", number(topic.withdrawn)],
    ["Invalid", topic.invalid > 0 && number(topic.invalid)],
    ["Missing", topic.missing > 0 && `${count(topic.missing, "event")}, asked for from the members`],
    ["Requests", topic.pending > 0 && `${number(topic.pending)} waiting for a publisher`],
    ["Starts at", topic.floor && moment(topic.floor)],
    ["Linked", count(topic.members, "member")],
    ["Left behind", topic.left_behind > 0 && `${count(topic.left_behind, "event")}, too old for the others to keep`],
    ["Only here", topic.only_here > 0 && count(topic.only_here, "event")],
  );
}

export function topicDetails(/** @type {Topic} */ topic) {
  const { admin } = people.me;
  const stranger = kindOf(topic) === "direct" && !people.isKnown(partnerOf(topic));
  return [
    section("Rules", ruleFacts(topic)),
    section("On this node", stateFacts(topic)),
    section("Address", copyable(visible(topic.topic), "topic’s address")),
    h(
      "div",
      { class: "buttons" },
      admin && stranger && button("Add as contact", () => addContact(partnerOf(topic))),
      button("Invite", () => invite(topic)),
      admin && topic.joined && button("Leave", () => leave(topic), "danger"),
    ),
  ];
}
