// The view that the address names. It lives in the fragment, so that the browser's history and reloading work.

export const PEERS_HREF = "#peers";

export const topicHref = (/** @type {string} */ topic) => `#${new URLSearchParams({ topic })}`;

export function currentRoute() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return { topic: fields.get("topic"), peers: fields.has("peers") };
}
