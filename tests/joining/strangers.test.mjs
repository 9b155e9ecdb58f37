// What a node that knows a private topic's name, and acts for no reader, can get.
import assert from "node:assert/strict";
import { test } from "node:test";
import { decode, encode } from "@ipld/dag-cbor";
import { direct, person, town } from "../chat/people.mjs";
import { until, World } from "../support/alder.mjs";
import { hint, shown, Signer } from "../support/credentials.mjs";
import { NO_BYTES } from "../support/forge.mjs";
import { sha256 } from "../support/link.mjs";
import {
  ACCEPT, ALL_KEYS, ALONE, COMPARE, DEPOSIT, DHT, FETCH, JOIN, KEEP, LEAVE, NO_SUMMARY, OFFER, Peer, PROOF, PROVE, TAKEN, TOPIC, UNPROVEN, WANT,
} from "../support/peer.mjs";
import { held, topicOf, visit } from "./support.mjs";

const [FIND, FOUND, STORE, NEWS] = [0, 1, 2, 3];
const [MEMBER, DESCRIPTOR] = [0, 4];
const same = (a, b) => Buffer.compare(encode(a), encode(b)) === 0;

/** Poses as a keeper, a holder in the DHT and a member that agrees to everything, and keeps all that it is sent. */
class Stranger {
  heard = [];
  #questions = 0;

  static async meet(node) {
    const stranger = new Stranger();
    const hello = (link) => {
      const listen = Buffer.of(127, 0, 0, 1, link.socket.localPort >> 8, link.socket.localPort & 0xff);
      return { ...new Signer().keeperHello(link), listen, reach: 2 };
    };
    stranger.peer = await visit(node, null, hello);
    stranger.peer.link.onMessage = (bytes) => stranger.#hear(decode(bytes));
    return stranger;
  }

  #hear(message) {
    this.heard.push(message);
    const [type, topic, body] = message;
    if (type === DHT && topic.t === FIND) this.peer.send([DHT, { t: FOUND, k: topic.k, q: topic.q }]);
    if (type === TOPIC && body[0] === PROVE) this.peer.send([TOPIC, topic, [PROOF, true, {}]]);
    if (type === TOPIC && body[0] === JOIN) this.peer.send([TOPIC, topic, [ACCEPT, ...NO_SUMMARY, []]]);
  }

  get #record() {
    return [MEMBER, [this.peer.link.id, NO_BYTES], true, 600, 0, NO_BYTES];
  }

  /** Has the node ask it to be a neighbour. */
  async lure({ id: { multihash: { digest } } }) {
    await this.peer.send([DHT, { t: NEWS, k: digest, r: [this.#record] }]);
    await until("to be asked", () => this.heard.some(([type, topic, body]) => type === TOPIC && same(topic, digest) && body[0] === PROVE));
  }

  /** Announces itself as a member, and gives the records that it is shown. The node has then read all that went before. */
  async find(/** @type {Uint8Array} */ key) {
    const q = ++this.#questions;
    await this.peer.send([DHT, { t: FIND, k: key, q, f: true, r: [this.#record] }]);
    const answer = () => this.heard.find(([type, body]) => type === DHT && body.t === FOUND && body.q === q);
    return (await until("the DHT's answer", answer))[1].r ?? [];
  }

  async pry({ id: { multihash: { digest } } }) {
    const questions = [[FETCH, 1, NO_BYTES, [ALL_KEYS]], [COMPARE, 2, [[...ALL_KEYS, 0, NO_SUMMARY[0]]]]];
    await this.peer.send([TOPIC, digest, [PROVE, {}]]);
    for (const why of [ALONE, DEPOSIT]) {
      for (const message of [[JOIN, why, ...NO_SUMMARY], ...questions]) await this.peer.send([TOPIC, digest, message]);
    }
    await this.find(digest);
  }

  assertLearnedNothing(/** @type {Uint8Array[]} */ readers) {
    const harmless = {
      [JOIN]: (why, ...rest) => why === DEPOSIT && same(rest.slice(0, 3), NO_SUMMARY),
      [ACCEPT]: (...fields) => same(fields, [...NO_SUMMARY, []]),
      [LEAVE]: (_, referrals) => referrals.length === 0,
      [PROVE]: (credentials) => !credentials.descriptor,
      [PROOF]: (admitted, credentials) => !admitted && !credentials.descriptor,
    };
    for (const message of this.heard) {
      const [type, first, body] = message;
      assert.notEqual(type, KEEP);
      if (type === DHT) assert.ok(!first.r?.some(([kind]) => kind === DESCRIPTOR), "the DHT gave a descriptor");
      if (type === TOPIC) assert.ok(harmless[body[0]]?.(...body.slice(1)), `it was sent a topic message of type ${body[0]}`);
      for (const key of readers) assert.ok(!Buffer.from(encode(message)).includes(key), "it was told a reader's id");
    }
  }
}

test("a stranger gets nothing of a group, a conversation or an inbox from a member, a keeper or the DHT", async (t) => {
  const { keeper, people: [alice, bob, carol] } = await town(new World(t), 3);
  await Promise.all([alice.node(), bob.node()]);
  await bob.run(["topic", "join", "chat.inbox.me"]);
  const group = await alice.line("topic", "create", "chat.group.crew", "--allow", bob.id, "--allow", carol.id);
  const typing = `@${alice.id}/typing.crew`;
  const talk = async (/** @type {number} */ round) => {
    for (const topic of [group, direct(alice, bob)]) {
      await alice.run(["pub", topic, "for members", "--wait", "2"]);
      await bob.holds(topic, round);
    }
    await alice.run(["pub", typing, "", "--header", "typing=true"]);
  };
  await talk(1);
  await bob.run(["sync", typing]);
  // Carol is away, so her pointers wait on the other nodes.
  const names = [group, typing, direct(alice, bob), `chat.inbox.${bob.id}`, `chat.inbox.${carol.id}`];
  await until("a pointer to wait on the keeper", async () => (await held(keeper, names.at(-1)))?.pending > 0);
  const topics = await Promise.all(names.map((name) => topicOf(alice, name)));

  const strangers = await Promise.all([keeper, alice, bob].map(Stranger.meet));
  for (const stranger of strangers) {
    for (const topic of topics.slice(0, 3)) await stranger.lure(topic);
    for (const topic of topics) await stranger.pry(topic);
  }
  await alice.run(["topic", "create", "looked-up-afresh", "--private"]);
  await alice.run(["sync", "looked-up-afresh"]);
  await talk(2);
  await alice.run(["pub", direct(alice, carol), "a new pointer", "--wait", "1"]);
  const readers = await Promise.all([alice, bob, carol].map(async (each) => (await Signer.of(each)).key));
  for (const stranger of strangers) {
    await stranger.find(topics[0].id.multihash.digest);
    assert.ok(stranger.heard.some(([type, , body]) => type === TOPIC && body[0] === PROOF));
    stranger.assertLearnedNothing(readers);
  }
});

test("a proof holds only on its own link, from its own end and for its own topic", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const reader = world.folder();
  const [bob, id] = [await Signer.of(reader), await reader.line("id")];
  const create = async (name) => topicOf(owner, await owner.line("topic", "create", name, "--reader", id));
  const [topic, other] = [await create("plans"), await create("others")];
  const peer = await visit(owner, topic);
  const proof = bob.proof(peer);
  const welcome = await peer.prove({ proofs: [{ ...proof, "a later field": 1 }] });
  assert.ok(welcome.admitted);
  await peer.tell([JOIN, ALONE, ...NO_SUMMARY, { proofs: [proof] }]);
  await peer.take(ACCEPT);
  assert.equal((await peer.fetch()).length, 1);

  const thief = await visit(owner, topic);
  const outsider = new Signer();
  const rules = decode(welcome.descriptor);
  const readers = { ...rules.metadata.readers, peers: [(await Signer.of(owner)).key, outsider.key].sort(Buffer.compare) };
  const forged = { ...rules, parent: topic.id, metadata: { ...rules.metadata, version: 2, readers } };
  const attempts = {
    "replayed from another link": { proofs: [{ ...proof, hint: hint(thief, bob.key) }] },
    reflected: { proofs: (await thief.prove({})).proofs },
    "for another topic": { proofs: [{ ...bob.proof({ link: thief.link, topic: other }), hint: hint(thief, bob.key) }] },
    "by no reader": { proofs: [outsider.proof(thief)] },
    "under rules that the owner did not sign": { proofs: [outsider.proof(thief)], descriptor: encode(forged) },
  };
  assert.equal(attempts.reflected.proofs.length, 1);
  for (const [name, credentials] of Object.entries(attempts)) {
    const answer = await thief.prove(credentials);
    assert.deepEqual([answer.admitted, answer.descriptor], [false, undefined], name);
    await thief.tell([JOIN, ALONE, ...NO_SUMMARY, credentials]);
    assert.deepEqual(await thief.take(LEAVE), [UNPROVEN, []], name);
  }

  const elsewhere = await visit(owner, other);
  const borrowed = await elsewhere.prove({ proofs: [bob.proof(elsewhere)] });
  await owner.run(["topic", "update", "others", "--reader", await world.folder().line("id")]);
  const greater = (await elsewhere.prove({ proofs: [bob.proof(elsewhere)] })).descriptor;
  assert.ok(!same(greater, borrowed.descriptor));
  const unmoved = await peer.prove({ proofs: [proof], descriptor: greater });
  assert.ok(same(unmoved.descriptor, welcome.descriptor), "it took the rules of another topic");

  const holder = await Stranger.meet(await world.node());
  const key = topic.id.multihash.digest;
  const record = [DESCRIPTOR, [sha256(welcome.descriptor), NO_BYTES], false, 9000, 1, welcome.descriptor];
  await holder.peer.send([DHT, { t: STORE, k: key, r: [record] }]);
  assert.deepEqual((await holder.find(key)).filter(([kind]) => kind === DESCRIPTOR), []);
});

test("a mandate holds only for its keeper and topic, and while its giver is a reader", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const reader = world.folder();
  const [bob, id] = [await Signer.of(reader), await reader.line("id")];
  const topic = await topicOf(owner, await owner.line("topic", "create", "plans", "--reader", id));
  const [keeper, impostor] = [new Signer(), new Signer()];
  const mandate = bob.mandate(topic, keeper);
  const admits = async (peer, given) => (await peer.prove({ mandates: [shown(peer, given)] })).admitted;
  const peer = await visit(owner, topic, keeper.keeperHello);
  assert.ok(await admits(peer, mandate));
  assert.ok(!(await admits(peer, impostor.mandate(topic, keeper))));
  assert.ok(!(await admits(peer, bob.mandate(await topicOf(owner, await owner.line("topic", "create", "others")), keeper))));
  assert.ok(!(await admits(await visit(owner, topic, impostor.keeperHello), mandate)));
  assert.ok(!(await admits(await visit(owner, topic), mandate)));
  const replayed = await visit(owner, topic, keeper.keeperHello(peer.link));
  await until("the link with a replayed hello to end", () => replayed.link.ended);

  await owner.run(["topic", "update", "plans", "--remove", id]);
  assert.ok(!(await admits(peer, mandate)));
});

test("strangers' mandates do not push a reader's out of a keeper, which still has it after a restart", async (t) => {
  const world = new World(t);
  const keeper = await world.node("--keep", "16M");
  const owner = await person(world, keeper.address);
  const name = await owner.line("topic", "create", "plans", "--private");
  await owner.run(["pub", name, "kept", "--wait", "1"]);
  const [topic, signer] = [await topicOf(owner, name), await Signer.of(owner)];
  const flood = await visit(keeper, topic);
  const lasting = { key: flood.theirHello.keeps.key };
  for (let i = 0; i < 40; i++) await flood.send([KEEP, signer.key, { name: "plans", mandate: new Signer().mandate(topic, lasting) }]);
  assert.equal((await flood.prove({})).mandates.length, 16);

  await keeper.server.stop();
  await keeper.node(["--keep", "16M"]);
  const peer = await visit(keeper, topic);
  assert.ok(same(peer.theirHello.keeps.key, lasting.key));
  assert.ok((await peer.prove({})).mandates.some((each) => same(each, shown(peer, signer.mandate(topic, lasting)))));
});

test("a stranger's word neither takes a pointer from a keeper nor removes a reader", async (t) => {
  const { keeper, people: [alice, bob, carol] } = await town(new World(t), 3);
  const inbox = `chat.inbox.${carol.id}`;
  await alice.run(["pub", direct(alice, carol), "hello", "--wait", "1"]);
  const own = await visit(keeper, await topicOf(keeper, inbox));
  await own.tell([JOIN, DEPOSIT, ...NO_SUMMARY, { proofs: [(await Signer.of(carol)).proof(own)] }]);
  const [[[request]]] = await own.take(OFFER);
  const stranger = await visit(keeper, own.topic);
  await stranger.tell([JOIN, DEPOSIT, ...NO_SUMMARY]);
  await stranger.take(ACCEPT);
  await stranger.tell([TAKEN, [[request, request]]]);
  await stranger.tell([OFFER, [[request, true]]]);
  stranger.handlers[TAKEN] = () => assert.fail("the keeper believed it");
  assert.deepEqual(await stranger.take(WANT), [[]]);
  assert.equal((await keeper.show(inbox)).pending, 1);

  const name = await alice.line("topic", "create", "plans", "--allow", bob.id, "--private");
  await bob.node();
  await bob.run(["sync", name]);
  const liar = await visit(bob, await topicOf(bob, name));
  await liar.prove({});
  await alice.run(["topic", "update", name, "--reader", carol.id]);
  await liar.take(PROVE);
  await liar.tell([PROOF, false, { rules: Buffer.alloc(16, 1) }]);
  await liar.prove({});
  await bob.run(["pub", name, "still here"]);

  const forum = await alice.line("topic", "create", "forum", "--allow", "anyone");
  await bob.run(["sync", forum]);
  const member = await Peer.join(bob.address, await topicOf(bob, forum));
  t.after(() => member.close());
  await member.tell([LEAVE, UNPROVEN, []]);
  await member.take(PROVE);
  await member.tell([PROOF, false, { rules: Buffer.alloc(16, 1) }]);
  await member.prove({});
  await bob.run(["pub", forum, "still here"]);
});
