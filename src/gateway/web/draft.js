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
