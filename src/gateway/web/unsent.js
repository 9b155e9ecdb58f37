// The rows between a topic's events and its composer: what the user has sent that is not an event yet.
/** @import { Outgoing } from "./outbox.js" */
import { h } from "./dom.js";
import { excerpt, visible } from "./format.js";
import { icon } from "./icons.js";
import { outbox } from "./outbox.js";
import { people } from "./people.js";
import { button, personName } from "./widgets.js";

function statusText(/** @type {Outgoing} */ { state, reason }) {
  const said = visible(reason ?? "").replace(/\b12D3Koo\w+/g, (peer) => people.nameOf(peer));
  if (state === "failed") return said;
  if (state === "kept") return "Waiting for a publisher";
  return said ? `Not sent yet, and tried again until it is: ${said}` : "Sending…";
}

/** @param {Outgoing} message @param {((message: Outgoing) => void) | null} edit Null if the user may not write here. */
export function unsentRow(message, edit) {
  const { text, subject, as, reply } = message.draft;
  const failed = message.state === "failed";
  const status = h(
    "p",
    { class: "status" },
    icon(failed ? "warning" : "info"),
    h("span", { role: failed && "alert" }, statusText(message)),
    failed && edit && button("Edit", () => edit(message), "link"),
    failed && button("Discard", () => outbox.remove(message), "link"),
  );
  const about = h(
    "p",
    { class: "about" },
    as && h("bdi", {}, `as ${visible(as)}`),
    subject && h("bdi", { class: "badge subject" }, excerpt(subject, 120)),
    ...(reply ? [icon("reply"), personName(reply.author), h("bdi", { class: "words" }, reply.words)] : []),
  );
  const words = h("p", { class: "text", dir: "auto" }, visible(text));
  return h("li", { class: message.state, "data-id": message.id }, about, words, status);
}
