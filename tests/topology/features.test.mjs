// A topic whose owner names a feature that this release lacks needs a newer alder. Nobody else can make it say so.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { encode } from "@ipld/dag-cbor";
import { direct, person } from "../chat/people.mjs";
import { offline, texts, writeCar } from "../history/support.mjs";
import { World, until } from "../support/alder.mjs";
import { skipTime } from "../support/clock.mjs";
import { Author, NO_BYTES, block, openTopic, parcel } from "../support/forge.mjs";
import { ACCEPT, ALONE, JOIN, LEAVE, NO_SUMMARY, PROVE, Peer, counters } from "../support/peer.mjs";

const NEEDS = /needs a newer alder.*"teleport"/;
/** A later release may change the form of anything else. */
const LATER = { features: ["teleport"], protocolVersion: 7, allowedPublishers: "whoever" };

const bringing = (seal, rules) => [encode([seal.bytes, rules.version.bytes, seal.bodies]), 0, 0, []];

/** A topic with one event, whose second version of the rules has those fields. */
function story(fields, { signer = null, asks = false } = {}) {
  const owner = new Author();
  const onlyAsk = { allowedPublishers: { enabled: true, peers: [owner.key] }, requestToPublish: { enabled: true, peers: [] } };
  const first = owner.rules("plans", null, asks ? onlyAsk : {});
  const second = owner.rules("plans", first, fields);
  if (signer) second.version = block({ ...second.version.value, signature: signer.rules("plans", first, fields).version.value.signature });
  second.descriptor = second.version.cid;
  const event = owner.event(first, "from before");
  const start = owner.seal(first, [], [event]);
  const change = owner.seal(second, [start], []);
  const archive = writeCar([change.cid], [block({ name: "plans", author: owner.key }), first.version, start, event, second.version, change]);
  return { owner, name: `@${owner.id}/plans`, first, second, start, change, archive };
}

async function meeting(t, { name, first }) {
  const node = await new World(t).node();
  await node.run(["topic", "join", name]);
  return { node, peer: await Peer.join(node.address, first) };
}

async function assertOutdated(folder, name) {
  for (const args of [["pub", name, "x"], ["sub", name], ["sync", name], ["topic", "join", name]]) {
    assert.match((await folder.run(args, { code: 1 })).stderr, NEEDS, args[0]);
  }
  assert.match((await folder.run(["topic", "show", name])).stdout, /needs +a newer alder.*"teleport"/);
  assert.equal((await folder.show(name)).needs, "teleport");
}

describe("features", { concurrency: 4 }, () => {
  test("a node gives the topic up, says why, blames nobody, and goes on with its other topics", async (t) => {
    const told = story(LATER);
    const { name, first, second, start, change } = told;
    const { node, peer } = await meeting(t, told);
    const [reader, ofAll] = [node.start(["sub", name]), node.start(["sub", "#"])];
    await peer.push([bringing(start, first)]);
    for (const each of [reader, ofAll]) await each.waitForLines(1);
    await peer.push([bringing(change, second), [encode(["a bundle", "of a later form"]), 0, 0, []]]);
    await peer.take(LEAVE);
    assert.match((await reader.exited(1)).stderr, NEEDS);
    await node.server.waitForNote(NEEDS);
    await assertOutdated(node, name);
    assert.deepEqual(await texts(node, name), ["from before"]);
    assert.equal((await counters(node)).seals_refused, 0);

    const news = openTopic("news");
    await node.run(["topic", "join", "@open/news"]);
    await Object.assign(peer, { topic: news }).tell([JOIN, ALONE, ...NO_SUMMARY]);
    await peer.take(ACCEPT);
    const author = new Author();
    await peer.push([parcel(author.seal(news, [], [author.event(news, "goes on")]))]);
    await ofAll.waitForLines(2);

    await node.server.stop();
    await node.node();
    await assertOutdated(node, name);
    await node.run(["verify"]);
    await node.run(["export", name, "-"]);
    await node.run(["topic", "leave", name, "--purge"]);
    await node.run(["topic", "join", name]);
  });

  test("commands that wait are told, when the rules come with a witness", async (t) => {
    const told = story(LATER, { asks: true });
    const { node, peer } = await meeting(t, told);
    await peer.push([bringing(told.start, told.first)]);
    await node.holds(told.name, 1);
    const waiting = [node.start(["sync", told.name, "--wait", "2"]), node.start(["pub", told.name, "please"])];
    await until("the request to wait", async () => (await node.show(told.name)).pending === 1);
    const [bundle] = parcel(told.owner.seal(told.second, [told.change], []));
    await peer.push([[bundle, 0, 0, [[told.change.bytes, told.second.version.bytes, []]]]]);
    for (const each of waiting) assert.match((await each.exited(1)).stderr, NEEDS);
  });

  test("a private topic's rules say so before any seal, when a proof brings them", async (t) => {
    const told = story({ ...LATER, readers: "of a later form" });
    const { node, peer } = await meeting(t, told);
    await peer.tell([PROVE, { descriptor: told.second.version.bytes }]);
    await node.server.waitForNote(NEEDS);
    await assertOutdated(node, told.name);
  });

  test("a stranger's chat group that needs a newer alder holds up no inbox, and is purged once its trial is over", async (t) => {
    const bob = await new World(t).node();
    Object.assign(bob, { id: await bob.line("id") });
    await bob.run(["topic", "join", "chat.inbox.me"]);
    const sender = await person(bob.world, bob.address);
    const owner = new Author();
    const rules = owner.rules("chat.group.g", null, LATER);
    const group = `@${owner.id}/chat.group.g`;
    const holds = async (topic) => (await bob.json("topic", "list")).some((each) => each.topic === topic);
    const point = async (...conversations) => {
      const line = (conversation) => JSON.stringify({ text: "", headers: { conversation, reason: "added", version: "1", descriptor: `${rules.descriptor}` } });
      await sender.run(["pub", `chat.inbox.${bob.id}`, "--jsonl"], { input: `${conversations.map(line).join("\n")}\n` });
      await until("the last pointer to be followed", () => holds(conversations.at(-1)), 30_000);
    };
    await point(group);
    await Object.assign(await Peer.meet(bob.address), { topic: rules }).tell([PROVE, { descriptor: rules.version.bytes }]);
    await bob.server.waitForNote(NEEDS);
    await point(group, `@${sender.id}/chat.group.other`, direct(sender, bob));
    assert.ok(await holds(group));

    await bob.server.stop();
    skipTime(bob, 15 * 24 * 3_600_000);
    await bob.node(["--listen", bob.address]);
    await point(`@${sender.id}/chat.group.later`);
    assert.ok(!(await holds(group)));
  });

  test("a keeper says that it needs a newer alder, and not that it lacks room", async (t) => {
    const { name, archive } = story(LATER);
    const world = new World(t);
    const keeper = world.folder();
    await keeper.run(["import", "-", "--offline"], { input: archive, code: 1 });
    await keeper.node(["--keep", "1M"]);
    await world.folder().start(["sync", name, "--peer", keeper.address]).waitForNote(/the keeper at .* need a newer alder/);
  });

  test("an import keeps what came before, and says why it stops", async (t) => {
    const { name, archive } = story(LATER);
    const folder = offline(new World(t));
    for (let i = 0; i < 2; i++) assert.match((await folder.run(["import", "-"], { input: archive, code: 1 })).stderr, NEEDS);
    assert.deepEqual(await texts(folder, name), ["from before"]);
    await assertOutdated(folder, name);
  });

  test("rules that the owner has not signed, or that are of another topic, stall nothing", async (t) => {
    const told = story(LATER, { signer: new Author() });
    const foreign = new Author().rules("plans", null, LATER);
    const { node, peer } = await meeting(t, told);
    await peer.push([bringing(told.start, told.first), bringing(told.change, told.second)]);
    await until("a refusal", async () => (await counters(node)).seals_refused === 1);
    const other = await Peer.join(node.address, told.first);
    await other.push([bringing(told.owner.seal({ ...told.first, descriptor: foreign.descriptor }, [told.start], []), foreign)]);
    await until("another refusal", async () => (await counters(node)).seals_refused === 2);
    await node.run(["pub", told.name, "today"]);
    assert.equal((await node.show(told.name)).needs, undefined);
  });

  test("the field means nothing when it is empty, is no list of texts, or lies in a seal or an event", async (t) => {
    const folder = offline(new World(t));
    for (const features of [[], "teleport", ["teleport", 1]]) {
      const { name, archive } = story({ features });
      await folder.run(["import", "-"], { input: archive });
      await folder.run(["pub", name, "today"]);
    }
    const [author, topic] = [new Author(), openTopic("news")];
    const event = author.event(topic, "plain", null, { features: ["teleport"] });
    const seal = author.seal(topic, [], [event], { features: ["teleport"], metadata: { features: ["teleport"] } });
    await folder.run(["import", "-"], { input: writeCar([seal.cid], [block({ name: "news", author: NO_BYTES }), seal, event]) });
    assert.deepEqual(await texts(folder, "@open/news"), ["plain"]);
  });
});
