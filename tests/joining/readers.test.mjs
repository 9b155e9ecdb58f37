// Readers that come and go, and their keepers.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { direct, person, pointers, texts } from "../chat/people.mjs";
import { until, World } from "../support/alder.mjs";
import { held } from "./support.mjs";

const KEEPER = ["--keep", "16M"];

test("a removed reader learns it and gets nothing more, nor does its keeper, until it is added again", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const keeper = await world.node(...KEEPER, "--peer", owner.address);
  const bob = await person(world, keeper.address);
  const topic = await owner.line("topic", "create", "plans", "--private", "--allow", bob.id);
  await owner.run(["pub", topic, "before"]);
  await bob.node();
  const following = await bob.start(["sub", topic]).waitForLines(1);
  await keeper.holds(topic, 1);
  const { seals } = await owner.show(topic);

  await owner.run(["topic", "update", topic, "--remove", bob.id]);
  await owner.run(["pub", topic, "after"]);
  assert.match((await following.exited(3)).stderr, /you were removed/);
  await bob.server.stop();
  assert.match((await bob.run(["--offline", "pub", topic, "unheard"], { code: 3 })).stderr, /you were removed/);
  await bob.run(["sync", topic]); // With its own keeper, which knows no better.
  for (const folder of [bob, keeper]) {
    const shown = await folder.show(topic);
    assert.deepEqual([shown.seals, shown.descriptor.metadata.version, shown.excluded], [seals, 1, folder === bob]);
  }
  assert.equal((await owner.show(topic)).members, 0);

  await owner.run(["topic", "update", topic, "--allow", bob.id]);
  await keeper.holds(topic, 2);
  await bob.run(["pub", topic, "back", "--wait", "2"]);
  assert.deepEqual(await texts(owner, topic), ["before", "after", "back"]);
});

test("a reader that was added while a member was away gets in with that member alone", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const [bob, carol] = [await person(world, owner.address), await person(world, owner.address)];
  const topic = await owner.line("topic", "create", "plans", "--private", "--allow", bob.id);
  await bob.run(["sync", topic]);
  await owner.run(["topic", "update", topic, "--allow", carol.id]);
  await carol.run(["pub", topic, "from the newcomer", "--wait", "1"]);
  await owner.server.stop();

  await bob.node();
  await carol.run(["--peer", bob.address, "sync", topic]);
  assert.deepEqual(await texts(bob, topic), ["from the newcomer"]);
  assert.equal((await carol.show(topic)).excluded, false);
});

test("a listed reader subscribes with the name alone, and one that was turned away is let in once it is listed", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const [bob, carol] = [await world.node("--peer", owner.address), await world.node("--peer", owner.address)];
  const topic = await owner.line("topic", "create", "plans", "--reader", await bob.line("id"));
  await owner.run(["pub", topic, "hello"]);
  assert.equal(await bob.line("sub", topic, "--count", "1"), "hello");

  assert.match((await carol.run(["sub", topic], { code: 3 })).stderr, /not among its readers/);
  assert.equal((await carol.show(topic)).descriptor, null);
  await owner.run(["topic", "update", topic, "--reader", await carol.line("id")]);
  assert.equal(await carol.line("sub", topic, "--count", "1"), "hello");

  const dave = await person(world, owner.address);
  await dave.node();
  await dave.run(["sync", topic], { code: 3 });
  await owner.run(["topic", "update", topic, "--reader", dave.id]);
  await dave.holds(topic, 1);
});

test("a topic that turns private keeps its readers, and drops its other members", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const [bob, eve] = [await person(world, owner.address), await person(world, owner.address)];
  const topic = await owner.line("topic", "create", "plans");
  await owner.run(["pub", topic, "public"]);
  for (const member of [bob, eve]) {
    await member.node();
    await member.run(["sync", topic]);
  }
  const { seals } = await eve.show(topic);
  await owner.run(["topic", "update", topic, "--reader", bob.id]);
  await owner.run(["pub", topic, "private"]);
  await bob.holds(topic, 2);
  await until("the news", async () => (await eve.show(topic)).excluded);
  assert.equal((await eve.show(topic)).seals, seals);
});

for (const closed of [false, true]) {
  test(`a keeper that was only found ${closed ? "gets private topics in a closed network" : "gets only public topics"}`, async (t) => {
    const world = new World(t);
    const key = join(world.path, "key");
    writeFileSync(key, randomBytes(32).toString("hex"), { mode: 0o600 });
    const network = closed ? ["--network-key", key] : [];
    const hub = await world.node(...network);
    const keeper = await world.node(...KEEPER, "--peer", hub.address, ...network);
    await until("the keeper's link", async () => (await hub.json("peers")).length > 0);
    const owner = await world.node("--peer", hub.address, ...network);
    const [secret, news] = [await owner.line("topic", "create", "plans", "--private"), await owner.line("topic", "create", "news")];
    for (const topic of [secret, news]) await owner.run(["pub", topic, "hello"]);
    await keeper.holds(news, 1);
    if (closed) await keeper.holds(secret, 1);
    else assert.equal(await held(keeper, secret), undefined);
  });
}

test("a first message arrives through the sender's keeper, which the recipient has never named", async (t) => {
  const world = new World(t);
  const hub = await world.node();
  const keeper = await world.node(...KEEPER, "--peer", hub.address);
  const [alice, bob] = [await person(world, keeper.address), await person(world, hub.address)];
  const inbox = `chat.inbox.${bob.id}`;
  await alice.run(["pub", direct(alice, bob), "lunch?", "--wait", "1"]);

  const [pointer] = await pointers(bob);
  assert.equal(pointer.author, alice.id);
  assert.equal(await bob.line("sub", direct(alice, bob), "--count", "1"), "lunch?");
  await bob.node();
  await until("the keeper to hear that it was taken", async () => (await keeper.show(inbox)).pending === 0);
  await bob.server.stop();

  await alice.node();
  await until("the sender to hear it from the keeper", async () => (await alice.show(inbox)).pending === 0);
  for (const folder of [alice, keeper]) assert.equal((await folder.show(inbox)).seals, 0);
});

test("a pointer passes from the sender's keeper to the recipient's", async (t) => {
  const world = new World(t);
  const theirs = await world.node(...KEEPER);
  const bob = await person(world, theirs.address);
  const ours = await world.node(...KEEPER);
  const alice = await person(world, ours.address);
  await bob.run(["sync", "chat.inbox.me"]);
  await alice.run(["pub", direct(alice, bob), "lunch?", "--wait", "1"]);
  await ours.server.stop();
  await ours.node([...KEEPER, "--peer", theirs.address]);
  await until("the pointer to move", async () => (await theirs.show(`chat.inbox.${bob.id}`)).pending === 1);
  await ours.server.stop();
  assert.deepEqual((await pointers(bob)).map(({ author }) => author), [alice.id]);
});
