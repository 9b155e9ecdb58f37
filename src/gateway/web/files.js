// Showing an event's file, and sending one.
/** @import { Draft } from "./draft.js" */
/** @import { EventFile, Topic } from "./types.js" */
import { get, request, topicPath } from "./api.js";
import { fill, h } from "./dom.js";
import { excerpt, size } from "./format.js";
import { icon } from "./icons.js";
import { replyFields } from "./topic.js";
import { button, toastError } from "./widgets.js";

/** Showing a picture makes the node fetch it, so a larger one waits to be asked for. */
const PICTURE_BYTES_MAX = 8 << 20;
const PICTURE_PATIENCE_SECONDS = 10;
const PICTURE = /^image\/(avif|gif|jpeg|png|webp)\b/i;
const PLAYABLE = /^(video|audio)\//i;

/** Relative, as all the page's addresses are. It lasts until the node stops. @returns {Promise<string>} */
const linkTo = async (/** @type {string} */ cid) => (await get(`files/${cid}/link`)).url.slice(1);

async function save(/** @type {string} */ cid) {
  const url = new URL(await linkTo(cid), location.href);
  url.searchParams.set("download", "true");
  h("a", { href: url.href, download: true }).click();
}

/** @param {HTMLElement} frame @param {() => void} again */
const offerAgain = (frame, again) => fill(frame, "It cannot be shown now.", button("Try again", again));

/** @param {HTMLElement} frame @param {string} cid @param {"audio" | "video"} kind */
function showPlayer(frame, cid, kind) {
  const failed = () => offerAgain(frame, () => showPlayer(frame, cid, kind));
  const player = h(kind, { controls: true, preload: "none", error: failed });
  fill(frame, player);
  linkTo(cid).then((src) => (player.src = src), failed);
}

/** Pictures load in turn. Those that nobody has would otherwise take all of the browser's six connections. */
let lastPicture = Promise.resolve();

/** @param {HTMLElement} frame @param {string} cid */
function showPicture(frame, cid) {
  const load = async () => {
    const url = new URL(await linkTo(cid), location.href);
    url.searchParams.set("timeout", `${PICTURE_PATIENCE_SECONDS}`);
    await new Promise((loaded, error) => fill(frame, h("img", { alt: "", src: url.href, load: loaded, error })));
  };
  const sight = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    sight.disconnect();
    lastPicture = lastPicture.then(load).catch(() => offerAgain(frame, () => showPicture(frame, cid)));
  });
  fill(frame);
  sight.observe(frame);
}

/** Its height is fixed, so that the list does not move when the bytes come. */
function preview(/** @type {string} */ cid, /** @type {EventFile} */ file) {
  const type = file.type ?? "";
  const kind = PLAYABLE.exec(type)?.[1].toLowerCase();
  const frame = h("div", { class: kind === "audio" ? "frame low" : "frame" });
  const picture = () => showPicture(frame, cid);
  if (kind) showPlayer(frame, cid, kind === "audio" ? "audio" : "video");
  else if (!PICTURE.test(type)) return null;
  else if (file.size <= PICTURE_BYTES_MAX) picture();
  else fill(frame, button("Show", picture));
  return frame;
}

/** @param {string} cid @param {EventFile} file */
export function fileCard(cid, file) {
  const name = h("bdi", { class: "name" }, excerpt(file.name ?? "A file", 120));
  const saving = button("Save", () => save(cid).catch(toastError), "link");
  const label = h("div", { class: "label" }, icon("clip"), name, h("span", { class: "size" }, size(file.size)), saving);
  return h("div", { class: "file" }, preview(cid, file), label);
}

/** Publishes the draft as an event that names the file. @param {Topic} topic @param {Draft} draft @param {File} file */
export function sendFile(topic, { text, subject, as, reply }, file) {
  /** @type {{ parent?: string, headers?: Record<string, string> }} */
  const { parent, headers = {} } = reply ? replyFields(topic, reply.cid) : {};
  const fields = { name: file.name, text, subject, as, parent };
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(fields)) if (value) query.set(name, value);
  for (const [name, value] of Object.entries(headers)) query.set(`header.${name}`, value);
  return request(`${topicPath(topic.topic)}/files?${query}`, { method: "POST", body: file });
}
