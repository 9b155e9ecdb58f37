// A modal form. It stays open, with the cause shown, until what it asks for has worked.
/** @import { Child } from "./dom.js" */
import { fill, h } from "./dom.js";
import { messageOf } from "./format.js";
import { button } from "./widgets.js";

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {string} [hint]
 * @property {string} [value]
 * @property {boolean} [optional]
 * @property {Record<string, string>} [choices] Labels by value; makes it a menu.
 * @property {string[]} [suggestions]
 *
 * @typedef {object} Form
 * @property {string} title
 * @property {Child[]} [intro]
 * @property {Field[]} [fields]
 * @property {string} verb
 * @property {(values: Record<string, string>) => Promise<unknown>} [submit] Without it, the form only informs.
 */

function control(/** @type {Field} */ { name, label, hint, value, optional, choices, suggestions }) {
  const [id, hintId, listId] = ["field", "hint", "list"].map((part) => `${part}-${name}`);
  const common = { id, name, "aria-describedby": hint && hintId };
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  const input = choices
    ? h("select", common, ...Object.entries(choices).map(([key, text]) => h("option", { value: key }, text)))
    : h("input", { ...common, ...plain, value, required: !optional, list: suggestions && listId });
  return h(
    "div",
    { class: "field" },
    h("label", { for: id }, label),
    input,
    suggestions && h("datalist", { id: listId }, ...suggestions.map((each) => h("option", { value: each }))),
    hint && h("p", { class: "hint", id: hintId }, hint),
  );
}

export function ask(/** @type {Form} */ { title, intro = [], fields = [], verb, submit }) {
  const dialog = h("dialog", { "aria-labelledby": "dialog-title" });
  const error = h("p", { class: "error", role: "alert" });
  const cancel = submit && button("Cancel", () => dialog.close());
  const buttons = h("div", { class: "buttons" }, cancel, h("button", { class: "button primary" }, verb));
  const form = h("form", {}, h("h2", { id: "dialog-title" }, title), ...intro, ...fields.map(control), error, buttons);
  dialog.append(form);
  dialog.addEventListener("close", () => dialog.remove());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      await submit?.(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()])));
      dialog.close();
    } catch (cause) {
      fill(error, messageOf(cause));
    }
    form.ariaBusy = null;
  });
  document.body.append(dialog);
  dialog.showModal();
}
