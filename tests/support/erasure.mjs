// Searching a data folder's files for what should have been erased.
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { until } from "./alder.mjs";

/** @typedef {{path: string}} Folder */

/** The names of the folder's files that hold the text. */
export function filesWith(/** @type {Folder} */ folder, /** @type {string} */ text) {
  const holds = (/** @type {string} */ name) => {
    try {
      return readFileSync(join(folder.path, name)).includes(text);
    } catch (error) {
      if (["EISDIR", "ENXIO", "ENOENT"].includes(error.code)) return false;
      throw error;
    }
  };
  return readdirSync(folder.path, { recursive: true, encoding: "utf8" }).filter(holds);
}

/** Waits, with no command run, for as long as a running node may take. */
export function erased(/** @type {Folder} */ folder, /** @type {string} */ text) {
  // Twice, since a checkpoint can move the text from the log to the file in between the reads of one search.
  const isGone = () => filesWith(folder, text).length + filesWith(folder, text).length === 0;
  return until(() => `${text} to leave ${filesWith(folder, text)} in ${folder.path}`, isGone, 60_000);
}

/** Events of each size that SQLite stores in its own way: many to a page, one to a page, and on several pages. */
export function marked(/** @type {string} */ mark) {
  return [1, 1, 40, 300, 2000].map((count, i) => `${i} ${`${mark} `.repeat(count)}`);
}
