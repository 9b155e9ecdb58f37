// The releases whose files are kept here, and how today's output is held against theirs.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { SOURCE } from "../support/alder.mjs";

const HERE = join(SOURCE, "tests/compat");
export const RELEASES = readdirSync(HERE).filter((name) => /^\d/.test(name)).map((version) => ({ version, path: join(HERE, version) }));
assert.ok(RELEASES.length > 0);

/** Later releases may print more fields, but none of the old ones may change. */
export function assertReplays(events, recorded, ignored = []) {
  assert.equal(events.length, recorded.length);
  const fields = (event, old) => Object.keys(old).filter((name) => !ignored.includes(name)).map((name) => [name, event[name]]);
  assert.deepEqual(events.map((event, i) => fields(event, recorded[i])), recorded.map((old) => fields(old, old)));
}
