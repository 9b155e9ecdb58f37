// set, unset and state, on real folders and nodes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { carry, offline } from "../history/support.mjs";
import { World, numbered, until } from "../support/alder.mjs";

const TOPIC = "@open/prices";
const table = async (folder, ...args) => (await folder.run(["state", ...args])).lines;
const setAll = (folder, topic, pairs) =>
  folder.run(["pub", topic, "--jsonl"], { input: pairs.map(([subject, text]) => `${JSON.stringify({ subject, text, set: true })}\n`).join("") });

/** The values that a follower's output leads to. */
function outcome(follower) {
  const values = new Map();
  for (const { unset, subject, text } of follower.json) {
    if (unset === undefined) values.set(subject, text);
    else assert.ok(values.delete(unset), `${unset} had no value`);
  }
  return values;
}

test("state gives the last write to each subject, and only writes count", async (t) => {
  const shop = offline(new World(t));
  for (const [subject, text] of [["tea", "1"], ["tea/green", "2"], ["cafe\u0301", "3"], ["tea", "4"], ["caf\u00e9", "5"], ["gone", "6"], ["a\tb", "-7"]])
    await shop.run(["set", TOPIC, subject, text]);
  await shop.run(["set", TOPIC, "bytes"], { input: Buffer.from([0, 255, 10]) });
  await shop.run(["pub", TOPIC, "no value", "--subject", "tea"]);
  await shop.run(["unset", TOPIC, "gone"]);
  assert.deepEqual((await shop.json("state", TOPIC)).map(({ subject, text, set }) => [subject, text, set]),
    [["a\tb", "-7", true], ["bytes", undefined, true], ["caf\u00e9", "5", true], ["tea", "4", true], ["tea/green", "2", true]]);
  assert.deepEqual(await table(shop, TOPIC, "tea/#"), ["tea\t4", "tea/green\t2"]);
  assert.deepEqual(await table(shop, TOPIC, "*/green"), ["tea/green\t2"]);
  assert.deepEqual(await table(shop, TOPIC, "cafe\u0301"), ["caf\u00e9\t5"]);
  assert.deepEqual(await table(shop, TOPIC, "a*"), ["a\\tb\t-7"]);
  assert.deepEqual([...(await shop.run(["state", TOPIC, "bytes", "--raw"])).bytes], [0, 255, 10]);
  assert.deepEqual(await table(shop, TOPIC, "gone"), []);

  const copy = offline(shop.world);
  await copy.run(["pub", TOPIC, "--jsonl"], { input: (await shop.run(["--json", "log", TOPIC])).bytes });
  assert.deepEqual(await table(copy, TOPIC), await table(shop, TOPIC));
});

test("a write that makes no sense is refused with its cause", async (t) => {
  const shop = offline(new World(t));
  await shop.run(["state", TOPIC], { code: 1 });
  assert.match((await shop.run(["set", TOPIC, "", "1"], { code: 2 })).stderr, /SUBJECT is empty/);
  for (const [line, cause] of [
    [{ text: "1", set: true }, /needs a subject/],
    [{ subject: "a", text: "1", unset: true }, /takes no payload/],
    [{ subject: "a", text: "", set: true, unset: true }, /cannot go with "set"/],
    [{ subject: "a", text: "1", set: "yes" }, /true or false/],
  ])
    assert.match((await shop.run(["pub", TOPIC, "--jsonl"], { input: JSON.stringify(line), code: 2 })).stderr, cause);
});

test("both sides of a split end on the later write, which names the one that it beat", async (t) => {
  const world = new World(t);
  const [north, south] = [offline(world), offline(world)];
  const loser = await north.line("set", TOPIC, "tea", "120");
  await south.run(["set", TOPIC, "tea", "103"]);
  await carry(TOPIC, north, south);
  await carry(TOPIC, south, north);
  for (const side of [north, south])
    assert.deepEqual((await side.json("state", TOPIC)).map(({ text, conflicts }) => [text, conflicts]), [["103", [loser]]]);
  await north.run(["set", TOPIC, "tea", "110"]);
  assert.deepEqual((await north.json("state", TOPIC)).map(({ text, conflicts }) => [text, conflicts]), [["110", undefined]]);
});

for (const rules of [[], ["--private"]]) {
  const kind = rules.length > 0 ? "private" : "public";

  test(`a ${kind} topic's subjects come in order, however many and long`, async (t) => {
    const shop = offline(new World(t));
    const topic = await shop.line("topic", "create", "prices", ...rules);
    const subjects = [...numbered("item", 600), ...numbered(`long/${"x".repeat(500)}`, 300), "z"];
    await setAll(shop, topic, subjects.map((subject) => [subject, "1"]));
    assert.deepEqual((await shop.json("state", topic)).map(({ subject }) => subject), subjects.sort());
    assert.equal((await table(shop, topic, "long/#")).length, 300);
  });

  test(`a follower of a ${kind} topic gets a snapshot, then sets, unsets, deletions and expiry`, async (t) => {
    const world = new World(t);
    const owner = await world.node("--offline");
    const topic = await owner.line("topic", "create", "prices", ...rules);
    const doomed = await owner.line("set", topic, "shop/cake", "3");
    await setAll(owner, topic, [["shop/tea", "1"], ["shop/milk", "2"], ["other", "0"]]);
    const follower = await owner.start(["--json", "state", topic, "shop/*", "--follow"]).waitForNote(/^following /m);
    await follower.waitForLines(3);
    const expect = async (command, ...changes) => {
      const before = follower.lines.length;
      await owner.run(command);
      await follower.waitForLines(before + changes.length);
      assert.deepEqual(follower.json.slice(before).map((each) => (each.unset ? each : [each.subject, each.text])), changes);
    };
    await owner.run(["unset", topic, "shop/never"]);
    await owner.run(["set", topic, "other", "9"]);
    await expect(["set", topic, "shop/tea", "4"], ["shop/tea", "4"]);
    await expect(["unset", topic, "shop/milk"], { unset: "shop/milk" });
    await expect(["delete", topic, doomed], { unset: "shop/cake" });
    await expect(["set", topic, "shop/tea", "brief", "--ttl", "2"], ["shop/tea", "brief"], { unset: "shop/tea" });

    await owner.run(["topic", "leave", topic]);
    assert.match((await follower.exited(1)).stderr, /has left/);
  });
}

test("a value comes back when the write that beat it is withdrawn", async (t) => {
  const world = new World(t);
  const [owner, clerk, board] = [offline(world), offline(world), await world.node("--offline")];
  const id = await clerk.line("id");
  const topic = await owner.line("topic", "create", "prices", "--allow", id);
  await owner.run(["set", topic, "tea", "fair"]);
  await carry(topic, owner, clerk);
  await setAll(clerk, topic, [["tea", "free"], ["bribe", "9"]]);
  await carry(topic, clerk, board);
  const follower = await board.start(["--json", "state", topic, "--follow"]).waitForLines(2);
  await owner.run(["topic", "update", topic, "--remove", id]);
  await carry(topic, owner, board);
  await follower.waitForLines(4);
  assert.deepEqual([...outcome(follower)], [["tea", "fair"]]);
});

test("followers that start during a flood, on two nodes, end on the same values as state", async (t) => {
  const world = new World(t);
  const first = await world.node();
  const second = await world.node("--peer", first.address);
  const writes = (side) => Array.from({ length: 4000 }, (_, i) => [`item/${i % 700}`, `${side} ${i}`]);
  const floods = [setAll(first, TOPIC, writes("first")), setAll(second, TOPIC, writes("second"))];
  const followers = [first, second].map((node) => node.start(["--json", "state", TOPIC, "--follow"]));
  await Promise.all(floods);
  for (const node of [first, second]) await node.holds(TOPIC, 8000);
  const values = new Map((await first.json("state", TOPIC)).map(({ subject, text }) => [subject, text]));
  assert.equal(values.size, 700);
  const agrees = (seen) => [...values].every(([subject, text]) => seen.get(subject) === text);
  for (const follower of followers) await until("the last values", () => agrees(outcome(follower)));
  assert.deepEqual(await table(world.folder(), TOPIC, "--peer", first.address), await table(second, TOPIC));
});

test("a value outlives retention, and is the same event as before", async (t) => {
  const shop = offline(new World(t));
  const hub = await shop.world.node();
  await hub.run(["topic", "join", TOPIC, "--retain", "32K"]);
  await shop.run(["set", TOPIC, "tea", "1"]);
  for (const batch of "abc") await shop.publish(TOPIC, numbered(batch.repeat(500), 50));
  await carry(TOPIC, shop, hub);
  await until("retention", async () => (await hub.show(TOPIC)).events < 100);
  const [kept, sealed] = await Promise.all([hub, shop].map(async (folder) => ({ ...(await folder.json("state", TOPIC))[0], cursor: null })));
  assert.deepEqual(kept, sealed);
  assert.equal(kept.text, "1");
});
