// Writing a message, until it is handed to the outbox.
/** @import { Draft } from "./draft.js" */
/** @import { Outgoing } from "./outbox.js" */
/** @import { Topic, TopicEvent } from "./types.js" */
import { fill, h, refill } from "./dom.js";
import { loadDraft, saveDraft, unquoted } from "./draft.js";
import { sendFile } from "./files.js";
import { messageOf, summary, visible } from "./format.js";
import { icon } from "./icons.js";
import { outbox } from "./outbox.js";
import { people } from "./people.js";
import { isConversation, rightOf, rulesOf, titleOf } from "./topic.js";
import { iconButton, personName, toast } from "./widgets.js";

export class Composer {
  #text = h("textarea", { rows: 1, dir: "auto", "aria-label": "Message", enterkeyhint: "send" });
  #subject = h("input", {
    class: "subject",
    "aria-label": "Subject",
    placeholder: "Subject, such as orders/42",
    hidden: true,
  });
  #identity = h("select", { "aria-label": "Publish as" });
  #replying = h("div", { class: "replying" });
  #error = h("p", { class: "error", role: "alert" });
  #barred = h("p", { class: "barred" });
  #subjectButton = iconButton("tag", "Add a subject", () => this.#toggleSubject());
  #picker = h("input", { type: "file", hidden: true, change: () => this.#sendPicked() });
  #fileButton = iconButton("clip", "Attach a file", () => this.#picker.click());
  #send = h("button", { class: "icon-button send", "aria-label": "Send", title: "Send" }, icon("send"));
  #entry = h("div", { class: "entry" }, this.#text, this.#identity, this.#subjectButton, this.#fileButton, this.#send);
  #form = h("form", {}, this.#replying, this.#subject, this.#entry, this.#picker);
  element = h("div", { class: "composer" }, this.#error, this.#form, this.#barred);
  #draft;
  #topic;
  #listener;

  /** @param {Topic} topic @param {{ sent: () => void, typed: (typing: boolean) => void, leftUpwards: () => void }} listener */
  constructor(topic, listener) {
    this.#topic = topic;
    this.#listener = listener;
    this.#draft = loadDraft(topic);
    this.#text.addEventListener("keydown", (key) => this.#onKey(key));
    this.#text.addEventListener("input", () => this.#change({ text: this.#text.value, as: this.#writer }));
    this.#subject.addEventListener("input", () => this.#change({ subject: this.#subject.value }));
    this.#identity.addEventListener("change", () => this.#change({ as: this.#writer }));
    this.#form.addEventListener("submit", (submit) => {
      submit.preventDefault();
      this.#submit();
    });
  }

  /** The identities that may write here. */
  get #allowed() {
    return people.identities.filter(({ peer }) => rightOf(this.#topic, peer));
  }

  /** The identity that the menu shows, where there is a choice. */
  get #writer() {
    return this.#identity.hidden ? undefined : this.#identity.value;
  }

  get usable() {
    return this.#allowed.length > 0;
  }

  update(/** @type {Topic} */ topic) {
    this.#topic = topic;
    this.#subjectButton.hidden = isConversation(topic);
    this.#fileButton.hidden = Boolean(rulesOf(topic)?.ephemeral);
    this.#form.hidden = !this.usable;
    refill(this.#barred, this.#form.hidden && topic.descriptor && "This topic’s rules do not let you publish.");
    const asks = this.#allowed.every(({ peer }) => rightOf(topic, peer) === "ask");
    const verb = asks ? "Ask to publish in" : isConversation(topic) ? "Message" : "Publish to";
    this.#text.placeholder = `${verb} ${titleOf(topic)}`;
    this.#draw();
  }

  focus() {
    this.#text.focus();
  }

  replyTo(/** @type {TopicEvent | null} */ event) {
    this.#change({ reply: event ? { cid: event.cid, author: event.author, words: summary(event) } : undefined });
    this.focus();
  }

  unquote(/** @type {string} */ cid) {
    const change = unquoted(this.#draft, cid);
    if (change) this.#change(change);
  }

  /** Makes a message that failed the draft again. */
  takeBack(/** @type {Outgoing} */ message) {
    if (this.#draft.text.trim() !== "") fill(this.#error, "First send or clear what you are writing.");
    else if (this.#change({ subject: undefined, as: undefined, reply: undefined, ...message.draft }))
      outbox.remove(message);
    this.focus();
  }

  /** Says whether the draft would outlast a reload. */
  #change(/** @type {Partial<Draft>} */ changes) {
    this.#draft = { ...this.#draft, ...changes };
    if (changes.text !== undefined) this.#listener.typed(changes.text !== "");
    const saved = saveDraft(this.#topic, this.#draft);
    refill(this.#error, !saved && "This is too long for the browser to keep as a draft.");
    this.#draw();
    return saved;
  }

  #draw() {
    const { text, subject, reply } = this.#draft;
    // Setting a value needlessly would end an input method's composition.
    if (this.#text.value !== text) this.#text.value = text;
    if (this.#subject.value !== (subject ?? "")) this.#subject.value = subject ?? "";
    this.#subject.hidden = subject === undefined;
    const cancel = iconButton("close", "Cancel the reply", () => this.replyTo(null));
    const words = h("bdi", { class: "words" }, reply?.words);
    refill(this.#replying, ...(reply ? [icon("reply"), personName(reply.author), words, cancel] : []));
    this.#drawIdentities();
  }

  /** The chosen identity stays chosen when it loses its right, so that nothing goes out under another name unasked. */
  #drawIdentities() {
    const ownName = people.identities[0].name;
    const allowed = this.#allowed.map(({ name }) => name);
    const chosen = this.#draft.as ?? allowed[0] ?? ownName;
    const names = [...new Set([...allowed, chosen])];
    refill(this.#identity, ...names.map((name) => h("option", { value: name }, `as ${visible(name)}`)));
    if (this.#identity.value !== chosen) this.#identity.value = chosen;
    this.#identity.hidden = names.every((name) => name === ownName);
  }

  #toggleSubject() {
    this.#change({ subject: this.#subject.hidden ? "" : undefined });
    (this.#subject.hidden ? this.#text : this.#subject).focus();
  }

  #onKey(/** @type {KeyboardEvent} */ key) {
    if (key.isComposing) return;
    if (key.key === "Enter" && !key.shiftKey) this.#submit();
    else if (key.key === "Escape" && this.#draft.reply) this.replyTo(null);
    else if (key.key === "Escape" || (key.key === "ArrowUp" && this.#text.value === "")) this.#listener.leftUpwards();
    else return;
    key.preventDefault();
  }

  /** The browser's storage cannot keep a file, so it bypasses the outbox, and the draft stays until the node has both. */
  async #sendPicked() {
    const file = this.#picker.files?.[0];
    if (!file) return;
    const draft = this.#draft;
    this.#fileButton.disabled = true;
    toast(`Sending ${visible(file.name)}…`);
    try {
      await sendFile(this.#topic, { ...draft, as: this.#writer }, file);
      if (this.#draft === draft) this.#change({ text: "", reply: undefined });
      this.#listener.sent();
    } catch (error) {
      fill(this.#error, `${visible(file.name)}: ${messageOf(error)}`);
    }
    this.#picker.value = "";
    this.#fileButton.disabled = false;
  }

  #submit() {
    if (this.#draft.text.trim() === "") return;
    try {
      outbox.add(this.#topic, { ...this.#draft, as: this.#writer });
    } catch {
      return fill(this.#error, "Not sent: the browser has no room to keep this until the node has it.");
    }
    this.#change({ text: "", reply: undefined });
    this.#listener.sent();
    this.focus();
  }
}
