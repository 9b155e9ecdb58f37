// People with data folders of their own, who know one keeper.
import { until } from "../support/alder.mjs";

/** @typedef {import("../support/alder.mjs").Folder & {id: string}} Person */

/** A new folder and its peer id. @returns {Promise<Person>} */
export async function person(/** @type {import("../support/alder.mjs").World} */ world, /** @type {string} */ peer) {
  const folder = world.folder();
  folder.args = ["--peer", peer];
  return Object.assign(folder, { id: await folder.line("id") });
}

/** Another folder with the same identity. @returns {Promise<Person>} */
export async function secondDevice(/** @type {Person} */ first) {
  const folder = first.world.folder();
  folder.args = first.args;
  await folder.run(["id", "import", "me"], { input: (await first.run(["id", "export"])).stdout });
  return Object.assign(folder, { id: first.id });
}

/** A keeper, and so many people who know it. */
export async function town(/** @type {import("../support/alder.mjs").World} */ world, /** @type {number} */ count) {
  const keeper = await world.node("--keep", "64M");
  const people = await Promise.all(Array.from({ length: count }, () => person(world, keeper.address)));
  return { keeper, people };
}

export function direct(/** @type {Person} */ a, /** @type {Person} */ b) {
  return `@open/chat.direct.${[a.id, b.id].sort().join(":")}`;
}

export async function texts(/** @type {Person} */ reader, /** @type {string} */ topic) {
  return (await reader.log(topic)).map((event) => event.text);
}

/** Fetches the inbox, and gives the records that others wrote to it. */
export async function pointers(/** @type {Person} */ user) {
  await user.run(["sync", "chat.inbox.me"]);
  return (await user.log("chat.inbox.me")).filter((record) => record.author !== user.id);
}

/** The conversations that the folder has joined. */
export async function joined(/** @type {Person} */ user) {
  const held = (await user.json("topic", "list")).map((row) => row.topic).filter((name) => /\/chat\.(direct|group)/.test(name));
  const shown = await Promise.all(held.map((topic) => user.run(["--json", "topic", "show", topic], { code: null })));
  return held.filter((_, i) => shown[i].json[0]?.joined);
}

export function untilJoined(/** @type {Person} */ user, /** @type {string} */ topic) {
  return until(`${topic} to be joined`, async () => (await joined(user)).includes(topic));
}
