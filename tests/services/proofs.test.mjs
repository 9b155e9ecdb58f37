// The vouchers and proofs of owned addresses, against a peer that speaks the wire by itself.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { decode, encode } from "@ipld/dag-cbor";
import { until, World } from "../support/alder.mjs";
import { Signer } from "../support/credentials.mjs";
import { textOf } from "../support/devices.mjs";
import { NO_BYTES } from "../support/forge.mjs";
import { BULK, sha256 } from "../support/link.mjs";
import { DHT, Peer } from "../support/peer.mjs";

const CHANNEL = 6;
const [DATA, TAKEN, ASK, PRESENT, UNPROVEN] = [0, 1, 4, 5, 7];
const [FIND, FOUND, STORE] = [0, 1, 2];
const [PROVIDER, WATCHER] = [1, 2];
const [INITIATOR, RESPONDER] = [Buffer.of(0), Buffer.of(1)];
const joined = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part ?? [])));

function serviceOf(/** @type {Signer} */ owner, /** @type {string} */ name) {
  const text = Buffer.from(`@${textOf(owner.key)}/bus:${name}`);
  const digest = sha256(joined("alder service:", text));
  return { address: `@${textOf(owner.key)}/${name}`, text, digest, key: sha256(joined("alder owned service:", owner.key, digest)) };
}

const voucher = (signer, { key, digest }, node) => joined(signer.key, digest, signer.sign("alder/provider/1", key, node), signer.certificate);
const proof = (signer, part, { key }, link, role = INITIATOR) => joined(signer.key, signer.sign(`alder/${part}/1`, key, link.hash, role), signer.certificate);
const record = (kind, node, value = NO_BYTES, address = NO_BYTES, seconds = 600) => [kind, [node, address], false, seconds, 0, value];

class Visitor {
  /** @type {any[][]} */
  heard = [];
  /** @type {any[]} */
  found = [];
  #number = 0;

  static async meet(node, hello = undefined) {
    const visitor = new Visitor();
    visitor.peer = await Peer.meet(node.address, hello);
    visitor.link = visitor.peer.link;
    visitor.link.onMessage = (bytes) => {
      const [type, body] = decode(bytes);
      if (type === CHANNEL) visitor.heard.push(body);
      if (type === CHANNEL && body[0] === ASK && visitor.shows) visitor.peer.send([CHANNEL, [PRESENT, 0, body[2], NO_BYTES, visitor.shows]]);
      if (type === DHT && body.t === FIND) visitor.peer.send([DHT, { t: FOUND, k: body.k, q: body.q }]);
      if (type === DHT && body.t === FOUND) visitor.found.push(body);
    };
    return visitor;
  }

  /** Has the node hold the record, and gives those that it shows in return. */
  async announce({ key }, own) {
    const q = ++this.#number;
    await this.peer.send([DHT, { t: FIND, k: key, q, f: true, r: [own] }]);
    await until("an answer", () => this.found.some((found) => found.q === q));
    return this.found.find((found) => found.q === q).r ?? [];
  }

  /** Gives the kind of the answer. */
  async send(service, envelope, shown) {
    const number = ++this.#number;
    await this.peer.send([CHANNEL, [DATA, number, service, encode(envelope), ...(shown ? [shown] : [])]], BULK);
    const answer = () => this.heard.find(([kind, its]) => kind !== DATA && its === number);
    await until("an answer", answer);
    return answer()[0];
  }
}

test("a sender's proof holds for one address, from one end of one link", async (t) => {
  const node = await new World(t).node();
  const [owner, sender] = [await Signer.of(node), new Signer()];
  const [door, other] = [serviceOf(owner, "door"), serviceOf(owner, "other")];
  const handler = await node.start(["--json", "reply", "@me/door"]).waitForNote(/handling/);
  const [visitor, second] = [await Visitor.meet(node), await Visitor.meet(node)];
  const { link } = visitor;
  const good = proof(sender, "send", door, link);
  const send = (shown, text = "bad", by = visitor) => by.send(door.text, { body: Buffer.from(text) }, shown);
  assert.equal(await send(good, "root"), TAKEN);
  assert.equal(await send(good, "bad", second), UNPROVEN);
  const bad = {
    none: undefined,
    short: good.subarray(1),
    "another signature under a peer that was proven": joined(sender.key, randomBytes(64)),
    "another peer": joined(owner.key, good.subarray(32)),
    "another address": proof(sender, "send", other, link),
    "another part": proof(sender, "handle", door, link),
    "the other end": proof(sender, "send", door, link, RESPONDER),
    "an uncertified device": proof(Object.assign(new Signer().device(), { key: sender.key }), "send", door, link),
  };
  for (const [name, shown] of Object.entries(bad)) assert.equal(await send(shown), UNPROVEN, name);
  assert.equal(await send(proof(sender.device(), "send", door, link), "device"), TAKEN);
  await handler.waitForLines(2);
  assert.deepEqual(handler.json.map((each) => [each.text, each.sender]), [["root", textOf(sender.key)], ["device", textOf(sender.key)]]);
});

test("nothing goes to a handler before its proof, and only that node's reply counts", async (t) => {
  const node = await new World(t).node();
  const owner = new Signer();
  const door = serviceOf(owner, "door");
  const [bare, borrower, stranger, replayer, real] = await Promise.all(Array.from({ length: 5 }, () => Visitor.meet(node)));
  const vouched = ({ link }) => voucher(owner.device(), door, link.id);
  stranger.shows = proof(new Signer(), "handle", door, stranger.link);
  real.shows = replayer.shows = proof(owner, "handle", door, real.link);
  const impostors = [[bare, NO_BYTES], [borrower, vouched(real)], [stranger, vouched(stranger)], [replayer, vouched(replayer)]];
  const announceAll = () => Promise.all(impostors.map(([each, value]) => each.announce(door, record(PROVIDER, each.link.id, value))));
  await announceAll();
  assert.match((await node.run(["request", door.address, "secret"], { code: 1 })).stderr, /no handler/);

  await real.announce(door, record(PROVIDER, real.link.id, vouched(real)));
  await announceAll();
  const asking = node.start(["request", door.address, "secret"]);
  await until("the message", () => real.heard.some(([kind]) => kind === DATA));
  const { from, id } = decode(real.heard.find(([kind]) => kind === DATA)[3]);
  for (const [each, text] of [[stranger, "forged"], [real, "genuine"]]) await each.send(Buffer.from("bus-reply"), { to: from, answers: id, body: Buffer.from(text) });
  assert.equal((await asking.exited()).stdout, "genuine\n");
  assert.deepEqual(impostors.map(([each]) => [...new Set(each.heard.map(([kind]) => kind).filter((kind) => kind !== TAKEN))]), [[], [], [ASK], [ASK]]);
});

test("a holder lets no impostor's record, nor a repeated one, push out a vouched one", async (t) => {
  const holder = await new World(t).node();
  const owner = new Signer();
  const door = serviceOf(owner, "door");
  // Nobody watches for these records, so the addresses in them are never dialled.
  const address = (/** @type {number} */ port) => Buffer.of(127, 0, 0, 1, port >> 8, port & 0xff);
  const visitor = await Visitor.meet(holder);
  const real = randomBytes(32);
  const store = (records) => visitor.peer.send([DHT, { t: STORE, k: door.key, r: records }]);
  await store([record(PROVIDER, real, voucher(owner, door, real), address(1), 300)]);
  const values = [() => NO_BYTES, () => voucher(owner, door, real), (node) => voucher(new Signer(), door, node), (node) => voucher(owner, door, node)];
  const [flood, nodes] = [[], Array.from({ length: 70 * values.length }, () => randomBytes(32))];
  for (const [i, node] of nodes.entries()) flood.push(record(PROVIDER, node, values[i % values.length](node), address(2 + i)));
  await store(flood);
  const shown = (await visitor.announce(door, record(WATCHER, visitor.link.id))).filter((each) => each[5].length > 0);
  assert.ok(shown.some(([, [node]]) => real.equals(node)));
  assert.equal(shown.length, 64);
  for (const [, [node], , , , value] of shown) assert.deepEqual(Buffer.from(value), voucher(owner, door, node));
});
