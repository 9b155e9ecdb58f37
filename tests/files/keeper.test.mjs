// A keeper passes files between people who are never online together.
import assert from "node:assert/strict";
import { test } from "node:test";
import { direct, person } from "../chat/people.mjs";
import { labels, say, status, takeTurns, visit } from "../keeper/turns.mjs";
import { World, numbered, until } from "../support/alder.mjs";
import { HeldClock } from "../support/clock.mjs";
import { fetched, post } from "./posting.mjs";
import { assertSame, shelved } from "./samples.mjs";

/** @typedef {import("../support/alder.mjs").Folder} Folder */

const [KIB, MIB, DAY_MS] = [1 << 10, 1 << 20, 86_400_000];

async function pair(/** @type {Folder} */ keeper) {
  const [alice, bob] = await Promise.all([person(keeper.world, keeper.address), person(keeper.world, keeper.address)]);
  const topic = direct(alice, bob);
  await Promise.all([alice, bob].map((user) => user.run(["topic", "join", topic])));
  return { alice, bob, topic };
}

const released = (/** @type {Folder} */ keeper) => until("its release", async () => (await status(keeper)).kept_pinned_bytes < 200 * KIB);

test("a video waits on the keeper while the conversation goes on past it, until its reader has fetched it", async (t) => {
  const keeper = await new World(t).node("--keep", "3M");
  const { alice, bob, topic } = await pair(keeper);
  const video = await post(alice, topic, 1500 * KIB, "--wait", "1");
  assert.equal((await alice.show(topic)).files_only_here, 0);
  for (const label of numbered("message", 4)) {
    await say(alice, topic, label, 500 * KIB);
    await alice.run(["sync", topic]);
    await bob.run(["sync", topic]);
  }
  assert.deepEqual((await labels(bob, topic)).slice(1), numbered("message", 4));
  assert.equal((await bob.show(topic)).file_bytes, 0);

  await keeper.server?.stop();
  await keeper.node(["--keep", "3M", "--listen", keeper.address]);
  const { kept_bytes, kept_pinned_bytes } = await status(keeper);
  assert.ok(kept_bytes <= 3 * MIB && kept_pinned_bytes > 1500 * KIB);
  assertSame(await fetched(bob, video.cid), video.bytes);
  await released(keeper);
  await keeper.run(["verify"]);
});

test("a keeper takes a declined file once it has room, and never one that is too large, whose event still passes", async (t) => {
  const keeper = await new World(t).node("--keep", "3M");
  const { alice, bob, topic } = await pair(keeper);
  const files = [];
  for (const size of [1500 * KIB, 1600 * KIB, 2500 * KIB]) files.push(await post(alice, topic, size, "--wait", "1"));
  await alice.run(["pub", topic, "that is all", "--wait", "1"]);
  assert.match((await alice.run(["sync", topic])).stderr, /has no room for a file that is only here/);
  await keeper.server?.waitForNote(/this keeper has no room for a file/);
  const shown = await alice.show(topic);
  assert.deepEqual([shown.only_here, shown.files_only_here, (await keeper.show(topic)).file_bytes], [0, 2, 1500 * KIB]);

  await bob.run(["sync", topic]);
  assert.equal((await bob.show(topic)).events, 4);
  assertSame(await fetched(bob, files[0].cid), files[0].bytes);
  await released(keeper);
  await alice.run(["sync", topic]);
  await until("the first file to make room", () => shelved(keeper).length === 1);
  await alice.run(["sync", topic]); // The receipt for that one stands.
  assert.equal((await alice.show(topic)).files_only_here, 1);
  assertSame(await fetched(bob, files[1].cid), files[1].bytes);
  assert.ok((await status(keeper)).kept_bytes <= 3 * MIB);
});

test("a keeper whose quota is raised takes the file that was too large, and releases it once it is fetched", async (t) => {
  const keeper = await new World(t).node("--keep", "1M");
  const { alice, bob, topic } = await pair(keeper);
  const video = await post(alice, topic, 1100 * KIB, "--wait", "1");
  await keeper.server?.waitForNote(/a larger --keep/);
  await keeper.server?.stop();
  await keeper.node(["--keep", "10M", "--listen", keeper.address]);
  await alice.run(["sync", topic]);
  assert.equal((await alice.show(topic)).files_only_here, 0);
  assert.ok((await status(keeper)).kept_pinned_bytes > 1100 * KIB);
  await bob.run(["sync", topic]);
  assertSame(await fetched(bob, video.cid), video.bytes);
  await released(keeper);
  await keeper.run(["verify"]);
});

test("what a pinned file keeps a keeper from dropping is charged to its topic", async (t) => {
  const keeper = await new World(t).node("--keep", "30M");
  const { alice, bob, topic } = await pair(keeper);
  await bob.run(["topic", "join", topic, "--files", "none"]);
  await say(alice, topic, "before", 900 * KIB);
  const { cid } = await post(alice, topic, 1, "x".repeat(100 * KIB), "--wait", "1");
  await say(alice, topic, "after", 900 * KIB);
  for (const user of [alice, bob]) await user.run(["sync", topic]);
  const pinned = async () => (await status(keeper)).kept_pinned_bytes;
  await until("the release of the others", async () => (await pinned()) < 200 * KIB);
  assert.ok((await pinned()) > 100 * KIB);
  await fetched(bob, cid);
  await until("its release", async () => (await pinned()) < 10 * KIB);
});

test("a keeper that is new to a long history starts early enough for a file that is only with its sender", async (t) => {
  const world = new World(t);
  const first = await world.node("--keep", "2M");
  const { alice, bob, topic } = await pair(first);
  await say(alice, topic, "oldest", 150 * KIB);
  const video = await post(alice, topic, 1600 * KIB, "--wait", "1");
  for (const label of numbered("old", 11)) await say(alice, topic, label, 150 * KIB);
  await takeTurns([alice, bob], topic, 13);
  await first.server?.stop();
  assert.equal((await alice.show(topic)).files_only_here, 1);

  const second = await world.node("--keep", "3M");
  alice.args = bob.args = ["--peer", second.address];
  for (const user of [alice, bob, alice, bob, alice]) await visit(user, topic);
  assert.equal((await alice.show(topic)).files_only_here, 0);
  assertSame(await fetched(bob, video.cid), video.bytes);
});

test("a keeper's quota counts the disk that small files take", async (t) => {
  const keeper = await new World(t).node("--keep", "1M");
  const { alice, topic } = await pair(keeper);
  const before = (await status(keeper)).kept_bytes;
  for (let i = 0; i < 3; i++) await post(alice, topic, 1, "--wait", "1");
  const { kept_bytes, counters } = await status(keeper);
  assert.ok(kept_bytes - before >= 3 * 12 * KIB, `${kept_bytes - before}`);
  assert.ok(counters.block_bytes_received > 0);
  assert.deepEqual([counters.block_bytes_sent, counters.blocks_refused], [0, 0]);
});

test("a file that nobody fetches is pinned for 30 days", async (t) => {
  const world = new World(t);
  const clock = new HeldClock(world);
  const keeper = Object.assign(world.folder(), { options: clock.options });
  await keeper.node(["--keep", "3M"]);
  const { alice, bob, topic } = await pair(keeper);
  const posting = post(alice, topic, 1500 * KIB, "--wait", "1");
  await clock.runUntil("the file", async () => (await status(keeper)).file_bytes === 1500 * KIB && (await alice.show(topic)).files_only_here === 0);
  await posting;
  await bob.run(["sync", topic]);
  clock.set(30 * DAY_MS);
  await clock.rest();
  assert.ok((await status(keeper)).kept_pinned_bytes > 1500 * KIB);
  clock.set(30.3 * DAY_MS);
  await released(keeper);
  assert.equal(shelved(keeper).length, 1);
});

test("a full keeper erases a deleted file", async (t) => {
  const keeper = await new World(t).node("--keep", "1M");
  const { alice, topic } = await pair(keeper);
  const { cid } = await post(alice, topic, 300 * KIB, "--wait", "1");
  assert.equal(shelved(keeper).length, 1);
  await say(alice, topic, "too large", 2 * MIB);
  await Object.assign(keeper.world.folder(), { path: alice.path }).run(["--offline", "delete", topic, cid]);
  await alice.node();
  await until("the file to go", () => shelved(keeper).length === 0);
  await keeper.run(["verify"]);
});
