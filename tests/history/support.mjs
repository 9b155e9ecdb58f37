// Folders that never touch the network, and archives to carry history between them.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { SOURCE } from "../support/alder.mjs";

/** @typedef {import("../support/alder.mjs").Folder} Folder */
/** @typedef {import("../support/alder.mjs").World} World */

export const EARLIER = join(SOURCE, "tests/history/earlier.tar.gz");

export function offline(/** @type {World} */ world, /** @type {string=} */ name) {
  return Object.assign(world.folder(name), { args: ["--offline"] });
}

/** The folder that record-earlier.mjs kept. */
export async function earlier(/** @type {World} */ world) {
  const folder = offline(world);
  mkdirSync(folder.path, { mode: 0o700 });
  await world.run(["tar", "--extract", "--no-same-owner", "--file", EARLIER, "-C", folder.path]);
  return folder;
}

/** Imports one folder's export of the topic into another, and gives the import's counts. */
export async function carry(/** @type {string} */ topic, /** @type {Folder} */ from, /** @type {Folder} */ to) {
  const input = (await from.run(["export", topic, "-"])).bytes;
  return (await to.run(["--json", "import", "-"], { input })).json[0];
}

export async function texts(/** @type {Folder} */ folder, /** @type {string[]} */ ...args) {
  return (await folder.json("log", ...args)).map((event) => event.text);
}
