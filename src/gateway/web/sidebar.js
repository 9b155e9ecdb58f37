// The lists of conversations and topics.
/** @import { Topic } from "./types.js" */
import { createTopic, joinTopic, startConversation } from "./actions.js";
import { directory } from "./directory.js";
import { byId, h, refill } from "./dom.js";
import { clockOrDay, excerpt, summary } from "./format.js";
import { icon } from "./icons.js";
import { outbox } from "./outbox.js";
import { paced } from "./pace.js";
import { people } from "./people.js";
import { currentRoute, PEERS_HREF, topicHref } from "./route.js";
import { isConversation, kindOf, titleOf } from "./topic.js";
import { button, topicAvatar } from "./widgets.js";

/** A list shows no more; the search finds the rest. */
const LISTED_MAX = 200;
const search = /** @type {HTMLInputElement} */ (byId("search"));

function preview(/** @type {Topic} */ topic) {
  const unsent = outbox.of(topic.topic);
  const failed = unsent.find(({ state }) => state === "failed");
  if (failed) return h("span", { class: "error" }, `Not sent: ${excerpt(failed.draft.text, 80)}`);
  if (unsent.length > 0) return `Waiting: ${excerpt(unsent[0].draft.text, 80)}`;
  if (!topic.joined) return "Not joined";
  if (!topic.last) return topic.events > 0 ? "Private" : "Nothing yet";
  const named = kindOf(topic) !== "direct" || people.isOwn(topic.last.author);
  return `${named ? `${people.nameOf(topic.last.author)}: ` : ""}${summary(topic.last, 80)}`;
}

function entry(/** @type {Topic} */ topic) {
  const unread = directory.unread(topic);
  const current = currentRoute().topic === topic.topic;
  const owner =
    topic.owner && !people.isOwn(topic.owner) && h("span", { class: "owner" }, `@${people.nameOf(topic.owner)}`);
  const link = h(
    "a",
    { href: topicHref(topic.topic), class: unread > 0 ? "entry unread" : "entry", "aria-current": current && "page" },
    topicAvatar(topic),
    h("span", { class: "title" }, h("bdi", {}, titleOf(topic)), owner),
    topic.last && h("time", {}, clockOrDay(topic.last.created)),
    h("bdi", { class: "preview" }, preview(topic)),
    unread > 0 &&
      h("span", { class: "count", role: "img", "aria-label": `${unread} unread` }, unread > 99 ? "99+" : `${unread}`),
  );
  return h("li", {}, link);
}

/** @param {string} title @param {Topic[]} topics @param {(Node | false)[]} actions */
function group(title, topics, ...actions) {
  const rest = topics.length - LISTED_MAX;
  const note =
    rest > 0 ? `Search to see ${rest} more.` : topics.length === 0 && (search.value ? "None match." : "None yet.");
  return h(
    "section",
    { "aria-label": title },
    h("header", {}, h("h2", {}, title), ...actions),
    h("ul", {}, ...topics.slice(0, LISTED_MAX).map(entry)),
    note && h("p", { class: "hint" }, note),
  );
}

function draw() {
  if (!directory.loaded) return;
  const { admin } = people.me;
  const listed = [...directory.topics.values()].filter((topic) => kindOf(topic) !== "signals");
  const sought = search.value.trim().normalize().toLowerCase();
  const found = listed.filter((topic) => titleOf(topic).toLowerCase().includes(sought));
  const recency = (/** @type {Topic} */ topic) => topic.last?.order ?? "";
  const conversations = found.filter(isConversation).sort((a, b) => (recency(a) < recency(b) ? 1 : -1));
  const topics = found.filter((topic) => !isConversation(topic)).sort((a, b) => a.name.localeCompare(b.name));
  refill(
    byId("lists"),
    admin && group("Conversations", conversations, button("New", startConversation, "link")),
    group("Topics", topics, button("Join", joinTopic, "link"), admin && button("Create", createTopic, "link")),
  );
  const peers = h(
    "a",
    { href: PEERS_HREF, class: "entry", "aria-current": currentRoute().peers && "page" },
    icon("peers"),
    "Peers",
  );
  const guest = h(
    "p",
    { class: "hint" },
    "You see open topics only. To sign in, open the link that “alder node” prints.",
  );
  refill(byId("account"), admin ? peers : guest);
  const waiting = listed.filter((topic) => isConversation(topic) && directory.unread(topic) > 0).length;
  document.title = waiting > 0 ? `(${waiting}) alder` : "alder";
}

function onKey(/** @type {KeyboardEvent} */ key) {
  const links = /** @type {HTMLElement[]} */ ([...byId("sidebar").querySelectorAll("a.entry")]);
  const stops = [search, ...links];
  const step = { ArrowDown: 1, ArrowUp: -1 }[key.key];
  if (step) stops[stops.findIndex((stop) => stop === key.target) + step]?.focus();
  else if (key.key === "Enter" && key.target === search) openFirstMatch();
  else return;
  key.preventDefault();
}

function openFirstMatch() {
  const first = byId("lists").querySelector("a");
  if (!first) return;
  search.value = "";
  first.click();
  draw();
}

export function startSidebar() {
  const drawSoon = paced(100, draw);
  for (const source of [people, directory, outbox]) source.addEventListener("change", drawSoon);
  directory.addEventListener("read", drawSoon);
  addEventListener("storage", drawSoon);
  addEventListener("hashchange", draw);
  search.addEventListener("input", draw);
  byId("sidebar").addEventListener("keydown", onKey);
}
