// Users who are never online together, and pass a conversation through a keeper.
import { until } from "../support/alder.mjs";

/** @typedef {import("../support/alder.mjs").Folder} Folder */

export const FULL = /the keeper at \S+ is full/;

export const status = async (/** @type {Folder} */ folder) => (await folder.json("status"))[0];

/** Publishes a message of that size, which starts with the label, and gives its CID. */
export async function say(/** @type {Folder} */ user, /** @type {string} */ topic, /** @type {string} */ label, /** @type {number} */ size) {
  const offline = Object.assign(user.world.folder(), { path: user.path, args: ["--offline"] });
  return (await offline.run(["pub", topic], { input: label.padEnd(size, ".") })).lines[0];
}

/** The labels of the user's replay. */
export async function labels(/** @type {Folder} */ user, /** @type {string} */ topic) {
  return (await user.log(topic)).map((event) => event.text.replace(/\.*$/, ""));
}

/**
 * One visit: `alder sync`, which is ended once the keeper says that it is full and nothing moves any more.
 * Gives whether the user and the keeper came to agree.
 */
export async function visit(/** @type {Folder} */ user, /** @type {Folder} */ keeper, /** @type {string} */ topic) {
  const sync = user.start(["sync", topic]);
  let before;
  let calm = 0;
  await until(`the end of ${sync}`, async () => {
    if (sync.ended || !FULL.test(sync.stderr)) return sync.ended;
    const { counters, kept_pinned_bytes } = await status(keeper);
    const now = [counters.bytes_received >>> 16, counters.bytes_sent >>> 16, counters.seals_admitted, kept_pinned_bytes].join();
    calm = now === before ? calm + 1 : 0;
    before = now;
    return calm >= 3;
  });
  return sync.ended ? Boolean(await sync.exited()) : !(await sync.stop());
}

/** The users visit in turn until each has that many events. Gives how many visits that took. */
export async function takeTurns(/** @type {Folder[]} */ users, /** @type {Folder} */ keeper, /** @type {string} */ topic, /** @type {number} */ events) {
  for (let visits = 0; visits < 20 + 8 * events; visits++) {
    const held = await Promise.all(users.map(async (user) => (await user.show(topic)).events));
    if (held.every((count) => count === events)) return visits;
    await visit(users[visits % users.length], keeper, topic);
  }
  throw new Error("the conversation has stopped moving");
}
