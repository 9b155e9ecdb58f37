// A second implementation of SPEC.md's objects and history, sharing no code with alder: it reads an archive, checks
// every hash, signature and rule, and gives the replay. It leaves out retention's witnesses, and of the records it
// checks only the signatures.
import assert from "node:assert/strict";
import { createHash, createPublicKey, verify } from "node:crypto";
import { CarBlockIterator } from "@ipld/car";
import * as dagCbor from "@ipld/dag-cbor";
import { CID } from "multiformats/cid";
import * as Digest from "multiformats/hashes/digest";

const CLOCK_FREE_MAX = 2 ** 52;
const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/;

const cidOf = (bytes) => CID.createV1(dagCbor.code, Digest.create(0x12, createHash("sha256").update(bytes).digest()));
const same = (a, b) => Buffer.compare(a, b) === 0;
const sameLink = (a, b) => `${a}` === `${b}`;
const lists = (peers, peer) => peers.some((each) => same(each, peer));
const without = (object, field) => Object.fromEntries(Object.entries(object).filter(([name]) => name !== field));
const greatest = (items, order) => items.filter(Boolean).sort(order).at(-1);
const byKey = (a, b) => a.clock - b.clock || Buffer.compare(a.cid.bytes, b.cid.bytes);
const byVersion = (a, b) => a.metadata.version - b.metadata.version || Buffer.compare(a.cid.bytes, b.cid.bytes);

function decode(bytes) {
  const value = dagCbor.decode(bytes);
  assert.ok(same(dagCbor.encode(value), bytes), "not canonical");
  return value;
}

function holds(kind, signer, parts, signature) {
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: Buffer.from(signer).toString("base64url") } });
  return verify(null, Buffer.concat([Buffer.from(`alder/${kind}/1`), ...parts]), key, signature);
}

const certifies = (peer, device) => holds("device", peer, [peer, device.subarray(0, 32)], device.subarray(32));

/** By the peer's root, or by the device whose certificate the object has. */
function signed(kind, peer, unsigned, signature, device = unsigned.device ?? unsigned.metadata?.device) {
  if (device?.length !== 96) return holds(kind, peer, [dagCbor.encode(unsigned)], signature);
  return certifies(peer, device) && holds(kind, device.subarray(0, 32), [dagCbor.encode(unsigned)], signature);
}

const isRecord = (value) => Number.isInteger(value?.kind) && value.peer?.length === 32 && !value.after;

function recordHolds(record, topic) {
  const { kind, peer, certificate, revoked, signature } = record;
  if (kind === 0) return Object.keys(record).length === 3 && certifies(peer, certificate);
  if (kind === 1) return Object.keys(record).length === 4 && holds("revocation", peer, [peer, revoked], signature);
  return sameLink(record.topic, topic) && signed("record", peer, without(record, "signature"), signature);
}

const mayRead = ({ readers }, peer) => !readers || lists(readers.peers, peer);
const mayPublish = (rules, peer) => mayRead(rules, peer) && (!rules.allowedPublishers.enabled || lists(rules.allowedPublishers.peers, peer));

function mayRequest(rules, peer) {
  const { enabled, peers } = rules.requestToPublish;
  return enabled && (!peers.length || lists(peers, peer)) && mayRead(rules, peer);
}

const isDeletion = (value) => Boolean(value?.target && value.deleter && !value.metadata);

/** What the seal alone says of an event: the names by which it can be deleted, and its author. */
function listed(seal, index) {
  const item = seal.requests?.find((bytes) => bytes[0] === index);
  if (!item) return { names: [`${seal.events[index]}`], author: seal.publisher };
  const request = `${CID.createV1(dagCbor.code, Digest.create(0x12, item.subarray(1, 33)))}`;
  return { names: [`${seal.events[index]}`, request], request, author: item.subarray(33) };
}

/** The descriptor of an open topic. */
function derived(name) {
  const nobody = { enabled: false, peers: [] };
  const metadata = { created: "1970-01-01T00:00:00.000Z", protocolVersion: "1", version: 0, eventLinking: "LAST_SEEN", allowedPublishers: nobody, requestToPublish: nobody };
  const descriptor = { name, author: new Uint8Array(), parent: null, "#": {}, metadata };
  return { ...descriptor, cid: cidOf(dagCbor.encode(descriptor)) };
}

class History {
  seals = new Map();

  constructor(/** @type {Map<string, Uint8Array>} */ blocks) {
    this.blocks = blocks;
    const [[id, bytes]] = blocks;
    Object.assign(this, { id, topic: decode(bytes) });
    this.current = this.rootDescriptor = this.topic.author.length ? undefined : derived(this.topic.name);
  }

  isOwner(peer) {
    return same(peer, this.topic.author);
  }

  covers(deletion, seal, index) {
    const { names, author } = listed(seal, index);
    if (!names.includes(`${deletion.target}`) || !sameLink(deletion.topic, this.id)) return false;
    return (same(deletion.deleter, author) || this.isOwner(deletion.deleter)) && signed("deletion", deletion.deleter, without(deletion, "signature"), deletion.signature);
  }

  standingDeletions() {
    const mayDelete = ({ metadata }, peer) => this.isOwner(peer) || mayPublish(metadata, peer) || mayRequest(metadata, peer);
    return this.standing().flatMap((seal) => (seal.deletes ?? []).filter(({ deleter }) => mayDelete(seal.descriptor, deleter)));
  }

  broughtIn(seal, inherited) {
    assert.ok(this.isOwner(seal.publisher), "only the owner brings in a descriptor");
    const descriptor = decode(this.blocks.get(`${seal.descriptor}`));
    assert.ok(descriptor.name === this.topic.name && this.isOwner(descriptor.author), "a descriptor of another topic");
    assert.ok(signed("descriptor", descriptor.author, without(descriptor, "signature"), descriptor.signature), "forged descriptor");
    assert.ok(sameLink(descriptor.parent, inherited?.cid ?? null), "not a child of the inherited descriptor");
    assert.equal(descriptor.metadata.version, (inherited?.metadata.version ?? 0) + 1, "wrong version");
    return { ...descriptor, cid: seal.descriptor };
  }

  /** `deletions` are all that the archive has, standing or not. */
  admit(/** @type {CID} */ cid, seal, deletions) {
    assert.ok(sameLink(seal.topic, this.id), "a seal of another topic");
    assert.ok(signed("seal", seal.publisher, without(seal, "signature"), seal.signature), "forged seal");
    const after = seal.after.map((link) => this.seals.get(`${link}`) ?? assert.fail("a missing ancestor"));
    const latest = Math.max(0, ...after.map(({ clock }) => clock));
    assert.ok(seal.clock > latest && (seal.clock <= CLOCK_FREE_MAX || seal.clock === latest + 1), "invalid clock");

    const inherited = after.length ? greatest(after.map((each) => each.descriptor), byVersion) : this.rootDescriptor;
    const descriptor = sameLink(seal.descriptor, inherited?.cid) ? inherited : this.broughtIn(seal, inherited);
    const allowed = seal.events.length ? !descriptor.metadata.ephemeral && mayPublish(descriptor.metadata, seal.publisher) : this.isOwner(seal.publisher) || mayPublish(descriptor.metadata, seal.publisher);
    assert.ok(allowed, "the publisher is not allowed");
    const present = [...seal.events.keys()].filter((index) => this.blocks.has(`${seal.events[index]}`));
    const isExplained = (_, index) => present.includes(index) || deletions.some((deletion) => this.covers(deletion, seal, index));
    assert.ok(seal.events.every(isExplained) || (seal.ttl && !present.length), "missing events");

    const origin = cidOf(dagCbor.encode([seal.publisher, seal.carried ?? cid, seal.events]));
    const admitted = { ...seal, cid, origin, after, descriptor, present };
    admitted.lastSeen = greatest(after.map((each) => (each.events.length ? each : each.lastSeen)), byKey);
    this.seals.set(`${cid}`, admitted);
    this.current = greatest([this.current, descriptor], byVersion);
  }

  standing() {
    const builtOn = new Set();
    const stands = (seal) => builtOn.has(seal) || this.isOwner(seal.publisher) || mayPublish(this.current.metadata, seal.publisher);
    const newestFirst = [...this.seals.values()].sort(byKey).reverse();
    return newestFirst.filter((seal) => stands(seal) && seal.after.every((each) => builtOn.add(each))).reverse();
  }

  heads() {
    const standing = this.standing();
    const builtOn = new Set(standing.flatMap(({ after }) => after));
    return standing.filter((seal) => !builtOn.has(seal));
  }

  /** Throws unless the event is valid. Gives what tells it from every other: its request's id, or else its origin and index. */
  check(seal, index) {
    const event = decode(this.blocks.get(`${seal.events[index]}`));
    const [rules, { author, publisher, authorSignature, key, created, nonce }] = [seal.descriptor.metadata, event.metadata];
    assert.ok(sameLink(event.topic, this.id) && same(publisher, seal.publisher) && TIME.test(created) && nonce.length === 12);
    assert.equal(Boolean(key), Boolean(rules.readers));
    const chained = rules.eventLinking === "LAST_SEEN";
    if (chained && !seal.carried && (index > 0 || !seal.unlinked)) assert.ok(sameLink(event.parent, seal.events[index - 1] ?? seal.lastSeen?.events.at(-1) ?? null));
    assert.ok(same(author, publisher) || (authorSignature && mayRequest(rules, author)));
    const claim = listed(seal, index);
    assert.ok(!claim.request || (authorSignature && same(author, claim.author)));
    if (!authorSignature) return `${seal.origin}/${index}`;

    const request = { ...event, parent: chained ? null : event.parent, metadata: without(event.metadata, "publisher") };
    assert.ok(signed("request", author, { ...request, metadata: without(request.metadata, "authorSignature") }, authorSignature));
    const id = `${cidOf(dagCbor.encode(request))}`;
    assert.equal(claim.request ?? id, id);
    return id;
  }

  replay() {
    const [firstCopies, invalid, deletions] = [new Map(), [], this.standingDeletions()];
    for (const seal of this.standing()) {
      for (const index of seal.present) {
        const cid = seal.events[index];
        if (deletions.some((deletion) => this.covers(deletion, seal, index))) continue;
        try {
          const identity = this.check(seal, index);
          if (!firstCopies.has(identity)) firstCopies.set(identity, `${cid}`);
        } catch {
          invalid.push(`${cid}`);
        }
      }
    }
    return { events: [...firstCopies.values()], invalid };
  }
}

/** The CIDs of an archive's replay, and of its invalid events. Throws if a hash or a seal does not hold. */
export async function replayArchive(/** @type {Uint8Array} */ archive) {
  const reader = await CarBlockIterator.fromBytes(archive);
  const blocks = new Map();
  for await (const { cid, bytes } of reader) {
    assert.ok(cidOf(bytes).equals(cid), "a block does not hash to its CID");
    blocks.set(`${cid}`, bytes);
  }
  const allRoots = (await reader.getRoots()).map(String);
  assert.ok(allRoots.every((root) => blocks.has(root)), "cut short");
  const objectAt = (root) => decode(blocks.get(root));
  const roots = allRoots.filter((root) => !isRecord(objectAt(root)));

  const history = new History(blocks);
  assert.ok(allRoots.map(objectAt).filter(isRecord).every((record) => recordHolds(record, history.id)), "forged record");
  const [bodies, seals, deletions] = [new Set(), [], []];
  for (const [cid, bytes] of blocks) {
    const object = bodies.has(cid) ? {} : decode(bytes);
    deletions.push(...[object, ...(object.deletes ?? [])].filter(isDeletion));
    if (!object.after) continue;
    seals.push([CID.parse(cid), object]);
    for (const link of object.events) bodies.add(`${link}`);
  }
  for (const [cid, seal] of seals) history.admit(cid, seal, deletions);
  const heads = history.heads().map(({ cid }) => `${cid}`);
  assert.equal(roots[0], heads.at(-1) ?? history.id, "the first root is not the greatest head");
  assert.deepEqual(roots.slice(1).sort(), heads.slice(0, -1).sort(), "the roots are not the heads");
  return history.replay();
}
