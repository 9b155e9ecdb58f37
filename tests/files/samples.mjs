// Files for a test.
import assert from "node:assert/strict";
import { createCipheriv, randomBytes } from "node:crypto";
import { existsSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const LEAF = 64 << 10;

/** Writes bytes that neither repeat nor compress into the world's own directory. */
export function sample(/** @type {import("../support/alder.mjs").World} */ world, /** @type {number} */ size, name = "sample.bin") {
  const bytes = createCipheriv("aes-128-ctr", randomBytes(16), Buffer.alloc(16)).update(Buffer.alloc(size));
  const path = join(world.path, name);
  writeFileSync(path, bytes);
  return { path, bytes };
}

/** Without printing megabytes if they differ. */
export function assertSame(/** @type {Buffer} */ actual, /** @type {Buffer} */ expected) {
  assert.equal(actual.length, expected.length);
  assert.ok(actual.equals(expected), "the bytes differ");
}

/** The directories of a data folder's files. */
export function shelved(/** @type {{path: string}} */ folder) {
  const shelf = join(folder.path, "files");
  return existsSync(shelf) ? readdirSync(shelf).map((name) => join(shelf, name)) : [];
}

/** The disk that they take. */
export function shelvedBytes(/** @type {{path: string}} */ folder) {
  const parts = shelved(folder).flatMap((file) => readdirSync(file).map((name) => join(file, name)));
  return parts.reduce((sum, part) => sum + 512 * statSync(part).blocks, 0);
}
