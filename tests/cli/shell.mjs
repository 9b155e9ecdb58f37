// Runs the command as a person does: from a shell, or on a terminal.
import { BUILD } from "../support/alder.mjs";

/** @typedef {import("../support/alder.mjs").Folder} Folder */
/** @typedef {import("../support/alder.mjs").RunOptions} RunOptions */

/** With `alder` on the PATH and the folder as its default. */
function environment(/** @type {Folder} */ folder, /** @type {RunOptions} */ options) {
  const env = { PATH: `${BUILD}:${process.env.PATH}`, ALDER_DATA: folder.path, HERE: folder.world.path, ...options.env };
  return { ...options, env };
}

/** Runs bash lines in the test's own directory, and stops at the first that fails. */
export function shell(/** @type {Folder} */ folder, /** @type {string} */ lines, /** @type {RunOptions} */ options = {}) {
  return folder.world.run(["bash", "-eo", "pipefail", "-c", `cd "$HERE"\n${lines}`], environment(folder, options));
}

/** Runs a line with a terminal as its stdout and stderr. What that shows is the result's stdout. */
export function onTerminal(/** @type {Folder} */ folder, /** @type {string} */ line, /** @type {RunOptions} */ options = {}) {
  return folder.world.run(["script", "-qec", line, "/dev/null"], environment(folder, options));
}
