// Writing and sending. Nothing typed is lost: a draft outlives a change of topic, and a failed message comes back.
/** @import { Topic, TopicEvent } from "./types.js" */
import { post, statusOf, topicPath } from "./api.js";
import { fill, h, refill } from "./dom.js";
import { messageOf, summary, visible } from "./format.js";
import { icon } from "./icons.js";
import { people } from "./people.js";
import { isConversation, replyFields, rightOf, titleOf } from "./topic.js";
import { iconButton, personName, toast } from "./widgets.js";

const REQUEST_KEPT = 504;

const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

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
  #send = h("button", { class: "icon-button send", "aria-label": "Send", title: "Send" }, icon("send"));
  #entry = h("div", { class: "entry" }, this.#text, this.#identity, this.#subjectButton, this.#send);
  #form = h("form", {}, this.#replying, this.#subject, this.#entry);
  element = h("div", { class: "composer" }, this.#error, this.#form, this.#barred);
  /** @type {TopicEvent | null} */
  #original = null;
  /** The last message that failed. Sent again, it keeps its id, in case it did arrive. */
  #failed = { content: "", id: "" };
  /** @type {Promise<unknown>} */
  #sending = Promise.resolve();
  #topic;
  #listener;

  /** @param {Topic} topic @param {{ sent: () => void, typed: (typing: boolean) => void, leftUpwards: () => void }} listener */
  constructor(topic, listener) {
    this.#topic = topic;
    this.#listener = listener;
    this.#text.value = sessionStorage.getItem(this.#draftItem) ?? "";
    this.#text.addEventListener("keydown", (key) => this.#onKey(key));
    this.#text.addEventListener("input", () => this.#edited());
    this.#form.addEventListener("submit", (submit) => {
      submit.preventDefault();
      this.#submit();
    });
  }

  get #draftItem() {
    return `alder.draft.${this.#topic.id}`;
  }

  update(/** @type {Topic} */ topic) {
    this.#topic = topic;
    const allowed = people.identities.filter(({ peer }) => rightOf(topic, peer));
    refill(this.#identity, ...allowed.map(({ name }) => h("option", { value: name }, `as ${visible(name)}`)));
    this.#identity.hidden = allowed.every(({ peer }) => peer === people.me.peer);
    this.#subjectButton.hidden = isConversation(topic);
    this.#form.hidden = allowed.length === 0;
    refill(this.#barred, this.#form.hidden && topic.descriptor && "This topic’s rules do not let you publish.");
    const asks = allowed.every(({ peer }) => rightOf(topic, peer) === "ask");
    const verb = asks ? "Ask to publish in" : isConversation(topic) ? "Message" : "Publish to";
    this.#text.placeholder = `${verb} ${titleOf(topic)}`;
  }

  focus() {
    this.#text.focus();
  }

  replyTo(/** @type {TopicEvent | null} */ event) {
    this.#original = event;
    fill(this.#replying);
    if (event) {
      const cancel = iconButton("close", "Cancel the reply", () => this.replyTo(null));
      fill(
        this.#replying,
        icon("reply"),
        personName(event.author),
        h("bdi", { class: "words" }, summary(event)),
        cancel,
      );
    }
    this.focus();
  }

  #toggleSubject() {
    this.#subject.hidden = !this.#subject.hidden;
    this.#subject.value = "";
    (this.#subject.hidden ? this.#text : this.#subject).focus();
  }

  #edited() {
    this.#listener.typed(this.#text.value !== "");
    try {
      sessionStorage.setItem(this.#draftItem, this.#text.value);
    } catch {
      sessionStorage.removeItem(this.#draftItem); // Too large to keep; an older draft would mislead.
    }
  }

  #onKey(/** @type {KeyboardEvent} */ key) {
    if (key.isComposing) return;
    if (key.key === "Enter" && !key.shiftKey) this.#submit();
    else if (key.key === "Escape" && this.#original) this.replyTo(null);
    else if (key.key === "Escape" || (key.key === "ArrowUp" && this.#text.value === "")) this.#listener.leftUpwards();
    else return;
    key.preventDefault();
  }

  #submit() {
    const text = this.#text.value;
    if (text.trim() === "") return;
    const original = this.#original;
    const message = {
      text,
      subject: this.#subject.value || undefined,
      as: this.#identity.hidden ? undefined : this.#identity.value,
      ...(original && replyFields(this.#topic, original.cid)),
    };
    const content = JSON.stringify(message);
    const id = content === this.#failed.content ? this.#failed.id : randomId();
    this.#failed = { content: "", id: "" };
    this.#text.value = "";
    this.#edited();
    this.replyTo(null);
    fill(this.#error);
    // One at a time, so that quick messages keep their order.
    this.#sending = this.#sending
      .then(() => post(`${topicPath(this.#topic.topic)}/events`, { ...message, id }))
      .then(this.#listener.sent, (error) => {
        if (statusOf(error) === REQUEST_KEPT) return toast("No publisher has answered yet. Your request is kept.");
        this.#failed = { content, id };
        this.#giveBack(text, original, error);
      });
  }

  /** @param {string} text @param {TopicEvent | null} original @param {unknown} error */
  #giveBack(text, original, error) {
    this.#text.value = [text, this.#text.value].filter(Boolean).join("\n");
    this.#edited();
    if (original) this.replyTo(original);
    const report = `Not sent. ${messageOf(error)}`;
    if (this.element.isConnected) fill(this.#error, report);
    else toast(report);
  }
}
