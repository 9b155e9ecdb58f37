// The keys that work wherever no text is being typed, and the sheet that lists all keys.
/** @import { TopicView } from "./topic-view.js" */
import { ask } from "./dialog.js";
import { byId, h } from "./dom.js";

const SHEET = [
  ["/", "Search the conversations and topics"],
  ["c", "Write"],
  ["Esc", "Leave the composer; close the details"],
  ["↑ ↓", "Move through events or topics"],
  ["Home End", "The oldest and the newest event"],
  ["Enter", "An event’s details"],
  ["r", "Reply to it"],
  ["p", "Go to what it answers"],
  ["Delete", "Delete it"],
  ["t", "Switch between thread and tree"],
  ["i", "The topic’s rules and state"],
];

export function showShortcuts() {
  const rows = SHEET.map(([keys, effect]) =>
    h("div", {}, h("dt", {}, ...keys.split(" ").map((key) => h("kbd", {}, key))), h("dd", {}, effect)),
  );
  ask({ title: "Keyboard shortcuts", intro: [h("dl", { class: "facts" }, ...rows)], verb: "Done" });
}

export function startShortcuts(/** @type {() => TopicView | null} */ topicView) {
  /** @type {Record<string, () => void>} */
  const effects = {
    "/": () => byId("search").focus(),
    "?": showShortcuts,
    c: () => topicView()?.write(),
    i: () => topicView()?.toggleRules(),
    t: () => topicView()?.toggleLayout(),
  };
  addEventListener("keydown", (key) => {
    const typing = /** @type {Element} */ (key.target).closest("input, textarea, select, dialog");
    if (typing || key.ctrlKey || key.metaKey || key.altKey || !(key.key in effects)) return;
    key.preventDefault();
    effects[key.key]();
  });
}
