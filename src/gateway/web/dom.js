// Builds elements. A string is always a text node: the page never parses text as markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes A function listens to the event of that name; false leaves an attribute out.
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...present(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...present(children));
}

const CONTROLS = "a[href], button";

/**
 * Like fill, for what is drawn again and again: if nothing changed, it keeps the old elements and so any selection;
 * otherwise it moves the focus to the matching control. Listeners must not depend on what the markup leaves out.
 * @param {Element} parent @param {Child[]} children
 */
export function refill(parent, ...children) {
  const fresh = h("div", {}, ...children).childNodes;
  const old = parent.childNodes;
  if (fresh.length === old.length && [...fresh].every((node, i) => node.isEqualNode(old[i]))) return;
  const controls = () => /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(CONTROLS)]);
  const index = controls().findIndex((control) => control === document.activeElement);
  const href = document.activeElement?.getAttribute("href");
  parent.replaceChildren(...fresh);
  if (index < 0) return;
  const same = href && controls().find((control) => control.getAttribute("href") === href);
  (same || controls()[index])?.focus({ preventScroll: true });
}

export function byId(/** @type {string} */ id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
