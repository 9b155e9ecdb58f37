// This node, its links to others, and the user's contacts.
/** @import { Link, Person, Status } from "./types.js" */
import { addContact, addPeer, rejoin } from "./actions.js";
import { get } from "./api.js";
import { h, refill } from "./dom.js";
import { count, duration, messageOf, size } from "./format.js";
import { people } from "./people.js";
import { DIRECT } from "./topic.js";
import { avatar, backLink, button, copyable, facts, personName, placeholder } from "./widgets.js";

/** @param {string} title @param {Node | null} action @param {Node[]} rows @param {string} empty */
function card(title, action, rows, empty = "") {
  const list = rows.length > 0 ? h("ul", {}, ...rows) : h("p", { class: "hint" }, empty);
  return h("section", { class: "card" }, h("header", { class: "spread" }, h("h2", {}, title), action), list);
}

function personRow(/** @type {Person} */ { peer, own }) {
  const message = !own && button("Message", () => rejoin(`${DIRECT}${people.me.peer}:${peer}`));
  return h("li", {}, avatar(peer), h("div", { class: "grow" }, personName(peer), copyable(peer, "peer id")), message);
}

/** @param {string} address @param {boolean} linked @param {string} state */
function nodeRow(address, linked, state) {
  const lamp = h("span", { class: linked ? "lamp on" : "lamp" });
  return h("li", {}, lamp, h("div", { class: "grow" }, h("strong", {}, address), h("p", { class: "hint" }, state)));
}

function linkRow(/** @type {Link} */ link) {
  const traffic = `${size(link.bytes_sent)} sent, ${size(link.bytes_received)} received`;
  const parts = [
    link.keeper && "Keeper",
    link.path === "relayed" && "Relayed",
    link.outbound ? "Outbound" : "Inbound",
    duration(link.age_ms / 1000),
    traffic,
  ];
  return nodeRow(link.address, true, parts.filter(Boolean).join(" · "));
}

function cards(/** @type {Status} */ status) {
  const unlinked = status.remembered_peers.filter((address) => !status.links.some((link) => link.address === address));
  const nodes = [...status.links.map(linkRow), ...unlinked.map((address) => nodeRow(address, false, "Remembered"))];
  const node = facts(
    ["Listens on", status.listen ? copyable(status.listen, "address") : "Nothing: it is offline"],
    ["Running for", duration(status.uptime_ms / 1000)],
    ["Holds", `${count(status.topics, "topic")} in ${size(status.store_bytes)}`],
  );
  const [me, ...otherIdentities] = people.identities;
  return [
    card("This node", null, [personRow(me), h("li", {}, node)]),
    card(
      "Other nodes",
      button("Connect to a node", addPeer),
      nodes,
      "None yet. One address is enough to find the rest.",
    ),
    card(
      "Contacts",
      button("Add a contact", () => addContact()),
      people.contacts.map(personRow),
      "None yet. A contact is your name for a peer id.",
    ),
    otherIdentities.length > 0 && card("Your other identities", null, otherIdentities.map(personRow)),
  ];
}

export class PeersView {
  #body = h("div", { class: "cards" });
  #title = h("h1", { tabindex: -1 }, "Peers");
  element = h("div", { class: "column" }, h("header", { class: "bar" }, backLink(), this.#title), this.#body);

  focus() {
    this.#title.focus();
  }

  async refresh() {
    try {
      refill(this.#body, ...cards(await get("status")));
    } catch (error) {
      refill(this.#body, placeholder("warning", "Peers cannot be shown", messageOf(error)));
    }
  }
}
