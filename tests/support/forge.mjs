// Makes events, seals and deletions as SPEC.md describes them. Any field can be overridden, so it makes wrong ones too.
import { generateKeyPairSync, randomBytes, sign } from "node:crypto";
import { encode } from "@ipld/dag-cbor";
import { base58btc } from "multiformats/bases/base58";
import { CID } from "multiformats/cid";
import { rawKey, sha256 } from "./link.mjs";

export const NO_BYTES = new Uint8Array();

/** @typedef {{ value: any, bytes: Uint8Array, cid: CID }} Block */

/** @returns {Block} */
export function block(value) {
  const bytes = encode(value);
  return { value, bytes, cid: CID.decode(Buffer.concat([Buffer.from("01711220", "hex"), sha256(bytes)])) };
}

/** What seals name: the `id` of an open topic and its derived `descriptor`. */
export function openTopic(/** @type {string} */ name) {
  const rule = { enabled: false, peers: [] };
  const metadata = {
    created: "1970-01-01T00:00:00.000Z",
    protocolVersion: "1",
    version: 0,
    allowedPublishers: rule,
    requestToPublish: rule,
    eventLinking: "LAST_SEEN",
  };
  return { id: block({ name, author: NO_BYTES }).cid, descriptor: block({ name, author: NO_BYTES, parent: null, "#": {}, metadata }).cid };
}

/** A seal's key, as messages carry it. */
export function sealKey(/** @type {Block} */ { value, cid }) {
  const clock = Buffer.alloc(8);
  clock.writeBigUInt64BE(BigInt(value.clock));
  return Buffer.concat([clock, cid.multihash.digest]);
}

/** A seal and its bodies, as an item of a `seals` message. */
export function parcel(/** @type {Block & { bodies: Uint8Array[] }} */ seal, bodies = seal.bodies) {
  return [encode([seal.bytes, NO_BYTES, bodies]), 0, 0, []];
}

export class Author {
  #keys = generateKeyPairSync("ed25519");
  key = rawKey(this.#keys.publicKey);
  id = base58btc.baseEncode(Buffer.concat([Buffer.from("002408011220", "hex"), this.key]));

  event(topic, /** @type {string | Uint8Array} */ payload, /** @type {CID | null} */ parent = null, fields = {}) {
    const metadata = { author: this.key, publisher: this.key, created: new Date().toISOString(), nonce: randomBytes(12) };
    return block({ topic: topic.id, parent, payload: Buffer.from(payload), metadata, ...fields });
  }

  /** One event for each payload, each the parent of the next. */
  chain(topic, /** @type {(string | Uint8Array)[]} */ payloads, /** @type {CID | null} */ parent = null) {
    return payloads.map((payload) => {
      const event = this.event(topic, payload, parent);
      parent = event.cid;
      return event;
    });
  }

  #signed(/** @type {string} */ kind, bare) {
    return block({ ...bare, signature: sign(null, Buffer.concat([Buffer.from(`alder/${kind}/1`), encode(bare)]), this.#keys.privateKey) });
  }

  /** The next version of an owned topic's rules, or without a parent the first. It is what seals name, as `openTopic` is. */
  rules(/** @type {string} */ name, /** @type {{ version: Block } | null} */ parent = null, fields = {}) {
    const rule = { enabled: false, peers: [] };
    const version = (parent?.version.value.metadata.version ?? 0) + 1;
    const metadata = { created: new Date().toISOString(), protocolVersion: "1", version, allowedPublishers: rule, requestToPublish: rule, eventLinking: "CUSTOM", ...fields };
    const signed = this.#signed("descriptor", { name, author: this.key, parent: parent?.version.cid ?? null, "#": {}, metadata });
    return { id: block({ name, author: this.key }).cid, descriptor: signed.cid, version: signed };
  }

  /** Its `value` goes into a seal's `deletes`, or among the bodies as a tombstone. */
  deletion(topic, /** @type {CID} */ target) {
    return this.#signed("deletion", { topic: topic.id, target, deleter: this.key });
  }

  /** Of any kind but a certificate or a revocation. */
  record(topic, /** @type {number} */ kind, fields = {}) {
    return this.#signed("record", { ...fields, kind, topic: topic.id, peer: this.key });
  }

  certificate(/** @type {Uint8Array} */ device) {
    const signature = sign(null, Buffer.concat([Buffer.from("alder/device/1"), this.key, device]), this.#keys.privateKey);
    return block({ kind: 0, peer: this.key, certificate: Buffer.concat([device, signature]) });
  }

  revocation(/** @type {Uint8Array} */ revoked) {
    const signature = sign(null, Buffer.concat([Buffer.from("alder/revocation/1"), this.key, revoked]), this.#keys.privateKey);
    return block({ kind: 1, peer: this.key, revoked, signature });
  }

  seal(topic, /** @type {Block[]} */ after, /** @type {Block[]} */ events, fields = {}) {
    const bare = {
      topic: topic.id,
      descriptor: topic.descriptor,
      publisher: this.key,
      after: after.map(({ cid }) => cid).sort((a, b) => Buffer.compare(a.bytes, b.bytes)),
      clock: Math.max(Date.now() * 1000, ...after.map(({ value }) => value.clock + 1)),
      events: events.map(({ cid }) => cid),
      ...fields,
    };
    return { ...this.#signed("seal", bare), bodies: events.map(({ bytes }) => bytes) };
  }
}
