// Who reads what in a private topic, on real processes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { direct, texts, town } from "../chat/people.mjs";
import { World, until } from "../support/alder.mjs";
import { carry, create, fetched, leaked, offline, offlineTwin, update } from "./support.mjs";

test("a removed reader never reads what a member writes while her keeper stalls", async (t) => {
  const { keeper, people: [owner, bob, carol, dave] } = await town(new World(t), 4);
  const topic = await create(owner, [bob, carol, dave]);
  await carol.run(["pub", topic, "before"]);
  assert.deepEqual(await fetched(bob, topic), ["before"]);
  await update(owner, topic, "--remove", bob.id);

  await keeper.server.suspend();
  const writing = await carol.start(["pub", topic, "after", "--wait", "1", "--timeout", "5m"]).waitForLines(1);
  keeper.server.child.kill("SIGCONT");
  await writing.exited();

  for (const reader of [owner, dave]) assert.deepEqual(await fetched(reader, topic), ["before", "after"]);
  assert.deepEqual(await leaked(carol, bob, topic), ["before"]);
});

test("what is written offline over several runs reaches a subscriber once and in order, and not a reader removed meanwhile", async (t) => {
  const { people: [owner, bob, carol] } = await town(new World(t), 3);
  const topic = await create(owner, [bob, carol], "chat.group.crew");
  await update(owner, topic, "--remove", bob.id);
  const following = owner.start(["sub", topic]);
  for (const text of ["one", "two", "three"]) await offline(carol, ["pub", topic, text]);
  assert.deepEqual(await texts(carol, topic), ["one", "two", "three"]);
  await carol.run(["sync", topic]);
  await carol.run(["pub", topic, "four"]);
  assert.deepEqual((await following.waitForLines(4)).lines, ["one", "two", "three", "four"]);
  assert.deepEqual(await leaked(carol, bob, topic), []);
});

for (const history of ["joined", "all"]) {
  test(`under history ${history}, what a newcomer and a reader who is added again get`, async (t) => {
    const { people: [owner, bob, carol] } = await town(new World(t), 3);
    const topic = await create(owner, [bob], "chat.group.crew", "--history", history);
    await bob.run(["pub", topic, "first"]);
    await update(owner, topic, "--remove", bob.id);
    await owner.run(["pub", topic, "without Bob"]);
    await update(owner, topic, "--reader", bob.id, "--reader", carol.id);
    await owner.run(["pub", topic, "last"]);
    const everything = ["first", "without Bob", "last"];
    assert.deepEqual(await fetched(bob, topic), history === "all" ? everything : ["first", "last"]);
    assert.deepEqual(await fetched(carol, topic), history === "all" ? everything : ["last"]);
    const following = await carol.run(["sub", topic, "--count", "1"]);
    assert.deepEqual(following.lines, history === "all" ? ["first"] : ["last"]);
  });
}

test("once the history is opened, a reader who came in under `joined` gets the past, and nothing that a later removal hides", async (t) => {
  const { people: [owner, bob, carol] } = await town(new World(t), 3);
  const topic = await create(owner, [carol], "chat.group.crew", "--admin", carol.id);
  await owner.run(["pub", topic, "first"]);
  await update(owner, topic, "--reader", bob.id);
  assert.deepEqual(await fetched(bob, topic), []);

  await update(carol, topic, "--remove", bob.id);
  await offline(owner, ["pub", topic, "without Bob"]);
  await offline(owner, ["topic", "update", topic, "--history", "all"]);
  await owner.run(["sync", topic]);
  assert.deepEqual(await leaked(owner, bob, topic), ["first"]);
});

test("a first message to someone offline is read through a keeper after its sender has gone", async (t) => {
  const { people: [alice, bob] } = await town(new World(t), 2);
  await alice.run(["pub", direct(alice, bob), "hello"]);
  await bob.run(["sync", "chat.inbox.me"]);
  assert.deepEqual(await fetched(bob, direct(alice, bob)), ["hello"]);
});

test("a private topic and a conversation travel by export and import alone", async (t) => {
  const world = new World(t);
  const [owner, bob, carol] = await Promise.all([0, 1, 2].map(async () => {
    const folder = Object.assign(world.folder(), { args: [] });
    return Object.assign(folder, { id: await folder.line("id") });
  }));
  const topic = `@${owner.id}/plans`;
  await offline(owner, ["topic", "create", "plans", "--private", "--allow", "anyone", "--reader", bob.id]);
  await offline(owner, ["pub", topic, "one"]);
  await carry(owner, bob, topic);
  await offline(bob, ["pub", topic, "two"]);
  await carry(bob, owner, topic);
  await offline(owner, ["topic", "update", topic, "--remove", bob.id, "--reader", carol.id]);
  await offline(owner, ["pub", topic, "three"]);
  assert.deepEqual(await leaked(owner, carol, topic), ["one", "two", "three"]);
  assert.deepEqual(await leaked(owner, bob, topic), ["one", "two"]);

  await offline(bob, ["pub", direct(bob, carol), "hello"]);
  assert.deepEqual(await leaked(bob, carol, direct(bob, carol)), ["hello"]);
});

test("a request that was made offline is sealed, and read by the others", async (t) => {
  const { people: [owner, bob, carol] } = await town(new World(t), 3);
  await owner.run(["topic", "create", "desk", "--private", "--requests", bob.id, "--reader", carol.id]);
  const topic = `@${owner.id}/desk`;
  for (const each of [owner, bob]) await each.run(["sync", topic]);
  await offlineTwin(bob).run(["pub", topic, "please", "--timeout", "1s"], { code: null });
  await owner.node();
  await until("the request to be sealed", async () => (await fetched(bob, topic)).length === 1);
  assert.deepEqual(await fetched(carol, topic), ["please"]);
});

test("the first ephemeral event under a new key is read, also from a sender that exits at once", async (t) => {
  const { people: [alice, bob] } = await town(new World(t), 2);
  const topic = direct(alice, bob).replace("chat.direct.", "typing.");
  const following = await bob.start(["sub", topic]).waitForNote(/following/);
  await alice.run(["pub", topic, "first"]);
  assert.deepEqual((await following.waitForLines(1)).lines, ["first"]);
});
