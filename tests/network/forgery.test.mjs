// Every receiver checks for itself: what a dishonest peer sends is counted, and never delivered or passed on.
import assert from "node:assert/strict";
import { test } from "node:test";
import { CID } from "multiformats/cid";
import { World, sameLog, until } from "../support/alder.mjs";
import { Author, block, openTopic, parcel } from "../support/forge.mjs";
import { FETCH, Peer, SEALS, counters } from "../support/peer.mjs";

test("forged, altered, unlisted and mislinked events are counted and not delivered", async (t) => {
  const world = new World(t);
  const [listed, unlisted] = [new Author(), new Author()];
  const owner = await world.node();
  const name = await owner.line("topic", "create", "news", "--allow", listed.id);
  const target = await world.node("--peer", owner.address);
  const subs = await Promise.all([owner, target].map((node) => node.start(["sub", name]).waitForNote(/following/)));
  const honest = [];
  const honestTraffic = async () => {
    honest.push(`honest ${honest.length}`);
    await owner.publish(name, honest.slice(-1));
    for (const sub of subs) assert.deepEqual((await sub.waitForLines(honest.length)).lines, honest);
  };
  await honestTraffic();

  const topic = { id: CID.parse((await owner.show(name)).id) };
  const peer = await Peer.join(target.address, topic);
  /** A seal that is right in all but what the caller changes. */
  const next = async (author, text, parent) => {
    const head = (await peer.fetch()).at(-1);
    topic.descriptor = head.value.descriptor;
    return author.seal(topic, [head], [author.event(topic, text, parent ?? head.value.events.at(-1))]);
  };

  const cases = {
    "a forged signature": ["seals_refused", async () => {
      const seal = await next(listed, "forged");
      const { signature } = (await next(unlisted, "forged")).value;
      return parcel(block({ ...seal.value, signature }), seal.bodies);
    }],
    "an altered payload": ["seals_missing_bodies", async () => {
      const seal = await next(listed, "pay 100");
      return parcel(seal, [Buffer.from(Buffer.from(seal.bodies[0]).toString("latin1").replace("pay 100", "pay 900"), "latin1")]);
    }],
    "a seal by an unlisted key": ["seals_refused", async () => parcel(await next(unlisted, "unlisted"))],
    "a wrong LAST_SEEN parent": ["events_invalid", async () => {
      const [older] = await target.log(name);
      return parcel(await next(listed, "mislinked", CID.parse(older.cid)));
    }],
  };
  for (const [fault, [counter, make]] of Object.entries(cases)) {
    const before = await counters(target);
    await peer.push([await make()]);
    await until(`${fault} to be counted`, async () => (await counters(target))[counter] > before[counter]);
    assert.equal((await counters(target))[counter], before[counter] + 1, fault);
    await honestTraffic();
  }
  await target.server.waitForNote(/refused what the member at .* sent: .*signature/);
  assert.equal((await counters(owner)).seals_refused, 0);

  // The same peer and the same recipe, with nothing changed: so it was the changes that were refused.
  honest.push("from the test peer");
  await peer.push([parcel(await next(listed, honest.at(-1)))]);
  for (const sub of subs) await sub.waitForLines(honest.length);
  await honestTraffic();
  assert.deepEqual((await sameLog([owner, target], name, honest.length)).map(({ text }) => text), honest);
});

test("a peer cannot withhold an event as deleted, and what its author has not deleted in a seal is fetched", async (t) => {
  const world = new World(t);
  const [topic, author, liar] = [openTopic("t"), new Author(), new Author()];
  const [honest, target] = [await world.node(), await world.node()];
  const sub = await target.start(["sub", "@open/t", "--json"]).waitForNote(/following/);
  await honest.run(["topic", "join", "@open/t"]);
  const [event] = author.chain(topic, ["on record"]);
  const seal = author.seal(topic, [], [event]);
  await (await Peer.join(honest.address, topic)).push([parcel(seal)]);

  const peer = await Peer.join(target.address, topic);
  peer.handlers[FETCH] = (round) => peer.tell([SEALS, round, true, []]);
  await peer.push([parcel(seal, [liar.deletion(topic, event.cid).value])]);
  await target.server.waitForNote(/neither its author, the owner nor an admin deleted it/);
  const deletion = author.deletion(topic, event.cid).value;
  await peer.push([parcel(seal, [deletion])]);
  await until("the seal", async () => (await counters(target)).seals_admitted === 1);
  assert.deepEqual(await target.log("@open/t"), []);

  await target.run(["sync", "@open/t", "--peer", honest.address]);
  assert.equal(JSON.parse((await sub.waitForLines(1)).lines[0]).text, "on record");
  await peer.push([parcel(liar.seal(topic, [seal], [], { deletes: [deletion] }))]);
  assert.equal(JSON.parse((await sub.waitForLines(2)).lines[1]).deleted, `${event.cid}`);
  await sameLog([honest, target], "@open/t", 0);
});

test("a hello of another version ends the link, and unknown messages and fields do not", async (t) => {
  const node = await new World(t).node();
  const later = await Peer.meet(node.address, { version: 3 });
  await until("the link to end", () => later.link.ended);
  await node.server.waitForNote(/speaks link protocol 3 .* upgrade alder on this node/);

  const peer = await Peer.meet(node.address, { version: 2, "a later field": [1, 2] });
  assert.equal(peer.theirHello.version, 2);
  await peer.send([99, "a later message"]);
  await until("it to be counted", async () => (await counters(node)).messages_unknown === 1);
  assert.equal((await node.json("status"))[0].links.length, 1);

  const before = await counters(node);
  await peer.send([1, "not a keep-alive's form"]);
  await until("the link to end", () => peer.link.ended);
  assert.equal((await counters(node)).messages_malformed, before.messages_malformed + 1);
});
