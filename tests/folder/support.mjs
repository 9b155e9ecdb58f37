// Data folders with files that a user has put there.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

export const NETWORK_KEY = `${"5a".repeat(32)}\n`;

/** Writes each file, by its path from the folder. */
export function furnish(/** @type {import("../support/alder.mjs").Folder} */ folder, /** @type {Record<string, string>} */ files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder.path, name)), { recursive: true, mode: 0o700 });
    writeFileSync(join(folder.path, name), content, { mode: 0o700 });
  }
  return folder;
}
