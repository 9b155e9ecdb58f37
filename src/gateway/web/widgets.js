// Small pieces that several views share.
/** @import { Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */
/** @import { Topic } from "./types.js" */
import { byId, fill, h } from "./dom.js";
import { messageOf } from "./format.js";
import { icon } from "./icons.js";
import { people } from "./people.js";
import { kindOf, partnerOf, rulesOf } from "./topic.js";

const TOAST_MS = 5000;
let toastTimer = 0;

export function toast(/** @type {string} */ text) {
  fill(byId("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(byId("toast")), TOAST_MS);
}

export const toastError = (/** @type {unknown} */ error) => toast(messageOf(error));

/** @param {string} label @param {() => unknown} click */
export const button = (label, click, kind = "") =>
  h("button", { type: "button", class: `button ${kind}`, click }, label);

/** @param {IconName} name @param {string} label @param {() => unknown} click */
export function iconButton(name, label, click) {
  return h("button", { type: "button", class: "icon-button", "aria-label": label, title: label, click }, icon(name));
}

export function backLink() {
  return h("a", { class: "icon-button back", href: "#", "aria-label": "Back to the list" }, icon("back"));
}

export function avatar(/** @type {string} */ peer) {
  const initial = [...people.nameOf(peer).replace("…", "")][0];
  return h("span", {
    class: "avatar",
    "data-tone": people.toneOf(peer),
    "data-initial": initial,
    "aria-hidden": "true",
  });
}

export function topicAvatar(/** @type {Topic} */ topic) {
  if (kindOf(topic) === "direct") return avatar(partnerOf(topic));
  const name = kindOf(topic) === "group" ? "group" : rulesOf(topic)?.readers ? "lock" : "hash";
  return h("span", { class: "avatar square" }, icon(name));
}

export function personName(/** @type {string} */ peer) {
  const kind = people.isKnown(peer) ? "name" : "name stranger";
  return h("bdi", { class: kind, "data-tone": people.toneOf(peer), title: peer }, people.nameOf(peer));
}

/** A long value in full, which one click selects. Browsers offer the clipboard only to loopback and HTTPS pages. */
export function copyable(/** @type {string} */ value, /** @type {string} */ what) {
  const copy = () => navigator.clipboard.writeText(value).then(() => toast(`Copied the ${what}.`), toastError);
  return h(
    "span",
    { class: "copyable" },
    h("code", {}, value),
    isSecureContext && iconButton("copy", `Copy the ${what}`, copy),
  );
}

/** @param {[string, ...Child[]][]} rows A term and its value. One with no value is left out. */
export function facts(...rows) {
  const given = rows.filter(([, ...value]) => value.some(Boolean));
  return h(
    "dl",
    { class: "facts" },
    ...given.map(([term, ...value]) => h("div", {}, h("dt", {}, term), h("dd", {}, ...value))),
  );
}

/** @param {string} title @param {Child[]} children */
export const section = (title, ...children) => h("section", {}, h("h3", {}, title), ...children);

/** @param {IconName} name @param {Child[]} children */
export const notice = (name, ...children) => h("p", { class: "notice" }, icon(name), h("span", {}, ...children));

/**
 * What stands in for a view that has nothing to show.
 * @param {IconName} name @param {string} title @param {string} text @param {Child[]} actions
 */
export function placeholder(name, title, text, ...actions) {
  const mark = h("span", { class: "emblem" }, icon(name));
  return h(
    "div",
    { class: "placeholder" },
    mark,
    h("h2", {}, title),
    h("p", {}, text),
    h("div", { class: "buttons" }, ...actions),
  );
}
