// Damage to a stored history is named, repaired, and made good by a sync.
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { World, numbered } from "../../support/alder.mjs";

const TOPIC = "@open/news";
const MARK = "needle 150";

/** The last page of a long value holds only bytes, which SQLite cannot check; so the first page of a table goes too. */
function zeroPages(/** @type {Buffer} */ file, /** @type {number} */ at) {
  const size = file.readUInt16BE(16);
  for (const start of [at - (at % size), size]) file.fill(0, start, start + size);
}

const damages = {
  "one changed byte of a payload": [/bafyrei/, (file, at) => file.fill("N", at, at + 1)],
  "a page of zeros": [/damaged/, zeroPages],
  "a header that says read-only": [/damaged/, (file) => file.fill(130, 18, 19)],
  "an overwritten header": [/damaged|not a/, (file) => file.fill(7, 0, 4096)],
};

for (const [name, [cause, damage]] of Object.entries(damages)) {
  test(`${name} is reported, and after a repair a sync restores the history`, async (t) => {
    const world = new World(t);
    const [source, victim] = [await world.node(), world.folder()];
    for (const word of ["before", "needle", "after"]) await source.publish(TOPIC, numbered(word, 300));
    const sync = () => victim.run(["sync", TOPIC, "--peer", source.address, "--timeout", "60"]);
    await sync();
    const identity = await victim.line("id");

    const path = join(victim.path, "alder.db");
    const file = readFileSync(path);
    assert.ok(file.includes(MARK), "the closed database holds the payload");
    damage(file, file.indexOf(MARK));
    writeFileSync(path, file);

    assert.match((await victim.run(["verify"], { code: 3 })).stderr, cause);
    await victim.run(["verify", "--repair", "--offline"]);
    assert.equal(existsSync(join(victim.path, "damaged-1.db")), !name.includes("payload"));
    await sync();
    await victim.run(["verify"]);
    assert.deepEqual(await victim.log(TOPIC), await source.log(TOPIC));
    assert.equal(await victim.line("id"), identity);
  });
}
