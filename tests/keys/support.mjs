// A private topic among people who know one keeper.
import assert from "node:assert/strict";
import { join } from "node:path";
import { texts } from "../chat/people.mjs";

/** @typedef {import("../chat/people.mjs").Person} Person */

/** Creates the topic, in which every reader publishes, and has them all fetch it. */
export async function create(/** @type {Person} */ owner, /** @type {Person[]} */ readers, name = "plans", /** @type {string[]} */ ...args) {
  await owner.run(["topic", "create", name, "--private", "--allow", "anyone", ...readers.flatMap(({ id }) => ["--reader", id]), ...args]);
  const topic = `@${owner.id}/${name}`;
  for (const each of [owner, ...readers]) await each.run(["sync", topic]);
  return topic;
}

export async function update(/** @type {Person} */ owner, /** @type {string} */ topic, /** @type {string[]} */ ...args) {
  await owner.run(["topic", "update", topic, ...args]);
  await owner.run(["sync", topic]);
}

export async function fetched(/** @type {Person} */ reader, /** @type {string} */ topic) {
  await reader.run(["sync", topic]);
  return texts(reader, topic);
}

/** Carries all that one folder holds of the topic to another, with no network. */
export async function carry(/** @type {Person} */ from, /** @type {Person} */ to, /** @type {string} */ topic) {
  const path = join(from.world.path, "carried.car");
  await offline(from, ["export", topic, path]);
  await offline(to, ["import", path]);
}

/** What someone reads who is leaked every seal and record, as no honest node would send them. */
export async function leaked(/** @type {Person} */ from, /** @type {Person} */ to, /** @type {string} */ topic) {
  await carry(from, to, topic);
  assert.equal((await to.show(topic)).events, (await from.show(topic)).events);
  return texts(to, topic);
}

/** The same folder, for commands that stay off the network. */
export function offlineTwin(/** @type {Person} */ user) {
  return Object.assign(user.world.folder(), { path: user.path, args: ["--offline"] });
}

export function offline(/** @type {Person} */ user, /** @type {string[]} */ args) {
  return offlineTwin(user).run(args);
}
