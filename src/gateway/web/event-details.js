// All that is known of one event: its payload, who wrote and who published it, and its seal.
/** @import { Seal, TopicEvent } from "./types.js" */
import { addContact } from "./actions.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { count, duration, messageOf, moment, summary, visible } from "./format.js";
import { people } from "./people.js";
import { timeLeft } from "./row.js";
import { button, copyable, facts, notice, personName, section } from "./widgets.js";

const TEXT_LENGTH_MAX = 50_000;

function person(/** @type {string} */ peer) {
  const naming = people.me.admin && !people.isKnown(peer) && button("Add as contact", () => addContact(peer), "link");
  return h("div", {}, h("div", { class: "spread" }, personName(peer), naming), copyable(peer, "peer id"));
}

function savePayload(/** @type {TopicEvent} */ { cid, text, base64 }) {
  const bytes = text ?? Uint8Array.from(atob(base64 ?? ""), (character) => character.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  h("a", { href, download: cid }).click();
  URL.revokeObjectURL(href);
}

async function sealFacts(/** @type {TopicEvent} */ event) {
  /** @type {{ object: Seal }} */
  const { object: seal } = await get(`objects/${event.seal}`);
  return facts(
    ["Signed by", personName(seal.publisher)],
    ["Logical clock", `${seal.clock}`],
    ["Covers", count(seal.events.length, "event")],
    ["Follows", count(seal.after.length, "seal"), seal.after.length > 1 && ", joining branches"],
    ["Expires after", seal.ttl ? duration(seal.ttl / 1000) : null],
  );
}

/**
 * @param {TopicEvent} event
 * @param {{ reply: () => void, goTo: (cid: string) => void, remove?: () => void }} on
 */
export function eventDetails(event, on) {
  const { parent, headers } = event;
  const seal = h("div");
  sealFacts(event).then(
    (list) => fill(seal, list),
    (error) => fill(seal, h("p", { class: "error" }, messageOf(error))),
  );
  return [
    event.withdrawn &&
      notice("warning", "Withdrawn: its publisher was removed from the topic before anyone built on it."),
    h("p", { class: "payload", dir: "auto" }, summary(event, TEXT_LENGTH_MAX)),
    h(
      "div",
      { class: "buttons" },
      button("Reply", on.reply),
      parent && button("Go to parent", () => on.goTo(parent)),
      button("Save", () => savePayload(event)),
      on.remove && button("Delete", on.remove, "danger"),
    ),
    section(
      "Event",
      facts(
        ["Author", person(event.author)],
        ["Publisher", event.publisher === event.author ? "The author" : person(event.publisher)],
        ["Written", moment(event.created)],
        ["Expires", timeLeft(event)],
        ["Subject", event.subject && h("bdi", {}, visible(event.subject))],
        ["CID", copyable(event.cid, "event’s CID")],
        ["Parent", parent ? copyable(parent, "parent’s CID") : "None"],
      ),
    ),
    headers && section("Headers", facts(...Object.entries(headers).map(headerFact))),
    section("Seal", seal, facts(["CID", copyable(event.seal, "seal’s CID")])),
  ];
}

/** @param {[string, string]} header @returns {[string, Node]} */
const headerFact = ([name, value]) => [visible(name), h("bdi", {}, visible(value))];
