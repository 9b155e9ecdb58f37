// What is being written in each topic. It is kept for the tab, so that two tabs do not overwrite each other.
/** @import { Topic } from "./types.js" */

/**
 * @typedef {object} Draft
 * @property {string} text
 * @property {string} [subject] Empty while the field is open and blank.
 * @property {string} [as] The name of an identity; without it, the first that may write.
 * @property {{ cid: string, author: string, words: string }} [reply] The event that it answers.
 */

const textItem = (/** @type {Topic} */ topic) => `alder.draft.${topic.id}`;
const settingsItem = (/** @type {Topic} */ topic) => `alder.draft-settings.${topic.id}`;

/** @returns {Draft} */
export function loadDraft(/** @type {Topic} */ topic) {
  const settings = JSON.parse(sessionStorage.getItem(settingsItem(topic)) ?? "{}");
  return { ...settings, text: sessionStorage.getItem(textItem(topic)) ?? "" };
}

/** A reply that is being written stays one, but loses the words of an event that was deleted or has expired. */
export function unquoted(/** @type {Draft} */ { reply }, /** @type {string} */ cid) {
  return reply?.cid === cid ? { reply: { ...reply, words: "An event that is gone" } } : null;
}

/** The same for the draft of a topic that is not open. */
export function unquoteSaved(/** @type {Topic} */ topic, /** @type {string} */ cid) {
  const draft = loadDraft(topic);
  const change = unquoted(draft, cid);
  if (change) saveDraft(topic, { ...draft, ...change });
}

/** Says whether the browser had room for it. */
export function saveDraft(/** @type {Topic} */ topic, /** @type {Draft} */ { text, ...settings }) {
  try {
    sessionStorage.setItem(settingsItem(topic), JSON.stringify(settings));
    sessionStorage.setItem(textItem(topic), text);
    return true;
  } catch {
    sessionStorage.removeItem(textItem(topic)); // An older text would mislead.
    return false;
  }
}
