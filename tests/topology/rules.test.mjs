// Rule changes, forks, sub-topics, expiry and ephemeral topics, between real nodes.
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { test } from "node:test";
import { World, sameLog, until, withClock } from "../support/alder.mjs";

const texts = (events) => events.map((event) => event.text);

function copyOf(world, folder) {
  const copy = world.folder();
  cpSync(folder.path, copy.path, { recursive: true });
  return copy;
}

test("what a removed publisher writes under the old rules reaches no replay, and returns if it is re-added", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const writer = world.folder();
  const writerId = await writer.line("id");
  const topic = await owner.line("topic", "create", "board", "--allow", writerId);
  await writer.run(["pub", topic, "seen in time", "--wait", "1", "--peer", owner.address, "--listen", "127.0.0.1:0"]);
  assert.match((await owner.run(["topic", "update", topic, "--remove", writerId])).stderr, /withdrawn/);

  const [late] = (await writer.run(["pub", topic, "too late", "--offline"], withClock("-30d"))).lines;
  await writer.node(["--offline"]);
  const sub = await writer.start(["--json", "sub", topic]).waitForLines(2);
  await writer.server.stop();
  await writer.node();
  await sub.waitFor("the withdrawal", () => sub.json.some((line) => line.withdrawn === late));
  await writer.run(["sync", topic]);
  assert.deepEqual(texts(await sameLog([owner, writer], topic, 1)), ["seen in time"]);
  assert.deepEqual(texts(await writer.json("log", topic, "--withdrawn")), ["too late"]);
  await writer.run(["pub", topic, "and again"], { code: 3 });

  await owner.run(["topic", "update", topic, "--allow", writerId]);
  assert.deepEqual(texts(await sameLog([owner, writer], topic, 2)), ["seen in time", "too late"]);
  assert.equal((await writer.json("topic", "show", topic, "--versions")).length, 3);
});

test("a copied folder loses nothing: the fork is reported, and the next event joins it", async (t) => {
  const world = new World(t);
  const original = world.folder();
  const topic = await original.line("topic", "create", "diary", "--offline");
  await original.publish(topic, ["shared past"], "--offline");
  const copy = copyOf(world, original);
  await original.publish(topic, ["on the original"], "--offline");
  await copy.publish(topic, ["on the copy"], "--offline");

  await original.node();
  const sub = await original.start(["sub", topic]).waitForNote(/following/);
  await copy.node(["--peer", original.address]);
  assert.deepEqual(texts(await sameLog([original, copy], topic, 3)), ["shared past", "on the original", "on the copy"]);
  await sub.waitForNote(/fork/);
  const state = async (folder) => (({ heads, forks }) => ({ heads, forks }))(await folder.show(topic));
  assert.deepEqual(await state(copy), { heads: 2, forks: 1 });

  await copy.publish(topic, ["together again"]);
  await sameLog([original, copy], topic, 4);
  assert.deepEqual(await state(original), { heads: 1, forks: 1 });
});

test("an owner's concurrent updates on two devices are merged, and the removal wins", async (t) => {
  const world = new World(t);
  const laptop = world.folder();
  const [ann, ben] = [await laptop.line("id", "new", "ann"), await laptop.line("id", "new", "ben")];
  const topic = await laptop.line("topic", "create", "team", "--allow", ann, "--offline");
  const phone = copyOf(world, laptop);
  await laptop.run(["topic", "update", topic, "--remove", ann, "--offline"]);
  await phone.run(["topic", "update", topic, "--allow", ben, "--offline"]);

  await laptop.node();
  await phone.node(["--peer", laptop.address]);
  await until("one merged version on both", async () => {
    const [a, b] = [(await laptop.show(topic)).descriptor, (await phone.show(topic)).descriptor];
    const { peers } = a.metadata.allowedPublishers;
    return a.signature === b.signature && peers.includes(ben) && !peers.includes(ann);
  });
});

test("sub --recursive follows a sub-topic that is created later", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const reader = await world.node("--peer", owner.address);
  const topic = await owner.line("topic", "create", "sport");
  const sub = await reader.start(["--json", "sub", topic, "--recursive", "--count", "1"]).waitForNote(/following/);
  const child = await owner.line("topic", "create", "rowing", "--under", topic);
  await owner.publish(child, ["regatta"]);
  const [event] = (await sub.exited()).json;
  assert.deepEqual([event.topic, event.text], [child, "regatta"]);
  assert.deepEqual(Object.keys((await reader.show(topic)).descriptor["#"]), ["rowing"]);
});

test("an expired event leaves every replay, and a newcomer still verifies the history around it", async (t) => {
  const world = new World(t);
  const topic = "@open/weather";
  const alice = await world.node();
  const bob = await world.node("--peer", alice.address);
  await bob.run(["topic", "join", topic]);
  const [brief] = await alice.publish(topic, ["brief"], "--ttl", "1");
  await alice.publish(topic, ["lasting"], "--wait", "1");
  await until("the expiry", async () => (await alice.log(topic)).length === 1);
  const carol = await world.node("--peer", bob.address);
  await carol.run(["sync", topic]);
  const [event] = await sameLog([alice, bob, carol], topic, 1);
  assert.deepEqual([event.text, event.parent], ["lasting", brief]);
  await carol.run(["verify"]);
});

test("an ephemeral topic reaches who is listening, and stores no event", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const reader = await world.node("--peer", owner.address);
  const topic = await owner.line("topic", "create", "pulse", "--ephemeral");
  await reader.run(["sync", topic]);
  const sub = await reader.start(["sub", topic, "--count", "1"]).waitForNote(/following/);
  await owner.publish(topic, ["now"]);
  assert.deepEqual((await sub.exited()).lines, ["now"]);
  for (const node of [owner, reader]) assert.deepEqual(await node.log(topic), []);
});

test("a retry with the same --id prints the first CID and adds nothing", async (t) => {
  const folder = new World(t).folder();
  const send = (text) => folder.line("pub", "@open/orders", text, "--id", "order-7", "--offline");
  assert.equal(await send("first try"), await send("first try"));
  assert.deepEqual(texts(await folder.log("@open/orders")), ["first try"]);
});

test("pub --wait never claims that an ephemeral event was stored", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const topic = await owner.line("topic", "create", "cursors", "--ephemeral");
  await (await world.node("--peer", owner.address)).run(["sync", topic]);
  const pub = await owner.run(["pub", topic, "here", "--wait", "1"], { code: 4 });
  assert.equal(pub.lines.length, 1);
  assert.match(pub.stderr, /no node stores its events/);
});

test("sync ends only once the withdrawals that it brought have taken effect", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const guest = Object.assign(world.folder("guest"), { args: ["--listen", "127.0.0.1:0"] });
  const guestId = await guest.line("id");
  const topic = await owner.line("topic", "create", "club", "--allow", guestId);
  await guest.run(["sync", topic, "--peer", owner.address]);
  await world.folder("guest").run(["pub", topic, "too late", "--offline"]);
  await owner.run(["topic", "update", topic, "--remove", guestId]);
  assert.equal((await guest.json("sync", topic))[0].events, 0);
  assert.equal((await guest.show(topic)).withdrawn, 1);
});
