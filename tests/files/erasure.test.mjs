// A file leaves every data folder with its event, and counts towards retention and quotas while it is there.
import assert from "node:assert/strict";
import { cpSync, mkdirSync, rmdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { World, offlineFolder, until } from "../support/alder.mjs";
import { HeldClock, skipTime } from "../support/clock.mjs";
import { erased, filesWith } from "../support/erasure.mjs";
import { fetched, post, whole } from "./posting.mjs";
import { assertSame, sample, shelved, shelvedBytes } from "./samples.mjs";

/** @typedef {import("../support/alder.mjs").Folder} Folder */

const [KIB, MIB, TOPIC] = [1 << 10, 1 << 20, "@open/photos"];

/** Publishes a file that is full of the mark. */
function postMarked(/** @type {Folder} */ folder, /** @type {string} */ topic, /** @type {string} */ mark, /** @type {string[]} */ ...args) {
  const path = join(folder.world.path, "marked.txt");
  writeFileSync(path, `${mark} `.repeat(20_000));
  return folder.line("pub", topic, "--file", path, ...args);
}

async function member(/** @type {Folder} */ peer, /** @type {string} */ topic, /** @type {string[]} */ ...join) {
  const folder = peer.world.folder();
  await folder.run(["--offline", "topic", "join", topic, ...join]);
  await folder.node(["--peer", peer.address]);
  return folder;
}

test("a deletion takes the file from its sender, a member and a keeper, and leaves the others", async (t) => {
  const world = new World(t);
  const keeper = await world.node("--keep", "16M");
  const [sender, reader] = await Promise.all([member(keeper, TOPIC), member(keeper, TOPIC)]);
  const cid = await postMarked(sender, TOPIC, "regretted");
  await postMarked(sender, TOPIC, "lasting");
  const all = [sender, reader, keeper];
  for (const folder of all) await whole(folder, TOPIC, 2);
  await until("a receipt", async () => (await sender.show(TOPIC)).files_only_here === 0);
  for (const folder of all) assert.equal(filesWith(folder, "regretted").length, 1);

  await sender.run(["delete", TOPIC, cid]);
  for (const folder of all) {
    await erased(folder, "regretted");
    const { files, file_bytes } = await folder.show(TOPIC);
    assert.deepEqual([files, file_bytes, filesWith(folder, "lasting").length], [1, 160_000, 1]);
    await folder.run(["verify"]);
  }
  assert.match((await reader.run(["fetch", cid], { code: 1 })).stderr, /was deleted/);
});

test("with no node running, a file is gone by the end of the command that deletes it or finds it expired", async (t) => {
  const folder = offlineFolder(t);
  await folder.run(["delete", TOPIC, await postMarked(folder, TOPIC, "regretted")]);
  assert.deepEqual(shelved(folder), []);

  await postMarked(folder, TOPIC, "fleeting", "--ttl", "1000");
  await folder.run(["topic", "leave", TOPIC]);
  assert.equal(shelved(folder).length, 1);
  skipTime(folder, 1_000_000);
  await folder.run(["id"]);
  assert.deepEqual(shelved(folder), []);
});

test("a file expires on running nodes, and a purge has removed a topic's files when it returns", async (t) => {
  const world = new World(t);
  const sender = await world.node();
  await postMarked(sender, TOPIC, "purged");
  await postMarked(sender, "@open/other", "lasting");
  const reader = await member(sender, TOPIC);
  await whole(reader, TOPIC, 1);
  await postMarked(sender, TOPIC, "fleeting", "--ttl", "1");
  await until("the second seal", async () => (await reader.show(TOPIC)).seals === 2);
  for (const folder of [sender, reader]) await until("its expiry", async () => (await folder.show(TOPIC)).files === 1);
  for (const folder of [sender, reader]) await erased(folder, "fleeting");

  await sender.run(["topic", "leave", TOPIC, "--purge"]);
  assert.deepEqual([shelved(sender).length, filesWith(sender, "lasting").length], [1, 1]);
  const { files, file_bytes, files_only_here } = (await sender.json("status"))[0];
  assert.deepEqual([files, file_bytes, files_only_here], [1, 160_000, 1]);
});

test("a waiting request's file is only here, and goes when the request is refused", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const topic = (await owner.json("topic", "create", "board", "--requests", "anyone"))[0].topic;
  const author = world.folder();
  await author.run(["--peer", owner.address, "sync", topic]);
  await owner.server?.stop();
  writeFileSync(join(world.path, "marked.txt"), "unwelcome");
  await author.run(["--offline", "pub", topic, "--file", join(world.path, "marked.txt"), "--timeout", "1"], { code: null });
  const { pending, files, files_only_here } = await author.show(topic);
  assert.deepEqual([pending, files, files_only_here, shelved(author).length], [1, 0, 1, 1]);

  await owner.node(["--listen", owner.address, "--approve", "false"]);
  await author.node();
  await until("the file to go", () => shelved(author).length === 0);
  assert.equal((await author.show(topic)).refused, 1);
});

test("the next host sweeps what a killed publisher has left, and spares an upload that is under way", async (t) => {
  const folder = offlineFolder(t);
  await postMarked(folder, TOPIC, "lasting");
  const [named] = shelved(folder);
  cpSync(named, join(folder.path, "files", "ab".repeat(32)), { recursive: true });
  cpSync(named, join(folder.path, "files", "new-killed"), { recursive: true });
  const slow = folder.start(["pub", TOPIC, "--file", "-"]);
  slow.child.stdin.write(Buffer.alloc(MIB));
  await until("the upload to begin", () => shelved(folder).some((path) => /new-(?!killed)/.test(path)));
  await folder.node();
  await until("the sweep", () => shelved(folder).length === 2);
  slow.child.stdin.end();
  await slow.exited();
  assert.equal((await fetched(folder, slow.lines[0])).length, MIB);
  assert.ok(shelved(folder).includes(named));
});

test("a running host tries a failed removal again, and sweeps what a publisher leaves later", async (t) => {
  const world = new World(t);
  const clock = new HeldClock(world);
  const folder = offlineFolder(t);
  const cid = await postMarked(folder, TOPIC, "regretted");
  const [named] = shelved(folder);
  const node = await folder.node([], clock.options);
  mkdirSync(join(named, "obstacle"));
  const deletion = folder.start(["delete", TOPIC, cid]);
  await clock.runUntil("the deletion", () => deletion.ended);
  await node.waitForNote(/a file that was erased is still in the folder/);
  rmdirSync(join(named, "obstacle"));
  clock.set(clock.elapsedMs + 10_000);
  await until("the second try", () => shelved(folder).length === 0);

  mkdirSync(join(folder.path, "files", "new-killed"));
  clock.set(clock.elapsedMs + 3_600_000);
  await until("the sweep", () => shelved(folder).length === 0);
});

test("retention bounds the files of a sender and its mirror, and a file larger than the window is refused", async (t) => {
  const world = new World(t);
  const sender = await world.node();
  const topic = (await sender.json("topic", "create", "firmware", "--retain", "1M"))[0].topic;
  const mirror = await member(sender, topic, "--files", "all");
  let last;
  for (let i = 0; i < 5; i++) last = await post(sender, topic, 400 * KIB, "--wait", "1");
  for (const folder of [sender, mirror]) {
    await until("the window to close", () => shelved(folder).length === 2);
    assert.ok(shelvedBytes(folder) <= MIB);
    assert.equal((await folder.show(topic)).events, 2);
  }
  assertSame(await fetched(mirror, last.cid), last.bytes);
  assert.equal((await sender.json("status"))[0].counters.files_lost, 0);
  const refused = await sender.run(["pub", topic, "--file", sample(world, MIB + 1).path], { code: null });
  assert.match(refused.stderr, /retains only 1048576/);
  assert.deepEqual([refused.code !== 0, shelved(sender).length], [true, 2]);
});

test("a sender is told when retention drops a file that is only here", async (t) => {
  const world = new World(t);
  const sender = await world.node();
  const topic = (await sender.json("topic", "create", "videos", "--retain", "3M"))[0].topic;
  await member(sender, topic);
  for (let i = 0; i < 2; i++) await post(sender, topic, 2 * MIB, "--wait", "1");
  await sender.server?.waitForNote(/videos: retention has dropped 1 of the files published here/);
  assert.equal((await sender.json("status"))[0].counters.files_lost, 1);
});

test("fetching an old file does not push its event out, and one that fits neither window nor quota is refused", async (t) => {
  const world = new World(t);
  const sender = await world.node();
  const old = await post(sender, TOPIC, 900 * KIB);
  const large = await post(sender, TOPIC, 2 * MIB);
  const recent = await post(sender, TOPIC, 700 * KIB);
  const narrow = await member(sender, TOPIC, "--retain", "1M", "--files", "800K");
  await until("the recent file", async () => (await narrow.show(TOPIC)).file_bytes === 700 * KIB);
  assertSame(await fetched(narrow, old.cid), old.bytes);
  assert.equal((await narrow.show(TOPIC)).events, 3);
  assert.match((await narrow.run(["fetch", large.cid, "--output", join(world.path, "out")], { code: null })).stderr, /retains only 1048576/);
  await narrow.server?.stop();
  skipTime(narrow, 11 * 60_000);
  await narrow.run(["id"]);
  assert.equal(shelved(narrow).length, 1);
  assertSame(await fetched(narrow, recent.cid), recent.bytes);

  const limited = world.folder();
  limited.args = ["--peer", sender.address, "--topic-quota", "1M"];
  await limited.run(["sync", TOPIC]);
  assert.equal((await limited.show(TOPIC)).file_bytes, 700 * KIB);
  for (const { cid } of [old, large]) assert.match((await limited.run(["fetch", cid, "--output", join(world.path, "out")], { code: null })).stderr, /quota/);
});

test("a rebuild finds the files of a damaged database again, and no sweep takes them before it", async (t) => {
  const folder = offlineFolder(t);
  const { cid, bytes } = await post(folder, TOPIC, 100 * KIB);
  const sql = (/** @type {string} */ text) => folder.world.run(["sqlite3", join(folder.path, "alder.db"), text]);
  await sql("DELETE FROM expiry WHERE hex(k) LIKE '00000000%'");
  await folder.run(["pub", "@open/other", "a host sweeps as it starts"]);
  await folder.run(["verify"], { code: 3 });
  await sql("DELETE FROM expiry");
  await folder.run(["verify", "--repair"], { code: null });
  await folder.run(["verify"]);
  const { files, file_bytes, files_only_here } = await folder.show(TOPIC);
  assert.deepEqual([files, file_bytes, files_only_here], [1, 100 * KIB, 1]);
  assertSame(await fetched(folder, cid), bytes);
});
