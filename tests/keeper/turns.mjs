// Users who are never online together, and pass a conversation through a keeper.
import { until } from "../support/alder.mjs";

/** @typedef {import("../support/alder.mjs").Folder} Folder */

export const FULL = /the keeper at \S+ is full/;
export const NO_ROOM = /a keeper has no room for the rest/;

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

/** One visit: `alder sync`. Gives whether the user and the keeper came to agree, which only a lack of room may prevent. */
export async function visit(/** @type {Folder} */ user, /** @type {string} */ topic) {
  const sync = user.start(["sync", topic]);
  await until(`the end of ${sync}`, () => sync.ended);
  const isFull = NO_ROOM.test(sync.stderr);
  await sync.exited(isFull ? 4 : 0);
  return !isFull;
}

/** The users visit in turn until each has that many events. Gives how many visits that took. */
export async function takeTurns(/** @type {Folder[]} */ users, /** @type {string} */ topic, /** @type {number} */ events) {
  for (let visits = 0; visits < 20 + 8 * events; visits++) {
    const held = await Promise.all(users.map(async (user) => (await user.show(topic)).events));
    if (held.every((count) => count === events)) return visits;
    await visit(users[visits % users.length], topic);
  }
  throw new Error("the conversation has stopped moving");
}
