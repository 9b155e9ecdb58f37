// The scrolling list of rows: keeps the reader's place as rows come and go, and moves through them by keyboard.
/** @import { Layout, Row } from "./row.js" */
import { fill, h } from "./dom.js";
import { signatureOf } from "./row.js";

const END_SLACK_PX = 24;
const PAGING_MARGIN_PX = 600;

/** @type {Record<string, number>} */
const STEPS = { ArrowUp: -1, k: -1, ArrowDown: 1, j: 1, PageUp: -10, PageDown: 10 };
/** @type {Record<string, string>} */
const ACTIONS = { Enter: "inspect", r: "reply", p: "original", Delete: "delete", Home: "oldest", End: "newest" };

export class EventList {
  #list = h("ol", {
    "aria-label": "Events",
    keydown: (key) => this.#onKey(key),
    click: (click) => this.#onClick(click),
  });
  #backdrop = h("div");
  #sheet = h("div", { class: "sheet" }, this.#list, this.#backdrop);
  element = h("div", { class: "events", tabindex: -1, scroll: () => this.#onScroll() }, this.#sheet);
  /** Whether the view stays at the end as rows are added. */
  pinned = true;
  /** @type {Map<string, { row: Row, signature: string, element: HTMLElement }>} */
  #drawn = new Map();
  /** The one row that the tab key stops at. */
  #current = "";
  #lastTop = 0;
  #act;
  #scrolled;

  /** @param {(action: string, row: Row) => void} act @param {() => void} scrolled */
  constructor(act, scrolled) {
    this.#act = act;
    this.#scrolled = scrolled;
    this.#list.addEventListener("focusin", ({ target }) => this.#setCurrent(this.#rowAt(target)?.event.cid ?? ""));
    new ResizeObserver(() => this.pinned && this.#scrollTo(this.element.scrollHeight)).observe(this.element);
  }

  get nearStart() {
    return this.element.scrollTop < PAGING_MARGIN_PX;
  }

  get nearEnd() {
    return this.#distanceToEnd < PAGING_MARGIN_PX;
  }

  get #distanceToEnd() {
    return this.element.scrollHeight - this.element.scrollTop - this.element.clientHeight;
  }

  get hasFocus() {
    return this.#list.contains(document.activeElement);
  }

  /** The first row that is wholly in view. */
  get topRow() {
    return this.#inView()[0]?.row;
  }

  #inView() {
    const { top } = this.element.getBoundingClientRect();
    return [...this.#drawn.values()].filter(({ element }) => element.getBoundingClientRect().top >= top);
  }

  /** @param {Row[]} rows @param {Layout} layout @param {string} edition Changes when all rows must be drawn anew. */
  draw(rows, layout, edition) {
    const hadFocus = this.hasFocus;
    const kept = new Set(rows.map((row) => row.event.cid));
    const anchor = this.pinned ? undefined : this.#inView().find(({ row }) => kept.has(row.event.cid));
    const anchorBottom = anchor?.element.getBoundingClientRect().bottom ?? 0;

    this.#list.className = layout.name;
    this.#reconcile(rows, layout, `${layout.name} ${edition}`);
    fill(
      this.#backdrop,
      layout.backdrop?.(
        rows.map((row) => row.event),
        this.#list,
      ),
    );

    const moved = anchor && this.#drawn.get(anchor.row.event.cid)?.element;
    if (this.pinned) this.#scrollTo(this.element.scrollHeight);
    else if (moved) this.#scrollTo(this.element.scrollTop + moved.getBoundingClientRect().bottom - anchorBottom);
    const stays = kept.has(this.#current) && (hadFocus || !this.pinned);
    this.#setCurrent(stays ? this.#current : ((this.pinned ? rows.at(-1) : this.topRow)?.event.cid ?? ""));
    if (hadFocus && !this.hasFocus) this.#drawn.get(this.#current)?.element.focus({ preventScroll: true });
  }

  /** Leaves unchanged rows alone, and with them any text that is selected. @param {Row[]} rows @param {Layout} layout */
  #reconcile(rows, layout, /** @type {string} */ edition) {
    const old = this.#drawn;
    this.#drawn = new Map();
    for (const row of rows) {
      const { cid, withdrawn } = row.event;
      const signature = `${edition} ${signatureOf(row)}`;
      const before = old.get(cid);
      const element = before?.signature === signature ? before.element : layout.row(row);
      if (element !== before?.element) {
        element.tabIndex = -1;
        element.dataset.cid = cid;
        element.classList.toggle("withdrawn", Boolean(withdrawn));
      }
      this.#drawn.set(cid, { row, signature, element });
    }
    for (const [cid, { element }] of old) if (this.#drawn.get(cid)?.element !== element) element.remove();
    let next = this.#list.firstElementChild;
    for (const { element } of this.#drawn.values()) {
      if (element === next) next = next.nextElementSibling;
      else this.#list.insertBefore(element, next);
    }
  }

  /** Moves to a row, by default the current one. Says whether it is there. */
  focus(cid = this.#current, /** @type {ScrollLogicalPosition} */ block = "nearest") {
    const element = this.#drawn.get(cid)?.element;
    element?.focus({ preventScroll: true });
    element?.scrollIntoView({ block });
    this.#onScroll();
    return Boolean(element);
  }

  #setCurrent(/** @type {string} */ cid) {
    this.#drawn.get(this.#current)?.element.setAttribute("tabindex", "-1");
    this.#drawn.get(cid)?.element.setAttribute("tabindex", "0");
    this.#current = cid;
  }

  #scrollTo(/** @type {number} */ top) {
    // Setting it needlessly would stop a touch screen's glide.
    if (Math.abs(top - this.element.scrollTop) >= 1) this.element.scrollTop = top;
    this.#lastTop = this.element.scrollTop;
  }

  #onScroll() {
    if (this.element.scrollTop === this.#lastTop) return;
    this.#lastTop = this.element.scrollTop;
    this.pinned = this.#distanceToEnd < END_SLACK_PX;
    this.#scrolled();
  }

  #rowAt(/** @type {EventTarget | null} */ target) {
    return this.#drawn.get(/** @type {Element} */ (target).closest("li")?.dataset.cid ?? "")?.row;
  }

  #onClick(/** @type {PointerEvent} */ { target }) {
    const row = this.#rowAt(target);
    const action = /** @type {Element} */ (target).closest("[data-action]")?.getAttribute("data-action");
    if (row && action) this.#act(action, row);
  }

  #onKey(/** @type {KeyboardEvent} */ key) {
    const row = this.#rowAt(key.target);
    if (!row || key.ctrlKey || key.metaKey || key.altKey || !(key.key in STEPS || key.key in ACTIONS)) return;
    if (/** @type {Element} */ (key.target).closest(".file")) return; // A player has keys of its own.
    key.preventDefault();
    if (key.key in ACTIONS) return this.#act(ACTIONS[key.key], row);
    const cids = [...this.#drawn.keys()];
    this.focus(cids[Math.max(0, Math.min(cids.length - 1, cids.indexOf(row.event.cid) + STEPS[key.key]))]);
  }
}
