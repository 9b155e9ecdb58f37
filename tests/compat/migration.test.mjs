// A folder of store format 1 becomes one of format 2 in place, whatever happens on the way.
import assert from "node:assert/strict";
import { cpSync, mkdirSync, readFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { SOURCE, World } from "../support/alder.mjs";
import { skipTime } from "../support/clock.mjs";
import { DiskFaults, MIB, onSmallDisk } from "../support/disk.mjs";
import { filesWith } from "../support/erasure.mjs";
import { assertReplays } from "./releases.mjs";

const KEPT = join(SOURCE, "tests/compat/0.1.0/users");
const { logs } = JSON.parse(readFileSync(join(KEPT, "facts.json"), "utf8"));
/** Retention had dropped this event, and left it in the files. */
const DROPPED = `${"x".repeat(2000)} 5`;

/** Alice's folder, whose node was killed, on the boot after that. */
async function restore(folder) {
  mkdirSync(folder.path, { recursive: true });
  await folder.world.run(["tar", "--extract", "--no-same-owner", "--file", join(KEPT, "alice.tar.gz"), "-C", folder.path]);
  const clock = join(folder.path, "clock");
  writeFileSync(clock, readFileSync(clock, "utf8").replace(/^\S+/, "00000000-0000-0000-0000-000000000000"));
  assert.notDeepEqual(filesWith(folder, DROPPED), []);
  return Object.assign(folder, { args: ["--offline"] });
}

const formatOf = async (folder) => (await folder.world.run(["sqlite3", "-readonly", join(folder.path, "alder.db"), "PRAGMA user_version"])).lines[0];
const assertReads = async (folder) => assertReplays(await folder.json("log", "notices"), logs.notices, ["cursor"]);

async function assertMigrated(folder, when = "") {
  await folder.run(["verify"]);
  assert.deepEqual(filesWith(folder, DROPPED), [], when);
  assert.equal(await formatOf(folder), "2");
}

describe("migration", { concurrency: 4 }, () => {
  test("any command migrates a folder, and what format 1 had left in its files goes", async (t) => {
    const alice = await restore(new World(t).folder());
    await assertReads(alice);
    assert.equal(await formatOf(alice), "2");
    await assertMigrated(alice);
    await assertReads(alice);
  });

  test("the events of a migrated folder, and of a backup from before, are erased when they expire", async (t) => {
    const alice = await restore(new World(t).folder());
    const copy = alice.world.folder();
    await alice.run(["backup", copy.path]);
    for (const folder of [alice, copy]) {
      skipTime(folder, 25 * 3_600_000);
      assert.notDeepEqual(filesWith(folder, "for a day"), []);
      await folder.run(["id"]);
      assert.deepEqual(filesWith(folder, "for a day"), []);
    }
  });

  test("a folder is read where it cannot be written, and migrates with less room than its database takes", async (t) => {
    const alice = onSmallDisk(t, new World(t), 24 * MIB);
    if (!alice) return;
    await restore(alice);
    const rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100) INSERT INTO settings SELECT CAST('x' || i AS BLOB), zeroblob(60000) FROM n";
    await alice.world.run(["sqlite3", join(alice.path, "alder.db"), ".filectrl persist_wal 1", "PRAGMA wal_autocheckpoint = 0", rows, "PRAGMA wal_checkpoint(TRUNCATE)"]);
    alice.remount("ro");
    await assertReads(alice);
    assert.equal(await formatOf(alice), "1");
    alice.remount("rw");
    writeFileSync(join(alice.path, "../ballast"), Buffer.alloc(alice.free() - 2 * MIB));
    assert.ok(statSync(join(alice.path, "alder.db")).size > 2 * alice.free());
    await assertReads(alice);
    await assertMigrated(alice);
  });

  test("a migration that is killed at any write or sync loses nothing, and the next command ends it", async (t) => {
    const original = await restore(new World(t).folder());
    const faults = new DiskFaults(original.world);
    const runKilled = async (first) => {
      const folder = Object.assign(original.world.folder(), { args: ["--offline"] });
      cpSync(original.path, folder.path, { recursive: true });
      faults.inject("kill", { file: "*/alder.db*", first, count: 1 });
      await folder.run(["id"], { ...faults.options, code: first < 1e6 ? null : 0 });
      return folder;
    };
    await runKilled(1e6);
    const calls = faults.trace;
    assert.ok(calls.filter((call) => call.startsWith("sync")).length >= 4, `${calls}`);
    // Of a run of writes to one file, such as a checkpoint's, the ends and every sixteenth stand for the rest.
    const isInsideRun = (i) => calls[i - 1] === calls[i] && calls[i + 1] === calls[i] && calls[i].startsWith("write") && i % 16 !== 0;
    for (const first of [...calls.keys()].filter((i) => process.env.ALDER_SOAK || !isInsideRun(i))) {
      const folder = await runKilled(first);
      await assertReads(folder);
      await assertMigrated(folder, `killed at ${calls[first]}, call ${first}`);
      assert.deepEqual(readdirSync(folder.path).filter((name) => name.includes(".db")).sort(), ["alder.db", "alder.db-shm", "alder.db-wal"]);
    }
  });
});
