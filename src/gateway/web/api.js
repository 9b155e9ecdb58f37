// Calls to the gateway, and the key that signs them in.
/** @import { Topic, TopicEvent } from "./types.js" */

export const KEY_ITEM = "alder.key";

class ApiError extends Error {
  /** @param {number} status 0 if there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const statusOf = (/** @type {unknown} */ error) => (error instanceof ApiError ? error.status : undefined);

/** For a refresh that will be tried again: the connection's own notice says when the node is away. */
export function ignoreApiError(/** @type {unknown} */ error) {
  if (!(error instanceof ApiError)) throw error;
}

/** Moves a sign-in link's key out of the address bar and the history. Says whether there was one. */
export function takeKey() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return false;
  localStorage.setItem(KEY_ITEM, encodeURIComponent(key));
  history.replaceState(null, "", location.pathname);
  return true;
}

/** @returns {never} */
function unreachable() {
  throw new ApiError(0, "The node does not answer.");
}

/** @param {string} path Under /api/v1/. @param {RequestInit} options */
export async function request(path, options = {}) {
  const key = localStorage.getItem(KEY_ITEM);
  const headers = { ...(key && { "Alder-Session": key }), ...options.headers };
  const response = await fetch(`api/v1/${path}`, { ...options, headers, cache: "no-store" }).catch(unreachable);
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new ApiError(response.status, answer.error ?? `The node answered ${response.status}.`);
}

/** @returns {Promise<any>} */
export async function get(/** @type {string} */ path) {
  return (await request(path)).json().catch(unreachable);
}

/** @param {string} path @param {object} body @param {AbortSignal} [signal] @returns {Promise<any>} */
export async function post(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  const options = { method: "POST", headers, body: JSON.stringify(body), signal };
  const text = await (await request(path, options)).text().catch(unreachable);
  return text ? JSON.parse(text) : null;
}

export const topicPath = (/** @type {string} */ topic) => `topics/${encodeURIComponent(topic)}`;

/** @returns {Promise<Topic>} */
export const join = (/** @type {string} */ topic) => post("join", { topic });

/** @returns {Promise<{ events: TopicEvent[], more: boolean }>} */
export function historyPage(/** @type {string} */ topic, /** @type {Record<string, string>} */ query) {
  return get(`${topicPath(topic)}/history?${new URLSearchParams(query)}`);
}

/** @returns {Promise<TopicEvent>} */
export async function getEvent(/** @type {string} */ cid) {
  const { event, withdrawn } = await get(`objects/${encodeURIComponent(cid)}`);
  if (!event) throw new ApiError(403, "That event cannot be read here.");
  return { ...event, withdrawn };
}
