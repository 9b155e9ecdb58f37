// Starts the page: shows the view that the address names, and feeds it from the node.
import { joinTopic, rejoin, startConversation } from "./actions.js";
import { ignoreApiError, join, KEY_ITEM, statusOf, takeKey } from "./api.js";
import { directory } from "./directory.js";
import { byId, fill, h, refill } from "./dom.js";
import { unquoteSaved } from "./draft.js";
import { messageOf, visible } from "./format.js";
import { outbox } from "./outbox.js";
import { whileVisible } from "./pace.js";
import { PeersView } from "./peers-view.js";
import { people } from "./people.js";
import { currentRoute } from "./route.js";
import { countDown } from "./row.js";
import { showShortcuts, startShortcuts } from "./shortcuts.js";
import { startSidebar } from "./sidebar.js";
import { PRESENCE_REPEAT_MS, signals } from "./signals.js";
import { follow } from "./stream.js";
import { TopicView } from "./topic-view.js";
import { backLink, button, placeholder, toastError } from "./widgets.js";

// The stream carries events only, so changes of rules, links and names are polled for.
const VIEW_POLL_MS = 2000;
const LISTS_POLL_MS = 10_000;
const COUNTDOWN_MS = 1000;

/** @type {TopicView | PeersView | null} */
let view = null;
const topicView = () => (view instanceof TopicView ? view : null);

function welcome() {
  const start = people.me.admin && button("Start a conversation", startConversation, "primary");
  const text = "Every event here is signed, and checked by this node. There is no server in between.";
  const actions = [start, button("Join a topic", joinTopic), button("Keyboard shortcuts", showShortcuts, "link wide")];
  return placeholder("speech", "Pick a conversation or a topic", text, ...actions);
}

function unknownTopic(/** @type {string} */ spelling) {
  const body = placeholder(
    "hash",
    "This node does not hold that topic",
    visible(spelling),
    button("Join it", () => rejoin(spelling), "primary"),
  );
  return h("div", { class: "column" }, h("header", { class: "bar bare" }, backLink()), body);
}

function showRoute() {
  if (!directory.loaded) return;
  const route = currentRoute();
  const topic = directory.topics.get(route.topic ?? "");
  document.body.classList.toggle("viewing", Boolean(route.topic || route.peers));
  if (topic && topicView()?.spelling === topic.topic) return topicView()?.update(topic);
  if (route.peers && view instanceof PeersView) return;
  view = topic ? new TopicView(topic) : route.peers ? new PeersView() : null;
  if (!view) return refill(byId("main"), route.topic ? unknownTopic(route.topic) : welcome());
  fill(byId("main"), view.element);
  view.focus();
  pollView();
}

function pollView() {
  if (view instanceof PeersView) view.refresh();
  else if (view) directory.touch(view.spelling);
}

async function refreshLists() {
  await people.refresh();
  await directory.refresh();
}

function showRefusal(/** @type {unknown} */ error) {
  const text = "Open the link that “alder node” printed when it started. A link lasts only as long as that process.";
  const forget = () => {
    localStorage.removeItem(KEY_ITEM);
    location.reload();
  };
  const guest = localStorage.getItem(KEY_ITEM) && button("Go on without signing in", forget);
  const unsigned = statusOf(error) === 401;
  view = null;
  directory.loaded = false;
  fill(
    byId("gate"),
    placeholder(
      "lock",
      unsigned ? "Sign in to this node" : "The node refused this page",
      unsigned ? text : messageOf(error),
      guest,
    ),
  );
  document.body.classList.add("refused");
}

function erase(/** @type {string} */ spelling, /** @type {string} */ cid) {
  const topic = directory.topics.get(spelling);
  directory.noteErasure(spelling);
  if (topicView()?.spelling === spelling) topicView()?.erase(cid);
  else if (topic) unquoteSaved(topic, cid);
}

/** @type {import("./stream.js").StreamListener} */
const listener = {
  async opened() {
    const stale = topicView();
    await refreshLists();
    await stale?.reload();
    fill(byId("connection"));
    outbox.recheck();
    // The node then joins each conversation that a pointer in the inbox names.
    if (people.me.admin) join(`chat.inbox.${people.me.peer}`).catch(toastError);
  },
  message(name, data) {
    if (!data.topic || (name === "" && signals.hear(data))) return;
    const open = topicView()?.spelling === data.topic ? topicView() : null;
    directory.touch(data.topic, name === "" ? data : undefined);
    if (name === "" && people.identities.some(({ peer }) => peer === data.author)) outbox.recheck(data.topic);
    if (name === "") open?.add(data);
    else if (name === "withdrawn") open?.withdraw(data.withdrawn);
    else if (name === "deleted" || name === "expired") erase(data.topic, data[name]);
    else if (name === "gap") open?.skipTo(data.gap);
  },
  closed(error) {
    const refused = statusOf(error) === 401 || statusOf(error) === 403;
    refill(byId("connection"), !refused && "The node does not answer. Reconnecting…");
    if (refused) showRefusal(error);
  },
};

takeKey();
addEventListener("hashchange", () => (takeKey() ? location.reload() : showRoute()));
// A sign-in in another tab holds for this one too.
addEventListener("storage", ({ key }) => key === KEY_ITEM && location.reload());
directory.addEventListener("change", showRoute);
signals.addEventListener("change", showRoute);
people.addEventListener("change", () => (view instanceof TopicView ? view.namesChanged() : pollView()));
outbox.addEventListener("change", () => topicView()?.drawUnsent());
outbox.start();
startSidebar();
startShortcuts(topicView);
whileVisible(VIEW_POLL_MS, pollView);
whileVisible(COUNTDOWN_MS, countDown);
whileVisible(PRESENCE_REPEAT_MS, () => topicView()?.sayPresent());
whileVisible(LISTS_POLL_MS, () => directory.loaded && refreshLists().catch(ignoreApiError));
follow(listener);
