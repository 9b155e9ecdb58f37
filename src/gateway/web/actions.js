// The forms that start, join, leave and delete things.
/** @import { Topic, TopicEvent } from "./types.js" */
import { get, join, post, request, topicPath } from "./api.js";
import { ask } from "./dialog.js";
import { directory } from "./directory.js";
import { h } from "./dom.js";
import { summary } from "./format.js";
import { readPeople } from "./names.js";
import { people } from "./people.js";
import { topicHref } from "./route.js";
import { deleterOf, DIRECT, GROUP, isConversation, titleOf } from "./topic.js";
import { copyable, toast, toastError } from "./widgets.js";

const explain = (/** @type {string} */ text) => h("p", { class: "hint" }, text);

async function listOf(/** @type {string} */ text) {
  await people.refresh();
  return readPeople(text, people.me.names);
}

function open(/** @type {Topic} */ topic) {
  directory.put(topic);
  location.hash = topicHref(topic.topic);
}

async function openConversation(/** @type {Record<string, string>} */ { members, name }) {
  const peers = await listOf(members);
  if (name) return open(await post("topics", { name: GROUP + name, readers: peers, allow: peers, linking: "custom" }));
  if (peers.length !== 1) throw new Error("Name one person, or give the group a name.");
  open(await join(`${DIRECT}${people.me.peer}:${peers[0]}`));
}

export function startConversation() {
  const suggestions = people.contacts.map((contact) => contact.name);
  ask({
    title: "New conversation",
    intro: [explain("Only its members can read it. They need not be online now.")],
    fields: [
      {
        name: "members",
        label: "With",
        hint: "A contact or a peer id. For a group, several with commas between.",
        suggestions,
      },
      { name: "name", label: "Group name", hint: "Leave it empty to talk to one person.", optional: true },
    ],
    verb: "Start",
    submit: openConversation,
  });
}

export function joinTopic() {
  ask({
    title: "Join a topic",
    fields: [
      {
        name: "topic",
        label: "Topic",
        hint: "An invite link, @owner/name, or the name of an open topic, which anyone can read and write.",
      },
    ],
    verb: "Join",
    submit: async ({ topic }) => open(await join(topic)),
  });
}

/** The rules of a new topic, given the peers that the user listed. @type {Record<string, (peers: string[]) => object>} */
const AUDIENCES = {
  anyone: () => ({ allow: ["anyone"] }),
  listed: (allow) => ({ allow }),
  asking: (allow) => ({ allow, requests: ["anyone"] }),
  private: (allow) => ({ allow, readers: allow, private: true }),
};

export function createTopic() {
  const audiences = {
    listed: "Members publish, anyone reads",
    asking: "Members publish, anyone may ask them to",
    anyone: "Anyone publishes and reads",
    private: "Private: only members publish and read",
  };
  ask({
    title: "Create a topic",
    fields: [
      { name: "name", label: "Name" },
      { name: "audience", label: "Access", choices: audiences },
      {
        name: "members",
        label: "Members",
        hint: "Besides you: contacts or peer ids, with commas between.",
        optional: true,
      },
      { name: "linking", label: "Shape", choices: { custom: "A tree of replies", "last-seen": "One chain of events" } },
    ],
    verb: "Create",
    submit: async ({ name, audience, members, linking }) =>
      open(await post("topics", { name, linking, ...AUDIENCES[audience](await listOf(members)) })),
  });
}

export function addContact(peer = "") {
  ask({
    title: "Add a contact",
    intro: [explain("The name is yours alone: no other node learns it.")],
    fields: [
      { name: "name", label: "Name" },
      { name: "peer", label: "Peer id", hint: "They find theirs under Peers, or with “alder id”.", value: peer },
    ],
    verb: "Add",
    submit: (contact) => post("contacts", contact).then(() => people.refresh()),
  });
}

export function addPeer() {
  ask({
    title: "Connect to a node",
    intro: [explain("This node remembers the address, and finds other nodes through it.")],
    fields: [{ name: "address", label: "Address", hint: "A host and a port, such as 192.168.1.20:4817." }],
    verb: "Connect",
    submit: (peer) => post("peers", peer).then(() => toast(`Connecting to ${peer.address}.`)),
  });
}

export function invite(/** @type {Topic} */ topic) {
  const note = explain("The link names the topic and where to find it. It holds no secret and grants no right.");
  get(`${topicPath(topic.topic)}/invite`).then(
    (answer) =>
      ask({
        title: `Invite to ${titleOf(topic)}`,
        intro: [note, copyable(answer.invite, "invite link")],
        verb: "Done",
      }),
    toastError,
  );
}

export function leave(/** @type {Topic} */ topic) {
  ask({
    title: `Leave ${titleOf(topic)}?`,
    intro: [explain("This node stops receiving and serving it. The history that it holds stays.")],
    verb: "Leave",
    submit: () => request(topicPath(topic.topic), { method: "DELETE" }).then(() => directory.refresh()),
  });
}

export function deleteEvent(/** @type {Topic} */ topic, /** @type {TopicEvent} */ event) {
  const deleter = deleterOf(topic, event);
  if (!deleter) return;
  const query = new URLSearchParams({ wait: "false", ...(deleter.peer !== people.me.peer && { as: deleter.name }) });
  ask({
    title: `Delete this ${isConversation(topic) ? "message" : "event"}?`,
    intro: [
      h("p", { class: "payload", dir: "auto" }, summary(event)),
      explain("Every node erases it for good, once it hears of this. Copies that someone has saved stay."),
    ],
    verb: "Delete",
    submit: async () => {
      const { status } = await request(`${topicPath(topic.topic)}/events/${event.cid}?${query}`, { method: "DELETE" });
      if (status === 202) toast("It goes once a publisher has answered.");
      directory.touch(topic.topic);
    },
  });
}

export const rejoin = (/** @type {string} */ topic) => join(topic).then(open, toastError);
