// Events as a conversation.
/** @import { Layout, Row } from "./row.js" */
import { h } from "./dom.js";
import { fileCard } from "./files.js";
import { clock, day, dayOf, summary } from "./format.js";
import { icon } from "./icons.js";
import { badges } from "./row.js";
import { avatar, personName } from "./widgets.js";

const TEXT_LENGTH_MAX = 2000;
const RUN_GAP_MS = 5 * 60_000;

const startsDay = (/** @type {Row} */ { event, previous }) =>
  !previous || dayOf(previous.created) !== dayOf(event.created);

/** Whether it goes under the heading of the message before. */
function continuesRun(/** @type {Row} */ row) {
  const { event, previous } = row;
  const answersAnother = row.answers && row.answers !== previous?.cid;
  if (!previous || startsDay(row) || answersAnother || badges(row).some(Boolean)) return false;
  const gapMs = Math.abs(Date.parse(event.created) - Date.parse(previous.created));
  return previous.author === event.author && previous.publisher === event.publisher && gapMs < RUN_GAP_MS;
}

function quote(/** @type {Row} */ { original }) {
  const words = original?.withdrawn ? "A withdrawn event" : original ? summary(original) : "An earlier event";
  const attributes = { type: "button", class: "quote", tabindex: -1, "data-action": "original" };
  return h("button", attributes, original && personName(original.author), h("bdi", { class: "words" }, words));
}

function heading(/** @type {Row} */ row) {
  const { author, publisher, created } = row.event;
  const via = publisher !== author && h("span", { class: "via" }, "via ", personName(publisher));
  return h(
    "div",
    { class: "heading" },
    personName(author),
    via,
    h("time", { datetime: created }, clock(created)),
    ...badges(row),
  );
}

function actions(/** @type {Row} */ { deletable }) {
  /** @param {"reply" | "info" | "trash"} name @param {string} action @param {string} label */
  const control = (name, action, label) =>
    h(
      "button",
      { type: "button", class: "icon-button", tabindex: -1, "data-action": action, "aria-label": label, title: label },
      icon(name),
    );
  const always = [control("reply", "reply", "Reply"), control("info", "inspect", "Details")];
  return h("div", { class: "actions" }, deletable && control("trash", "delete", "Delete"), ...always);
}

/** @type {Layout} */
export const thread = {
  name: "thread",
  row(row) {
    const { event } = row;
    const continues = continuesRun(row);
    const file = event.withdrawn ? undefined : event.file;
    const isFileAlone = file && event.text === "";
    const message = h(
      "div",
      { class: continues ? "message continued" : "message" },
      !continues && row.answers && quote(row),
      !continues && avatar(event.author),
      !continues && heading(row),
      !isFileAlone &&
        h("p", { class: event.text ? "text" : "text absent", dir: "auto" }, summary(event, TEXT_LENGTH_MAX)),
      file && fileCard(event.cid, file),
      actions(row),
    );
    return h("li", {}, startsDay(row) && h("div", { class: "day" }, day(event.created)), message);
  },
};
