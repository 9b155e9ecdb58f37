// `alder delete`: who may, and where it takes effect.
import assert from "node:assert/strict";
import { test } from "node:test";
import { carry, offline, readCar, texts, writeCar } from "../history/support.mjs";
import { offlineFolder, sameLog, until, World } from "../support/alder.mjs";

const isGone = async (folder, cid) => assert.match((await folder.run(["get", cid], { code: 1 })).stderr, /was deleted/);

test("an event's author and the topic's owner may delete it, and nobody else", async (t) => {
  const folder = offlineFolder(t);
  for (const name of ["author", "colleague", "stranger"]) await folder.run(["id", "new", name]);
  await folder.run(["topic", "create", "t", "--allow", "author", "--allow", "colleague"]);
  const [one, two, three] = await folder.publish("t", ["one", "two", "three"], "--as", "author");
  for (const name of ["colleague", "stranger"]) await folder.run(["delete", "t", one, "--as", name], { code: 3 });
  assert.deepEqual(await texts(folder, "t"), ["one", "two", "three"]);

  const before = await folder.log("t");
  assert.deepEqual(await folder.json("delete", "t", two, "--as", "author"), [{ deleted: two }]);
  assert.deepEqual(await folder.log("t"), [before[0], before[2]]);
  assert.equal((await folder.run(["delete", "t", two, "--as", "author"])).stdout, "");
  await folder.run(["delete", "t", two, "--as", "colleague"], { code: 3 });
  await folder.run(["delete", "t", one]);
  assert.deepEqual(await texts(folder, "t"), ["three"]);
  await isGone(folder, one);
  assert.match((await folder.run(["tree", "t"])).stdout, /three/);
  await folder.run(["verify"]);

  await t.test("what is no event of that topic is refused, and nothing is written", async () => {
    await folder.run(["topic", "create", "other"]);
    await folder.run(["topic", "create", "passing", "--ephemeral"]);
    await folder.run(["delete", "other", three], { code: 1 });
    await folder.run(["delete", "t", before[2].seal], { code: 1 });
    await folder.run(["delete", "passing", three], { code: 1 });
    assert.match((await folder.run(["delete", "typo", three], { code: 1 })).stderr, /holds no topic named/);
    assert.match((await folder.run(["delete", "t", three.slice(0, 20)], { code: 2 })).stderr, /whole CID/);
    assert.deepEqual([await texts(folder, "t"), await texts(folder, "other")], [["three"], []]);
  });

  await t.test("a retry under a deleted event's id does not bring it back", async () => {
    const cid = await folder.line("pub", "t", "once", "--id", "k");
    await folder.run(["delete", "t", cid]);
    const retry = await folder.run(["pub", "t", "once", "--id", "k"]);
    assert.deepEqual(retry.lines, [cid]);
    assert.match(retry.stderr, /was deleted; use a new id/);
    assert.deepEqual(await texts(folder, "t"), ["three"]);
  });

  await t.test("--wait fails while no other node has the deletion", async () => {
    assert.match((await folder.run(["delete", "t", three, "--wait", "1", "--timeout", "0.3"], { code: 4 })).stderr, /stored here/);
    assert.deepEqual(await texts(folder, "t"), []);
  });
});

test("a deletion in a private topic reaches an absent member and a newcomer through a keeper", async (t) => {
  const world = new World(t);
  const keeper = await world.node("--keep", "64M");
  const [alice, bob, carol] = Array.from({ length: 3 }, () => Object.assign(world.folder(), { args: ["--peer", keeper.address] }));
  const readers = [await bob.line("id"), await carol.line("id")].flatMap((id) => ["--reader", id]);
  const topic = await alice.line("topic", "create", "t", ...readers);
  const [, regretted] = await alice.publish(topic, ["before", "regretted", "after"], "--wait", "1");
  await bob.run(["sub", topic, "--count", "3"]);
  await bob.run(["delete", topic, regretted], { code: 3 });

  const apart = Object.assign(world.folder(), { path: alice.path, args: ["--offline"] });
  assert.match((await apart.run(["delete", topic, regretted])).stderr, /stored here only/);
  assert.equal((await apart.show(topic)).only_here, 1);
  assert.equal((await alice.run(["delete", topic, regretted])).stderr, "");
  assert.equal((await apart.show(topic)).only_here, 0);
  await isGone(keeper, regretted);
  for (const folder of [bob, carol]) await folder.run(["sync", topic]);
  assert.deepEqual((await sameLog([alice, bob, carol], topic, 2)).map(({ text }) => text), ["before", "after"]);
  for (const folder of [alice, bob, carol, keeper]) {
    await isGone(folder, regretted);
    await folder.run(["verify"]);
    assert.equal((await folder.show(topic)).missing, 0);
  }
});

test("an author who may only ask deletes through a publisher, also what still waits", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const topic = await owner.line("topic", "create", "t", "--requests", "anyone");
  const author = Object.assign(world.folder(), { args: ["--peer", owner.address] });
  await author.run(["id", "new", "another"]);
  const [first, second] = await author.publish(topic, ["first", "second", "third"]);
  await author.run(["delete", topic, first, "--as", "another"], { code: 3 });
  await author.run(["delete", topic, first]);
  assert.deepEqual(await texts(owner, topic), ["second", "third"]);

  await owner.server.stop();
  assert.match((await author.run(["delete", topic, second, "--timeout", "1"], { code: 4 })).stderr, /the deletion is kept/);
  const { stderr } = await author.run(["pub", topic, "hasty", "--timeout", "1"], { code: 4 });
  const [, id] = /the request's id is (\w+)/.exec(stderr);
  assert.ok([0, 4].includes((await author.run(["delete", topic, id, "--timeout", "1"], { code: null })).code));

  await owner.node(["--listen", owner.address]);
  await author.node();
  await until("the requests to be answered", async () => (await author.show(topic)).pending === 0);
  assert.deepEqual((await sameLog([owner, author], topic, 1)).map(({ text }) => text), ["third"]);
  for (const folder of [owner, author]) await folder.run(["verify"]);
});

test("a deletion that is withdrawn with its author leaves the event missing, until a member sends it again", async (t) => {
  const world = new World(t);
  const [owner, author, member] = Array.from({ length: 3 }, () => offline(world));
  const id = await author.line("id");
  const topic = await owner.line("topic", "create", "t", "--allow", id);
  await carry(topic, owner, author);
  const [cid] = await author.publish(topic, ["on record"]);
  await carry(topic, author, owner);
  await carry(topic, author, member);
  await owner.run(["topic", "update", topic, "--remove", id]);
  await author.run(["delete", topic, cid]);

  member.args = owner.args = [];
  await member.node();
  const sub = await member.start(["--json", "sub", topic]).waitForLines(1);
  await carry(topic, author, member);
  assert.deepEqual((await sub.waitForLines(2)).json[1], { deleted: cid, topic });

  // The member hears of the removal from an archive that lacks the event too.
  const [removal, deletion] = await Promise.all([owner, author].map(async (each) => readCar((await each.run(["export", topic, "-"])).bytes)));
  const blocks = [...removal.blocks, ...deletion.blocks].filter((block) => `${block.cid}` !== cid);
  await member.run(["import", "-"], { input: writeCar([...removal.roots, ...deletion.roots], blocks) });
  await until("the event to be missed", async () => (await member.show(topic)).missing === 1);
  assert.match((await member.run(["topic", "show", topic])).stdout, /^missing +1 event/m);

  await owner.node(["--peer", member.address]);
  const returned = (await sub.waitForLines(3)).json[2];
  assert.deepEqual([returned.cid, returned.text], [cid, "on record"]);
  await sameLog([owner, member], topic, 1);
  assert.equal((await member.show(topic)).missing, 0);
  await member.run(["verify"]);
});
