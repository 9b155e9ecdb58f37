// The panel of details beside a topic. On a narrow screen it covers the topic.
/** @import { Child } from "./dom.js" */
import { fill, h, refill } from "./dom.js";
import { iconButton } from "./widgets.js";

export class Panel {
  #title = h("h2", { id: "panel-title" });
  #body = h("div", { class: "panel-body" });
  #header = h(
    "header",
    { class: "bar" },
    this.#title,
    iconButton("close", "Close the details", () => this.close()),
  );
  element = h(
    "aside",
    { class: "panel", "aria-labelledby": "panel-title", tabindex: -1, hidden: true },
    this.#header,
    this.#body,
  );
  /** @type {(() => Child[]) | null} */
  #content = null;
  #returnFocus = () => {};

  /** @param {string} title @param {() => Child[]} content @param {() => void} returnFocus */
  open(title, content, returnFocus) {
    this.#content = content;
    this.#returnFocus = returnFocus;
    fill(this.#title, title);
    fill(this.#body, ...content());
    this.element.hidden = false;
    this.#body.scrollTop = 0;
    this.element.focus();
  }

  /** Whether it is open on this content. */
  shows(/** @type {() => Child[]} */ content) {
    return this.#content === content;
  }

  redraw() {
    if (this.#content) refill(this.#body, ...this.#content());
  }

  close() {
    if (!this.#content) return;
    this.#content = null;
    this.element.hidden = true;
    fill(this.#body);
    this.#returnFocus();
  }
}
