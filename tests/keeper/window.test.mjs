// What a keeper has acknowledged it holds, and a conversation of any length passes through a small one.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { direct, person, secondDevice } from "../chat/people.mjs";
import { World, numbered, until } from "../support/alder.mjs";
import { HeldClock } from "../support/clock.mjs";
import { FULL, labels, say, status, takeTurns, visit } from "./turns.mjs";

const [KIB, DAY_MS] = [1024, 86_400_000];

async function pair(/** @type {World} */ world, /** @type {import("../support/alder.mjs").Folder} */ keeper) {
  const [alice, bob] = await Promise.all([person(world, keeper.address), person(world, keeper.address)]);
  const topic = direct(alice, bob);
  await Promise.all([alice, bob].map((user) => user.run(["topic", "join", topic])));
  return { alice, bob, topic };
}

test("hello and three 8 MB messages reach Bob through a keeper of 20M, and no copy is claimed falsely", async (t) => {
  const world = new World(t);
  const keeper = await world.node("--keep", "20M");
  const { alice, bob, topic } = await pair(world, keeper);
  await alice.run(["pub", topic, "hello", "--wait", "1"]);
  for (const label of ["one", "two"]) await alice.run(["pub", topic, "--wait", "1"], { input: label.padEnd(8e6, ".") });
  const third = await alice.start(["pub", topic, "--wait", "1"], { input: "three".padEnd(8e6, ".") }).waitForNote(FULL);
  assert.notEqual((await third.stop()).code, 0);
  const { only_here, stored_by } = await alice.show(topic);
  assert.deepEqual([only_here, stored_by, (await keeper.show(topic)).events], [1, 0, 3]);
  assert.match((await alice.run(["sync", topic], { code: 4 })).stderr, /has no room for the rest.*known to have 1 event published here/);

  await bob.run(["sync", topic]);
  assert.deepEqual(await labels(bob, topic), ["hello", "one", "two"]);
  await alice.run(["sync", topic]);
  assert.equal((await alice.show(topic)).only_here, 0);
  assert.ok((await status(keeper)).kept_bytes <= 20 << 20);
  await bob.run(["sync", topic]);
  assert.deepEqual(await labels(bob, topic), ["hello", "one", "two", "three"]);
  await keeper.run(["verify"]);
});

test("two backlogs cross a small keeper, and both users end with the same replay", async (t) => {
  const world = new World(t);
  const keeper = await world.node("--keep", "512K");
  const { alice, bob, topic } = await pair(world, keeper);
  // All of Bob's lie below Alice's, which the keeper meets first.
  for (const label of numbered("bob", 5)) await say(bob, topic, label, 150 * KIB);
  for (const label of numbered("alice", 5)) await say(alice, topic, label, 150 * KIB);
  await takeTurns([alice, bob], topic, 10);
  for (const user of [alice, bob]) assert.deepEqual(await labels(user, topic), [...numbered("bob", 5), ...numbered("alice", 5)]);
});

test("a full keeper erases a deleted message, and takes the backlog into its room", async (t) => {
  const world = new World(t);
  const keeper = await world.node("--keep", "512K");
  const { alice, bob, topic } = await pair(world, keeper);
  const cids = [];
  for (const label of numbered("message", 4)) cids.push(await say(alice, topic, label, 150 * KIB));
  assert.equal(await visit(alice, topic), false);
  await alice.run(["delete", topic, cids[0]]);
  assert.match((await keeper.run(["get", cids[0]], { code: 1 })).stderr, /was deleted/);
  await keeper.run(["verify"]);
  await bob.run(["sync", topic]);
  assert.deepEqual(await labels(bob, topic), numbered("message", 4).slice(1));
});

test("a new device takes the keeper's window, is told of the gap, and fills it from a member", async (t) => {
  const world = new World(t);
  const keeper = await world.node("--keep", "512K");
  const { alice, bob, topic } = await pair(world, keeper);
  const all = numbered("message", 5);
  for (const label of all) await say(alice, topic, label, 150 * KIB);
  await takeTurns([alice, bob], topic, all.length);

  const tablet = await secondDevice(bob);
  assert.match((await tablet.run(["sync", topic])).stderr, /some earlier events are missing here/);
  assert.deepEqual(await labels(tablet, topic), all.slice(2));
  const [archive, copy] = [join(world.path, "window.car"), await secondDevice(bob)];
  await tablet.run(["export", topic, archive]);
  await Object.assign(copy, { args: ["--offline"] }).run(["import", archive]);
  assert.deepEqual(await labels(copy, topic), all.slice(2));

  await keeper.server?.stop();
  await alice.node();
  await tablet.run(["sync", topic, "--peer", alice.address]);
  assert.deepEqual(await labels(tablet, topic), all);
});

test("a subscriber that leaves after one event has confirmed it", async (t) => {
  const world = new World(t);
  const keeper = await world.node("--keep", "512K");
  const { alice, bob, topic } = await pair(world, keeper);
  await alice.run(["pub", topic, "--wait", "1"], { input: "x".repeat(100 * KIB) });
  await alice.run(["sync", topic]);
  assert.ok((await status(keeper)).kept_pinned_bytes > 100 * KIB);
  await bob.run(["sub", topic, "--group", "reading", "--count", "1"]);
  await until("its release", async () => (await status(keeper)).kept_pinned_bytes < 100 * KIB);
  assert.equal((await keeper.show(topic)).events, 1);
});

test("what nobody fetches is held for 30 days, across a restart, and then makes room", async (t) => {
  const world = new World(t);
  const clock = new HeldClock(world);
  const keeper = Object.assign(world.folder(), { options: clock.options });
  await keeper.node(["--keep", "512K"]);
  const { alice, bob, topic } = await pair(world, keeper);
  for (const label of numbered("message", 4)) await say(alice, topic, label, 150 * KIB);
  assert.equal(await visit(alice, topic), false);

  await keeper.server?.stop();
  await keeper.node(["--keep", "512K", "--listen", keeper.address]);
  clock.set(30 * DAY_MS);
  await clock.rest();
  assert.ok((await status(keeper)).kept_pinned_bytes > 450 * KIB);
  clock.set(30.3 * DAY_MS);
  await until("the lease to end", async () => (await status(keeper)).kept_pinned_bytes < 50 * KIB);
  assert.equal((await keeper.show(topic)).events, 3);

  assert.equal(await visit(alice, topic), true);
  assert.match((await bob.run(["sync", topic])).stderr, /some earlier events are missing here/);
  assert.deepEqual(await labels(bob, topic), numbered("message", 4).slice(1));
});

test("a keeper that is new to a long history starts near its end", async (t) => {
  const world = new World(t);
  const first = await world.node("--keep", "10M");
  const { alice, bob, topic } = await pair(world, first);
  for (const label of numbered("old", 5)) await say(alice, topic, label, 150 * KIB);
  await takeTurns([alice, bob], topic, 5);
  await first.server?.stop();

  const second = await world.node("--keep", "512K");
  alice.args = bob.args = ["--peer", second.address];
  await alice.run(["pub", topic, "new", "--wait", "1"]);
  await bob.run(["sync", topic]);
  assert.deepEqual(await labels(bob, topic), [...numbered("old", 5), "new"]);
  assert.equal((await second.show(topic)).events, 2);
});

test("--keep-for limits a keeper to its users' topics", async (t) => {
  const world = new World(t);
  const keeper = world.folder();
  const [alice, bob, carol] = await Promise.all([0, 1, 2].map(() => world.folder()).map(async (user) => Object.assign(user, { id: await user.line("id") })));
  assert.match((await keeper.run(["node", "--offline", "--keep-for", alice.id], { code: 2 })).stderr, /give it a quota/);
  assert.match((await keeper.run(["node", "--offline", "--keep", "1M", "--keep-for", "stranger"], { code: 1 })).stderr, /"stranger" is not a peer id/);
  await keeper.run(["contact", "add", "alice", alice.id]);
  writeFileSync(join(keeper.path, "alder.ini"), `keep = 1M\nkeep-for = alice\nkeep-for = ${await keeper.line("id")}\n`);
  await keeper.node();
  for (const user of [alice, bob, carol]) user.args = ["--peer", keeper.address];

  await alice.run(["pub", direct(alice, bob), "hello", "--wait", "1"]);
  await bob.run(["sync", direct(alice, bob)]);
  assert.deepEqual(await labels(bob, direct(alice, bob)), ["hello"]);
  await carol.start(["pub", "@open/news", "mine", "--wait", "1"]).waitForNote(/keeps only for the identities/);
  assert.ok((await status(keeper)).kept.every((/** @type {{topic: string}} */ { topic }) => topic !== "@open/news"));
});
