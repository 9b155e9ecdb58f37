// One open topic: joins its window of events to the list, the composer and the panel.
/** @import { Child } from "./dom.js" */
/** @import { Row } from "./row.js" */
/** @import { Topic, TopicEvent } from "./types.js" */
import { deleteEvent } from "./actions.js";
import { getEvent } from "./api.js";
import { Composer } from "./composer.js";
import { directory } from "./directory.js";
import { h, refill } from "./dom.js";
import { eventDetails } from "./event-details.js";
import { EventList } from "./event-list.js";
import { moment, summary } from "./format.js";
import { icon } from "./icons.js";
import { outbox } from "./outbox.js";
import { paced } from "./pace.js";
import { Panel } from "./panel.js";
import { people } from "./people.js";
import { rowsOf } from "./row.js";
import { signals } from "./signals.js";
import { thread } from "./thread.js";
import { Timeline } from "./timeline.js";
import { topicDetails } from "./topic-details.js";
import { activity, emptiness, headline, warnings } from "./topic-status.js";
import { deleterOf, isConversation, rightOf, rulesOf } from "./topic.js";
import { tree } from "./tree.js";
import { unsentRow } from "./unsent.js";
import { backLink, iconButton, toast, toastError } from "./widgets.js";

const LAYOUT_ITEM = "alder.layout";
const LIVE_REST_MS = 120;

export class TopicView {
  #topic;
  #timeline;
  #composer;
  #layout = sessionStorage.getItem(LAYOUT_ITEM) === tree.name ? tree : thread;
  /** Why the history could not be read. @type {unknown} */
  #failure = null;
  #paging = false;
  /** Whether the stream has brought an event since the count last grew. */
  #heard = false;
  /** Of the rules whose members' signals have been joined. */
  #watchedVersion = -1;
  #panel = new Panel();
  /** The event whose details the panel showed last. @type {{ cid: string, content: () => Child[] } | null} */
  #inspected = null;
  #list = new EventList(
    (action, row) => this.#act(action, row),
    () => this.#scrolled(),
  );
  #headline = h("div", { class: "headline", tabindex: -1 });
  #switch = h("div", { class: "switch", role: "group", "aria-label": "View" });
  #rules = () => topicDetails(this.#topic);
  #rulesButton = iconButton("info", "Rules and state", () => this.toggleRules());
  #warnings = h("div");
  #empty = h("div", { class: "empty" });
  #newest = h(
    "button",
    { class: "button newest", hidden: true, click: () => this.#showNewest() },
    icon("down"),
    "Newest",
  );
  #unsent = h("ol", { class: "unsent", "aria-label": "Not yet published" });
  #activity = h("p", { class: "activity" });
  #announcer = h("p", { class: "unseen", "aria-live": "polite" });
  #absorbSoon = paced(LIVE_REST_MS, () => this.#change(this.#timeline.absorb(this.#reading, this.#stored)));

  constructor(/** @type {Topic} */ topic) {
    this.#topic = topic;
    this.#timeline = new Timeline(topic.topic);
    this.#composer = new Composer(topic, {
      sent: () => {
        this.#unsent.scrollTop = this.#unsent.scrollHeight;
        if (!this.#following) this.#showNewest();
      },
      typed: (typing) => this.#converses && signals.sayTyping(this.#topic, typing),
      leftUpwards: () => this.#list.focus(),
    });
    const bar = h("header", { class: "bar" }, backLink(), this.#headline, this.#switch, this.#rulesButton);
    const stage = h("div", { class: "stage" }, this.#list.element, this.#empty, this.#newest);
    const column = h(
      "div",
      { class: "column" },
      bar,
      this.#warnings,
      stage,
      this.#unsent,
      this.#composer.element,
      this.#activity,
      this.#announcer,
    );
    this.element = h("div", { class: "topic", keydown: (key) => this.#onKey(key) }, column, this.#panel.element);
    this.update(topic);
    this.reload();
  }

  get spelling() {
    return this.#topic.topic;
  }

  get #following() {
    return this.#list.pinned && !this.#timeline.hasNewer;
  }

  get #reading() {
    return this.#following ? null : (this.#list.topRow?.event ?? null);
  }

  get #stored() {
    return !rulesOf(this.#topic)?.ephemeral;
  }

  /** Whether this is a conversation that the signed-in user takes part in. */
  get #converses() {
    const topic = this.#topic;
    return people.me.admin && topic.joined && isConversation(topic) && rightOf(topic, people.me.peer) !== null;
  }

  sayPresent() {
    if (this.#converses) signals.sayPresent();
  }

  /** On a touch screen, focus in the composer would bring up the keyboard over what the user came to read. */
  focus() {
    this.#headline.focus();
    if (matchMedia("(hover: hover)").matches) this.#composer.focus();
  }

  update(/** @type {Topic} */ topic) {
    const before = this.#topic;
    this.#topic = topic;
    this.#composer.update(topic);
    this.#watchMembers();
    if (this.#panel.shows(this.#rules)) this.#panel.redraw();
    // The stream tells nothing of retention, of events withdrawn as they arrived, or of a past synced in as it opened.
    const grew = topic.events > before.events;
    const unannounced = (grew && !this.#heard) || topic.events < before.events || topic.withdrawn !== before.withdrawn;
    if (grew) this.#heard = false;
    if (unannounced || rulesOf(topic)?.version !== rulesOf(before)?.version) this.reload();
    this.#draw();
  }

  #watchMembers() {
    const version = this.#converses ? rulesOf(this.#topic)?.version : undefined;
    if (version === undefined || version === this.#watchedVersion) return;
    this.#watchedVersion = version;
    signals.watch(this.#topic);
    this.sayPresent();
  }

  namesChanged() {
    this.#panel.redraw();
    this.update(this.#topic);
  }

  /** Reads the window again, at the same place. */
  async reload() {
    if (!this.#stored && this.#timeline.loaded) return;
    try {
      await this.#timeline.reload(this.#reading);
      this.#failure = null;
    } catch (error) {
      this.#failure = error;
    }
    this.#draw();
    this.#absorbSoon();
  }

  add(/** @type {TopicEvent} */ event) {
    this.#heard = true;
    this.#timeline.add(event);
    this.#absorbSoon();
  }

  withdraw(/** @type {string} */ cid) {
    this.#timeline.withdraw(cid);
    this.#absorbSoon();
  }

  erase(/** @type {string} */ cid) {
    this.#timeline.erase(cid);
    this.#composer.unquote(cid);
    if (this.#inspected?.cid === cid && this.#panel.shows(this.#inspected.content)) this.#panel.close();
    this.#absorbSoon();
  }

  skipTo(/** @type {string} */ time) {
    toast(`Retention dropped events before ${moment(time)} that had not arrived here.`);
    this.reload();
  }

  toggleLayout(layout = this.#layout === tree ? thread : tree) {
    this.#layout = layout;
    sessionStorage.setItem(LAYOUT_ITEM, layout.name);
    this.#draw();
  }

  toggleRules() {
    if (this.#panel.shows(this.#rules)) this.#panel.close();
    else this.#panel.open("Rules and state", this.#rules, () => this.#rulesButton.focus());
  }

  write() {
    this.#composer.focus();
  }

  /** Draws once the window has changed. Says whether it has. */
  async #change(/** @type {Promise<unknown>} */ change) {
    const changed = await change.then(() => true, toastError);
    this.#draw();
    return Boolean(changed);
  }

  #draw() {
    const topic = this.#topic;
    const { events, loaded, hasOlder, hasNewer } = this.#timeline;
    if (hasNewer) this.#list.pinned = false;
    refill(this.#headline, ...headline(topic));
    refill(this.#switch, this.#layoutButton(thread, "Thread"), this.#layoutButton(tree, "Tree"));
    refill(this.#warnings, ...warnings(topic, loaded && !hasOlder));
    this.drawUnsent();
    refill(this.#empty, events.length === 0 && emptiness(topic, loaded, this.#failure, () => this.reload()));
    this.#list.draw(rowsOf(topic, events), this.#layout, `${people.me.peer} ${people.me.names.length}`);
    this.#settle();
  }

  drawUnsent() {
    const unsent = outbox.of(this.spelling);
    const edit = this.#composer.usable ? this.#composer.takeBack.bind(this.#composer) : null;
    refill(this.#unsent, ...unsent.map((message) => unsentRow(message, edit)));
    refill(this.#activity, ...activity(this.#topic, unsent.length > 0));
  }

  /** @param {import("./row.js").Layout} layout @param {string} label */
  #layoutButton(layout, label) {
    return h(
      "button",
      { "aria-pressed": String(layout === this.#layout), click: () => this.toggleLayout(layout) },
      label,
    );
  }

  /** Brings up to date what depends on the reader's place. */
  #settle() {
    this.#newest.hidden = this.#following;
    if (!this.#following || document.hidden || !this.element.isConnected || !this.#timeline.loaded) return;
    directory.markRead(this.#topic);
    const last = this.#timeline.events.at(-1);
    refill(this.#announcer, last && `${people.nameOf(last.author)}: ${summary(last)}`);
  }

  async #scrolled() {
    this.#settle();
    const older = this.#list.nearStart && this.#timeline.hasOlder;
    if (this.#paging || !(older || (this.#list.nearEnd && this.#timeline.hasNewer))) return;
    this.#paging = true;
    this.#list.pinned = false;
    const changed = await this.#change(older ? this.#timeline.showOlder() : this.#timeline.showNewer());
    this.#paging = false;
    if (changed) this.#scrolled();
  }

  async #showNewest() {
    if (this.#timeline.hasNewer && !(await this.#change(this.#timeline.showNewest()))) return;
    const focused = this.#list.hasFocus || this.#newest === document.activeElement;
    this.#list.pinned = true;
    this.#draw();
    if (focused) this.#list.focus(this.#timeline.events.at(-1)?.cid);
  }

  async #showOldest() {
    if (this.#timeline.hasOlder && !(await this.#change(this.#timeline.showOldest()))) return;
    this.#list.focus(this.#timeline.events[0]?.cid, "start");
  }

  async #goTo(/** @type {string} */ cid) {
    if (this.#list.focus(cid, "center")) return;
    const event = await getEvent(cid).catch(toastError);
    if (!event) return;
    if (event.topic !== this.spelling) return toast("That event is not in this topic.");
    if (await this.#change(this.#timeline.showAround(event))) this.#list.focus(cid, "center");
  }

  #inspect(/** @type {TopicEvent} */ event) {
    const reply = () => {
      this.#panel.close();
      this.#composer.replyTo(event);
    };
    const goTo = (/** @type {string} */ cid) => {
      this.#panel.close();
      this.#goTo(cid);
    };
    const remove = deleterOf(this.#topic, event) && (() => deleteEvent(this.#topic, event));
    this.#inspected = { cid: event.cid, content: () => eventDetails(event, { reply, goTo, remove }) };
    this.#panel.open("Event details", this.#inspected.content, () => this.#list.focus(event.cid));
  }

  #act(/** @type {string} */ action, /** @type {Row} */ { event, answers }) {
    const original = answers ?? event.parent;
    if (action === "inspect") this.#inspect(event);
    else if (action === "reply") this.#composer.replyTo(event);
    else if (action === "delete") deleteEvent(this.#topic, event);
    else if (action === "oldest") this.#showOldest();
    else if (action === "newest") this.#showNewest();
    else if (original) this.#goTo(original);
  }

  #onKey(/** @type {KeyboardEvent} */ key) {
    if (key.key === "Escape" && !key.defaultPrevented) this.#panel.close();
  }
}
