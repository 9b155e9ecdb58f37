// Publishing and fetching sample files with the command.
import { until } from "../support/alder.mjs";
import { sample } from "./samples.mjs";

/** @typedef {import("../support/alder.mjs").Folder} Folder */

/** Publishes a new file of that size. */
export async function post(/** @type {Folder} */ folder, /** @type {string} */ topic, /** @type {number} */ size, /** @type {string[]} */ ...args) {
  const { path, bytes } = sample(folder.world, size);
  return { cid: await folder.line("pub", topic, "--file", path, ...args), bytes };
}

export async function fetched(/** @type {Folder} */ folder, /** @type {string} */ cid) {
  return (await folder.run(["fetch", cid])).bytes;
}

/** Waits until the folder knows of that many files in the topic, and has all that it wants of them. */
export function whole(/** @type {Folder} */ folder, /** @type {string} */ topic, /** @type {number} */ count) {
  return until(`${count} files in ${folder.path}`, async () => {
    const [shown] = (await folder.run(["--json", "topic", "show", topic], { code: null })).json;
    return shown?.files === count && shown.files_wanted === 0;
  });
}
