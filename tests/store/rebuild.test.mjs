// A rebuild in hard circumstances: a damaged log, damage to the node's own counters, many lost pages, kills and failures.
import assert from "node:assert/strict";
import { closeSync, openSync, readFileSync, readdirSync, statSync, writeSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { World, numbered } from "../support/alder.mjs";
import { DiskFaults, MIB } from "../support/disk.mjs";

const TOPIC = "@open/news";
const PAGE = 8192;
const FRAME = 24 + PAGE;
const NAMES_PAGE = 5;

function overwrite(folder, name, at, bytes) {
  const fd = openSync(join(folder.path, name), "r+");
  writeSync(fd, bytes, 0, bytes.length, at);
  closeSync(fd);
}

const zeroPages = (folder, first, count = 1) => overwrite(folder, "alder.db", (first - 1) * PAGE, Buffer.alloc(count * PAGE));
const leftovers = (folder) => readdirSync(folder.path).filter((name) => /^(damaged|salvaged)/.test(name)).sort();
const texts = async (folder, topic = TOPIC) => (await folder.run(["log", topic])).lines;

async function offlineFolder(t, events = ["first"]) {
  const folder = new World(t).folder();
  folder.args = ["--offline"];
  await folder.publish(TOPIC, events);
  return folder;
}

test("a page lost from a running node's log takes no later commit with it", async (t) => {
  const folder = await offlineFolder(t);
  await folder.node();
  await folder.publish("@open/other", ["adds a name"]);
  const later = numbered("later", 3);
  for (const text of later) await folder.publish(TOPIC, [text]);
  const log = readFileSync(join(folder.path, "alder.db-wal"));
  let frame = 32;
  while (log.readUInt32BE(frame) !== NAMES_PAGE) frame += FRAME;
  overwrite(folder, "alder.db-wal", frame + 24, Buffer.alloc(PAGE));
  await folder.run(["verify", "--repair"]);
  await folder.server.waitForNote(/has been rebuilt/);
  assert.deepEqual(await texts(folder), ["first", ...later]);
  assert.deepEqual(await texts(folder, "@open/other"), ["adds a name"]);
});

for (const counter of ["history.epoch.", "history.arrival"]) {
  for (const power of [46, 58]) {
    test(`a flipped bit that adds 2^${power} to ${counter} stops nothing, and costs no later event`, async (t) => {
      const folder = await offlineFolder(t);
      await folder.publish("@open/purged", ["makes the store note its last arrival"]);
      await folder.run(["topic", "leave", "@open/purged", "--purge"]);
      const [{ cursor }] = await folder.json("log", TOPIC);
      const file = readFileSync(join(folder.path, "alder.db"));
      const number = (counter.endsWith(".") ? file.indexOf(counter) : file.lastIndexOf(counter)) + counter.length;
      overwrite(folder, "alder.db", number + 7 - (power >> 3), Buffer.of(1 << (power & 7)));
      await folder.run(["verify"], { code: 3 });
      await folder.publish(TOPIC, ["second"]);
      await folder.run(["verify"]);
      assert.deepEqual((await folder.run(["sub", TOPIC, "--from", cursor, "--count", "1"])).lines, ["second"]);
      zeroPages(folder, NAMES_PAGE);
      await folder.run(["verify", "--repair"]);
      assert.deepEqual(await texts(folder), ["first", "second"]);
    });
  }
}

test("events whose topic is lost without trace are reported as lost", async (t) => {
  const folder = await offlineFolder(t, numbered("event", 7));
  zeroPages(folder, 4, 4);
  assert.match((await folder.run(["verify", "--repair"])).stdout, /7 events are lost/);
});

test("rebuilds that are killed leave no pile of copies", async (t) => {
  const folder = await offlineFolder(t);
  const faults = new DiskFaults(folder.world);
  zeroPages(folder, NAMES_PAGE);
  for (const file of ["*/salvaged.db-wal", "*/salvaged.db-rebuilt-wal", "*/alder.db-wal"]) {
    faults.inject("kill", { calls: "write", file });
    const killed = await folder.run(["verify", "--repair"], { ...faults.options, code: null });
    assert.equal(killed.child.signalCode, "SIGKILL", file);
  }
  await folder.run(["verify", "--repair"]);
  assert.deepEqual([await texts(folder), leftovers(folder)], [["first"], ["damaged-1.db"]]);
});

test("damage that keeps coming back leaves three copies at most, for their owner alone", async (t) => {
  const folder = await offlineFolder(t);
  for (const copies of [1, 2, 3, 3]) {
    zeroPages(folder, NAMES_PAGE);
    await folder.run(["verify", "--repair"]);
    assert.equal(leftovers(folder).length, copies);
  }
  for (const name of leftovers(folder)) assert.equal(statSync(join(folder.path, name)).mode & 0o777, 0o600);
});

test("the copy of a database with holes has them too", async (t) => {
  const folder = await offlineFolder(t);
  const megabytes = (count) => numbered("", count).map((text) => text.padEnd(MIB, "."));
  await folder.publish("@open/purged", megabytes(3));
  await folder.publish("@open/kept", megabytes(4));
  await folder.run(["topic", "leave", "@open/purged", "--purge"]);
  const before = statSync(join(folder.path, "alder.db"));
  if (before.blocks * 512 > before.size - 2 * MIB) return t.skip("this file system makes no holes");
  zeroPages(folder, NAMES_PAGE);
  await folder.run(["verify", "--repair"]);
  const copy = statSync(join(folder.path, "damaged-1.db"));
  assert.equal(copy.size, before.size);
  assert.ok(copy.blocks * 512 < before.size - 2 * MIB, `${copy.blocks} blocks`);
});

test("a rebuild that fails after it has replaced a lost header names no page in use as free", async (t) => {
  const folder = await offlineFolder(t, numbered("event", 5000));
  const faults = new DiskFaults(folder.world);
  zeroPages(folder, 1);
  faults.inject("error", { calls: "write", file: "*/alder.db-wal" });
  assert.match((await folder.run(["verify", "--repair"], { ...faults.options, code: 1 })).stderr, /cannot rebuild/);
  assert.equal(readFileSync(join(folder.path, "alder.db")).readBigUInt64BE(32), 0n, "the header's free list");
  await folder.publish(TOPIC, numbered("more", 500));
  await folder.run(["verify", "--repair"]);
  assert.equal((await texts(folder)).length, 5500);
});
