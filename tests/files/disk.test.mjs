// Files on disks that fail, fill up or lose data, and in processes that are killed.
import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readFileSync, rmSync, statfsSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { World, offlineFolder, until, withPreload } from "../support/alder.mjs";
import { DiskFaults, MIB, onSmallDisk } from "../support/disk.mjs";
import { LEAF, assertSame, sample, shelved } from "./samples.mjs";

/** @typedef {import("../support/alder.mjs").Folder} Folder */

const TOPIC = "@open/files";
/** Where a segment has the marks of its leaves, its inner block and the leaves. */
const [MARKS, INNER, LEAVES] = [1024, 1025, 45056];

const segmentOf = (/** @type {Folder} */ folder) => join(shelved(folder)[0], "1.0");
const marked = (/** @type {Folder} */ folder) => readFileSync(segmentOf(folder)).subarray(0, MARKS).filter(Boolean).length;
const filesOf = (/** @type {Folder} */ folder) => `${basename(folder.path)}/files*`;

function spoil(/** @type {Folder} */ folder, /** @type {number} */ offset) {
  const bytes = readFileSync(segmentOf(folder));
  bytes[offset] ^= 1;
  writeFileSync(segmentOf(folder), bytes, { flag: "r+" });
}

async function meet(/** @type {Folder} */ reader, /** @type {Folder} */ sender) {
  await reader.run(["topic", "join", TOPIC, "--files", "none"]);
  await reader.run(["sync", TOPIC, "--peer", sender.address]);
}

/** A node that has published a file, and a folder that has only the event. */
async function pair(/** @type {World} */ world, /** @type {number} */ size, reader = world.folder()) {
  const sender = await world.node();
  const { path, bytes } = sample(world, size);
  const cid = await sender.line("pub", TOPIC, "--file", path, "--wait", "0");
  await meet(reader, sender);
  return { sender, reader, cid, bytes };
}

test("pub syncs the blocks, then their names, and only then the event", async (t) => {
  const folder = offlineFolder(t);
  const faults = new DiskFaults(folder.world);
  await folder.run(["pub", TOPIC, "first"]);
  faults.inject("none", { calls: "[sr]*" });
  await folder.run(["pub", TOPIC, "--file", sample(folder.world, LEAF + 1).path], faults.options);
  assert.match(faults.trace.join(", "), /sync 1\.0, sync new-\w+, rename \w{48}, (sync \w{48}, )?sync files, (.*, )?sync alder\.db-wal/);
});

for (const fault of /** @type {const} */ (["kill", "error"])) {
  test(`pub that meets ${fault === "kill" ? "a kill" : "an error"} at any write of its file leaves no event, and then no file`, async (t) => {
    const folder = offlineFolder(t);
    const faults = new DiskFaults(folder.world);
    const { path, bytes } = sample(folder.world, LEAF + 1);
    await folder.run(["topic", "join", TOPIC]);
    for (let first = 0; ; first++) {
      faults.inject(fault, { file: filesOf(folder), first, count: 1 });
      const pub = await folder.run(["pub", TOPIC, "--file", path], { ...faults.options, code: null });
      if (faults.trace.length <= first) {
        assert.ok(first > 5);
        assertSame((await folder.run(["fetch", pub.lines[0]])).bytes, bytes);
        break;
      }
      assert.deepEqual([pub.code, pub.stdout], [fault === "kill" ? null : 1, ""], `${pub}`);
      if (fault === "error") assert.deepEqual(shelved(folder), []);
    }
    assert.equal((await folder.log(TOPIC)).length, 1);
    await folder.node();
    await until("the sweep", () => shelved(folder).length === 1);
  });
}

test("a killed fetch goes on from what it had synced", async (t) => {
  const world = new World(t);
  const { reader, cid, bytes } = await pair(world, 40 * LEAF);
  const faults = new DiskFaults(world);
  const output = join(world.path, "out");
  await reader.run(["fetch", cid, "--range", `0-${16 * LEAF - 1}`]);
  assert.equal(marked(reader), 16);

  faults.inject("kill", { calls: "sync", file: `${filesOf(reader)}/1.0` });
  await reader.run(["fetch", cid, "--range", `0-${20 * LEAF - 1}`, "-o", output], { ...faults.options, code: null });
  assert.deepEqual([marked(reader), existsSync(output)], [16, false], "nothing is marked before its sync");

  faults.inject("none", { calls: "write", file: `${filesOf(reader)}/1.0` });
  await reader.run(["fetch", cid, "-o", output], faults.options);
  assertSame(readFileSync(output), bytes);
  assert.equal(marked(reader), 40);
  assert.ok(faults.trace.length < 40, `${faults.trace.length} writes`);
});

test("a fetch outlives the host that it began with", async (t) => {
  const world = new World(t);
  const { reader, cid, bytes } = await pair(world, 40 * LEAF);
  const faults = new DiskFaults(world);
  faults.inject("kill", { calls: "write", file: filesOf(reader), first: 20 });
  const host = await reader.node([], faults.options);
  const fetch = reader.start(["fetch", cid]);
  assert.equal((await host.exited(null)).child.signalCode, "SIGKILL");
  await reader.node();
  assertSame((await fetch.exited()).bytes, bytes);
});

for (const calls of /** @type {const} */ (["write", "sync"])) {
  test(`a mirror gets over a failed ${calls}`, async (t) => {
    const world = new World(t);
    const { sender, reader, cid, bytes } = await pair(world, 20 * LEAF);
    const faults = new DiskFaults(world);
    faults.inject("error", { calls, file: `${filesOf(reader)}/1.0`, first: calls === "write" ? 5 : 0, count: 1 });
    await reader.node([], faults.options);
    await reader.run(["topic", "join", TOPIC, "--files", "all"]);
    await until("the receipt", async () => (await sender.show(TOPIC)).files_only_here === 0);
    assert.equal(marked(reader), 20);
    await sender.server?.stop();
    assertSame((await reader.run(["fetch", cid])).bytes, bytes);
  });
}

test("a full disk stops the file and not the events, and the file goes on once there is room", async (t) => {
  const world = new World(t);
  const small = onSmallDisk(t, world, 32 * MIB);
  if (!small) return;
  const { sender, cid, bytes } = await pair(world, 12 * MIB, small);
  const ballast = join(world.path, "disk", "ballast");
  writeFileSync(ballast, Buffer.alloc(small.free() - 10 * MIB));
  await small.node();
  assert.match((await small.run(["fetch", cid], { code: 1 })).stderr, /the disk is full/);
  await small.run(["topic", "join", TOPIC, "--files", "all"]);
  await sender.run(["pub", TOPIC, "still talking"]);
  await small.holds(TOPIC, 2);

  rmSync(ballast);
  await until("the receipt", async () => (await sender.show(TOPIC)).files_only_here === 0);
  await sender.server?.stop();
  assertSame((await small.run(["fetch", cid])).bytes, bytes);
});

test("a member's many small files leave the inodes that a node needs to start", async (t) => {
  const world = new World(t);
  const small = onSmallDisk(t, world, 32 * MIB, 64);
  if (!small) return;
  const sender = await world.node();
  const { path } = sample(world, 1);
  for (let i = 0; i < 32; i++) await sender.run(["pub", TOPIC, "--file", path, "--wait", "0"]);
  await small.run(["--offline", "topic", "join", TOPIC]);
  const node = await small.node(["--peer", sender.address]);
  await node.waitForNote(/files wait until they can be stored: the disk is full/);
  assert.ok(statfsSync(small.path).ffree >= 4);
});

test("files that lie on another disk go by that disk's room", async (t) => {
  const world = new World(t);
  const small = onSmallDisk(t, world, 8 * MIB);
  if (!small) return;
  small.args = ["--offline"];
  await small.run(["id"]);
  symlinkSync(mkdtempSync(join(world.path, "large-")), join(small.path, "files"));
  const { path, bytes } = sample(world, 9 * MIB);
  assertSame((await small.run(["fetch", await small.line("pub", TOPIC, "--file", path)])).bytes, bytes);
});

test("a damaged leaf or inner block is fetched again, by a reader or by the node that serves it", async (t) => {
  const world = new World(t);
  const { sender, reader, cid, bytes } = await pair(world, 5 * LEAF);
  await reader.run(["fetch", cid]);
  for (const offset of [LEAVES + 2 * LEAF, INNER + 50]) {
    spoil(reader, offset);
    assertSame((await reader.run(["fetch", cid])).bytes, bytes);
    assert.equal(marked(reader), 5);
  }

  spoil(sender, LEAVES + 3 * LEAF);
  const third = world.folder();
  await meet(third, sender);
  const fetch = third.start(["fetch", cid]);
  await fetch.waitFor("the damage to be found", () => marked(sender) === 4);
  await reader.node();
  assertSame((await fetch.exited()).bytes, bytes);
});

test("files need no holes, links or syncing of directories", async (t) => {
  const world = new World(t);
  const reader = Object.assign(world.folder(), { options: withPreload("plain_disk") });
  const { cid, bytes } = await pair(world, 3 * LEAF, reader);
  assertSame((await reader.run(["fetch", cid])).bytes, bytes);
  const own = await reader.run(["pub", TOPIC, "--file", "-"], { input: bytes });
  assertSame((await reader.run(["fetch", own.lines[0]])).bytes, bytes);
});
