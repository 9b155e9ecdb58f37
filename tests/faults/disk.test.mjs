// Disks that fill up or turn read-only, and databases that are damaged or too new.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { World, numbered, sameLog } from "../support/alder.mjs";
import { onSmallDisk } from "../support/disk.mjs";

const TOPIC = "@open/records";
const database = (folder) => join(folder.path, "alder.db");

test("a node with a full disk says so, backs off, and catches up when there is room", async (t) => {
  const world = new World(t);
  const small = onSmallDisk(t, world);
  if (!small) return;
  const peer = await world.node();
  await small.node(["--peer", peer.address]);
  await small.publish(TOPIC, ["before"]);
  await peer.run(["sync", TOPIC]);

  small.fill();
  assert.match((await small.run(["pub", TOPIC], { input: Buffer.alloc(1 << 20), code: 1 })).stderr, /full|no space/i);
  await peer.publish(TOPIC, numbered("x".repeat(1000), 2000));
  await small.server.waitForNote(/full|no space/i);
  assert.equal((await small.log(TOPIC))[0].text, "before");

  small.makeRoom();
  await small.holds(TOPIC, 2001);
  await small.publish(TOPIC, ["after"]);
  await sameLog([peer, small], TOPIC, 2002);
  await small.run(["verify"]);
});

test("a read-only folder can still be read, refuses writes by name, and works again afterwards", async (t) => {
  const small = onSmallDisk(t, new World(t));
  if (!small) return;
  small.args = ["--offline"];
  await small.publish(TOPIC, ["before"]);
  small.remount("ro");
  assert.deepEqual((await small.run(["log", TOPIC])).lines, ["before"]);
  assert.match((await small.run(["pub", TOPIC, "refused"], { code: 1 })).stderr, /read-only/i);
  small.remount("rw");
  await small.publish(TOPIC, ["after"]);
  assert.deepEqual((await small.run(["log", TOPIC])).lines, ["before", "after"]);
});

const DAMAGE = {
  "one byte of an event": (bytes) => (bytes[bytes.indexOf("batch 3 7")] ^= 1),
  "a run of pages": (bytes) => bytes.fill(0xa5, bytes.length >> 1, (bytes.length >> 1) + 65_536),
  "the file's header": (bytes) => bytes.fill(0, 0, 100),
};

for (const [what, damage] of Object.entries(DAMAGE)) {
  test(`damage to ${what} is named, repaired and fetched again, and the identity survives`, async (t) => {
    const world = new World(t);
    const peer = await world.node();
    for (const batch of numbered("batch", 6)) await peer.publish(TOPIC, numbered(batch, 400));
    const victim = world.folder();
    victim.args = ["--listen", "127.0.0.1:0"];
    const id = await victim.line("id");
    await victim.run(["sync", TOPIC, "--peer", peer.address]);

    const bytes = readFileSync(database(victim));
    damage(bytes);
    writeFileSync(database(victim), bytes);
    const found = await victim.run(["verify"], { code: 3 });
    assert.match(found.stdout + found.stderr, /--repair/);

    await victim.run(["verify", "--repair"]);
    await victim.run(["sync", TOPIC, "--peer", peer.address]);
    await sameLog([peer, victim], TOPIC, 2400);
    await victim.run(["verify"]);
    assert.equal(await victim.line("id"), id);
  });
}

test("a database of a newer format is refused untouched", async (t) => {
  const folder = new World(t).folder();
  folder.args = ["--offline"];
  await folder.publish(TOPIC, ["kept"]);
  execFileSync("sqlite3", [database(folder), "PRAGMA user_version = 1000"]);
  const before = readFileSync(database(folder));
  for (const command of [["log", TOPIC], ["pub", TOPIC, "no"], ["node"], ["verify", "--repair"]]) {
    assert.match((await folder.run(command, { code: 1 })).stderr, /format 1000.*upgrade/);
  }
  assert.ok(readFileSync(database(folder)).equals(before));
});

test("a backup taken during a burst is whole, and posting from it later loses nothing", async (t) => {
  const world = new World(t);
  const live = await world.node();
  const pub = live.start(["pub", TOPIC, "--lines"]);
  pub.child.stdin.end(`${numbered("line", 30_000).join("\n")}\n`);
  const before = (await pub.waitForLines(1)).lines;
  const restored = world.folder();
  await live.run(["backup", restored.path]);
  await pub.exited();

  await restored.run(["verify"]);
  const saved = (await restored.log(TOPIC)).map((event) => event.cid);
  assert.ok(saved.length >= before.length);
  assert.deepEqual(saved, pub.lines.slice(0, saved.length));
  assert.equal(await restored.line("id"), await live.line("id"));

  await live.publish(TOPIC, ["after the backup"]);
  await restored.publish(TOPIC, ["from the backup"], "--offline");
  await restored.node(["--peer", live.address]);
  await sameLog([live, restored], TOPIC, 30_002);
});
