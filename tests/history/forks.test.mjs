// A fork is one publisher's broken chain. Two publishers that write at once make none.
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { test } from "node:test";
import { World, numbered } from "../support/alder.mjs";
import { carry, earlier, offline } from "./support.mjs";

const TOPIC = "@open/t";

/** The count that `topic show` gives, which must be how many notices a subscriber gets. */
async function forks(folder, topic = TOPIC) {
  const { forks: count, events } = await folder.show(topic);
  const given = await folder.json("sub", topic, "--count", `${events}`);
  assert.equal(given.filter((each) => each.fork).length, count);
  return count;
}

function twinOf(folder) {
  const twin = offline(folder.world);
  cpSync(folder.path, twin.path, { recursive: true });
  return twin;
}

async function meet(topic, a, b) {
  await carry(topic, a, b);
  await carry(topic, b, a);
}

test("publishers that write at once, from the start or later, make no fork", async (t) => {
  const world = new World(t);
  const [a, b] = [offline(world), offline(world)];
  for (const round of numbered("round", 3)) {
    for (const folder of [a, b]) await folder.run(["pub", TOPIC, round]);
    await meet(TOPIC, a, b);
  }
  assert.equal((await a.show(TOPIC)).heads, 2);
  for (const folder of [a, b]) assert.equal(await forks(folder), 0);
});

test("a copied folder makes one fork among other publishers, also if it builds on theirs first", async (t) => {
  const world = new World(t);
  const [original, other] = [offline(world), offline(world)];
  await original.run(["pub", TOPIC, "first"]);
  const twin = twinOf(original);
  await carry(TOPIC, original, other);
  for (const text of numbered("lost", 2)) await original.run(["pub", TOPIC, text]);
  await other.run(["pub", TOPIC, "between"]);
  await carry(TOPIC, other, twin);
  for (const text of numbered("again", 2)) await twin.run(["pub", TOPIC, text]);
  await meet(TOPIC, original, twin);
  await twin.run(["pub", TOPIC, "joined"]);
  for (const folder of [original, twin]) assert.equal(await forks(folder), 1);
});

for (const [between, counted] of [[16, 1], [17, 0]]) {
  test(`a break with ${between} seals by others in it counts as ${counted}`, async (t) => {
    const world = new World(t);
    const [original, other] = [offline(world), offline(world)];
    await original.run(["pub", TOPIC, "first"]);
    const twin = twinOf(original);
    await carry(TOPIC, original, other);
    await original.run(["pub", TOPIC, "lost"]);
    for (const text of numbered("between", between)) await other.run(["pub", TOPIC, text]);
    await carry(TOPIC, other, twin);
    await twin.run(["pub", TOPIC, "again"]);
    await carry(TOPIC, original, twin);
    assert.equal(await forks(twin), counted);
  });
}

test("a fork goes with its withdrawn branches, and returns with them", async (t) => {
  const world = new World(t);
  const [owner, guest] = [offline(world), offline(world)];
  const id = await guest.line("id");
  const topic = await owner.line("topic", "create", "t", "--allow", id);
  await owner.run(["pub", topic, "first"]);
  await carry(topic, owner, guest);
  const twin = twinOf(guest);
  for (const folder of [guest, twin]) await folder.run(["pub", topic, "apart"]);
  await carry(topic, twin, guest);
  assert.equal(await forks(guest, topic), 1);
  for (const [option, expected] of [["--remove", 0], ["--allow", 1]]) {
    await owner.run(["topic", "update", topic, option, id]);
    await carry(topic, owner, guest);
    assert.equal(await forks(guest, topic), expected);
  }
});

test("the forks of a folder of release 0.1.0 are counted again, and later ones are seen", async (t) => {
  const world = new World(t);
  const [folder, twin] = [await earlier(world), await earlier(world)];
  assert.deepEqual((await twin.json("sub", "broken", "--count", "3")).map((each) => Boolean(each.fork)), [false, false, true, false]);
  assert.equal(await forks(folder, "shared"), 0);
  assert.equal(await forks(folder, "broken"), 1);
  for (const each of [folder, twin]) await each.run(["pub", "shared", "apart"]);
  await carry("shared", twin, folder);
  assert.equal(await forks(folder, "shared"), 1);
});
