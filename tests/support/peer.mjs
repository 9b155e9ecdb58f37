// A peer that speaks SPEC.md's messages to a test's node, and says whatever the test tells it to.
import assert from "node:assert/strict";
import { decode, encode } from "@ipld/dag-cbor";
import { until } from "./alder.mjs";
import { NO_BYTES, block } from "./forge.mjs";
import { BULK, CONTROL, Link, dial, prefixed } from "./link.mjs";

export const [HELLO, KEEP_ALIVE, TOPIC, DHT, KEEP] = Array(5).keys();
export const CIRCUIT = 7;
export const [JOIN, ACCEPT, LEAVE, HAVE, GRAFT, PRUNE, SEALS, COMPARE, RANGES, FETCH] = Array(10).keys();
export const [REQUEST_TO_PUBLISH, OFFER, WANT] = [12, 13, 14];
export const [PROVE, PROOF, TAKEN] = [18, 19, 20];
export const [ALONE, DEPOSIT] = [2, 3];
export const UNPROVEN = 3;
export const NO_SUMMARY = [Buffer.alloc(16), NO_BYTES, NO_BYTES];
const KEEP_ALIVE_MS = 2000;
export const ALL_KEYS = [NO_BYTES, Buffer.alloc(40, 0xff)];

/** A node's counters, as `alder status` shows them. */
export async function counters(/** @type {import("./alder.mjs").Folder} */ node) {
  return (await node.json("status"))[0].counters;
}

export class Peer {
  #round = 0;
  /** The topic messages that have come and were not taken yet. @type {any[][]} */
  #inbox = [];
  /** By type: what to do with a topic message in place of keeping it. @type {Record<number, (...fields) => unknown>} */
  handlers = { [COMPARE]: (round, ranges) => this.tell([RANGES, round, ranges.map(() => [0])]) };
  /** By number: what to do with a message about that circuit. @type {Map<number, (kind: number, field) => void>} */
  circuits = new Map();

  constructor(/** @type {Link} */ link) {
    this.link = link;
    link.onMessage = (bytes) => this.#receive(decode(bytes));
    const timer = setInterval(() => this.theirHello && this.send([KEEP_ALIVE, true]), KEEP_ALIVE_MS);
    link.socket.on("close", () => clearInterval(timer));
  }

  /** Links to the node at an address or behind a circuit, and exchanges hellos, unless the node ends the link first. `hello` can be a function of the link. */
  static async meet(/** @type {string | import("node:stream").Duplex} */ way, hello = { version: 2 }) {
    const peer = new Peer(new Link(typeof way === "string" ? await dial(way) : way));
    const link = await peer.link.up;
    if (Buffer.compare(link.id, link.theirId) < 0) await until("a hello", () => peer.theirHello || link.ended);
    await peer.send([HELLO, typeof hello === "function" ? hello(link) : hello]);
    await until("a hello", () => peer.theirHello || link.ended);
    return peer;
  }

  /** Becomes the node's neighbour in a topic, as one that holds nothing. */
  static async join(/** @type {string} */ address, topic) {
    const peer = Object.assign(await Peer.meet(address), { topic });
    await peer.tell([JOIN, ALONE, ...NO_SUMMARY]);
    await peer.take(ACCEPT);
    return peer;
  }

  #receive([type, ...fields]) {
    if (type === HELLO) this.theirHello = fields[0];
    if (type === CIRCUIT) this.circuits.get(fields[0][1])?.(fields[0][0], fields[0][2]);
    if (type !== TOPIC) return;
    const [kind, ...rest] = fields[1];
    if (this.handlers[kind]) this.handlers[kind](...rest);
    else this.#inbox.push(fields[1]);
  }

  send(/** @type {unknown[]} */ message, lane = CONTROL) {
    return this.link.write(lane, prefixed(4, encode(message)));
  }

  tell(/** @type {unknown[]} */ message) {
    return this.send([TOPIC, this.topic.id.multihash.digest, message], message[0] === SEALS ? BULK : CONTROL);
  }

  push(/** @type {unknown[]} */ parcels) {
    return this.tell([SEALS, 0, false, parcels]);
  }

  /** Waits for a topic message of that type, and gives its fields. */
  async take(/** @type {number} */ type) {
    const find = () => this.#inbox.findIndex((message) => message[0] === type);
    await until(`a topic message of type ${type}`, () => find() >= 0 || this.link.ended);
    assert.ok(find() >= 0, `the link ended before a topic message of type ${type}`);
    return this.#inbox.splice(find(), 1)[0].slice(1);
  }

  /** Shows credentials, and gives the node's verdict and its own. */
  async prove(/** @type {object} */ credentials) {
    await this.tell([PROVE, credentials]);
    const [admitted, theirs] = await this.take(PROOF);
    return { admitted, ...theirs };
  }

  /** The node's standing seals, in order of key. */
  async fetch() {
    const seals = [];
    await this.tell([FETCH, ++this.#round, NO_BYTES, [ALL_KEYS]]);
    for (;;) {
      const [round, last, parcels] = await this.take(SEALS);
      if (round !== this.#round) continue;
      for (const [bundle] of parcels) seals.push(block(decode(decode(bundle)[0])));
      if (last) return seals;
    }
  }

  close() {
    this.link.socket.destroy();
  }
}
