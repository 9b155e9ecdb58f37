// A second implementation of SPEC.md's objects and history, sharing no code with alder: it reads an archive, checks
// every hash, signature and rule, and gives the replay. It leaves out retention's witnesses and encryption.
import assert from "node:assert/strict";
import { createHash, createPublicKey, verify } from "node:crypto";
import { CarBlockIterator } from "@ipld/car";
import * as dagCbor from "@ipld/dag-cbor";
import { CID } from "multiformats/cid";
import * as Digest from "multiformats/hashes/digest";

const CLOCK_FREE_MAX = 2 ** 52;
const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/;

export const cidOf = (bytes) => CID.createV1(dagCbor.code, Digest.create(0x12, createHash("sha256").update(bytes).digest()));
export const same = (a, b) => Buffer.compare(a, b) === 0;
const sameLink = (a, b) => `${a}` === `${b}`;
const lists = (peers, peer) => peers.some((each) => same(each, peer));
export const without = (object, field) => Object.fromEntries(Object.entries(object).filter(([name]) => name !== field));
const greatest = (items, order) => items.filter(Boolean).sort(order).at(-1);
const byKey = (a, b) => a.clock - b.clock || Buffer.compare(a.cid.bytes, b.cid.bytes);
const byVersion = (a, b) => Number(rankOf(a) - rankOf(b)) || Buffer.compare(a.cid.bytes, b.cid.bytes);

const NO_KEY = new Uint8Array();
export const deviceOf = ({ device }) => (device?.length === 32 + 64 ? device.subarray(0, 32) : NO_KEY);
const sameValue = (a, b) => same(dagCbor.encode(a), dagCbor.encode(b));
export const adminsOf = ({ metadata }) => metadata.admins ?? [];
export const runs = (descriptor, peer) => same(peer, descriptor.author) || lists(adminsOf(descriptor), peer);
export const revokes = (revocations, peer, key) => revocations.some((each) => same(each.peer, peer) && same(each.revoked, key));
const ownersEntries = ({ author, metadata }) => (metadata.revoked ?? []).filter(({ peer }) => same(peer, author));

function rankOf(descriptor) {
  const { revoked = [], term = 0, version } = descriptor.metadata;
  const ofOwner = ownersEntries(descriptor).length;
  return (BigInt(ofOwner) << 53n) + (BigInt(term) << 40n) + (BigInt(revoked.length - ofOwner) << 32n) + BigInt(Math.min(version, 2 ** 32 - 1));
}

/** What the charter's signature covers. */
function charterOf(descriptor) {
  const { name, author, metadata: rules } = descriptor;
  const requesting = rules.requestToPublish.enabled ? 2 - Math.sign(rules.requestToPublish.peers.length) : 0;
  const optional = Object.entries({ retain: rules.retain, features: rules.features, history: rules.readers?.history, under: rules.readers?.under });
  return {
    name, author, requesting, admins: adminsOf(descriptor), term: rules.term ?? 0, eventLinking: rules.eventLinking, ephemeral: Boolean(rules.ephemeral),
    revoked: ownersEntries(descriptor), private: Boolean(rules.readers), publishing: rules.allowedPublishers.enabled ? 1 : 2,
    ...Object.fromEntries(optional.filter(([, value]) => value !== undefined)),
  };
}

export function decode(bytes) {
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
export function signed(kind, peer, unsigned, signature, device = unsigned.device ?? unsigned.metadata?.device) {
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

function appoints({ device, signature }, owner, topic, admin) {
  const key = device ? certifies(owner, device) && deviceOf({ device }) : owner;
  return key && holds("admin", key, [CID.parse(`${topic}`).multihash.digest, admin], signature);
}

function checkDescriptor(descriptor, topic) {
  const { author, signer = author, metadata: { charter, appointments, revoked = [], readers } } = descriptor;
  const admins = adminsOf(descriptor);
  assert.ok(runs(descriptor, signer) && signed("descriptor", signer, without(descriptor, "signature"), descriptor.signature), "forged descriptor");
  assert.ok(revoked.every((each) => each.kind === 1 && recordHolds(each)), "forged revocation");
  assert.ok(!revokes(revoked, signer, deviceOf(descriptor)) && !revokes(revoked, author, deviceOf(charter ?? {})), "signed by a device that it revokes");
  assert.ok(!readers || [author, ...admins].every((peer) => lists(readers.peers, peer)), "the owner or an admin is no reader");
  if (!admins.length) return;
  assert.ok(signed("charter", author, charterOf(descriptor), charter.signature, charter.device), "forged charter");
  assert.ok(admins.every((admin, i) => appoints({ ...charter, signature: appointments[i] }, author, topic, admin)), "forged appointment");
}

function checkFollows(next, inherited) {
  const [now, before] = [next.metadata, inherited.metadata];
  const isChild = sameLink(next.parent, inherited.cid) && now.version === before.version + 1 && rankOf(next) > rankOf(inherited);
  assert.ok(isChild || rankOf(next) >> 32n > rankOf(inherited) >> 32n, "not a child of the inherited descriptor");
  const keepsKind = !now.ephemeral === !before.ephemeral && (now.readers || !before.readers);
  assert.ok(keepsKind || ownersEntries(next).length > ownersEntries(inherited).length, "another kind of topic");
  if (now.readers?.since) {
    const { peers, since, back = [], history } = now.readers;
    assert.ok(isChild && sameLink(since, before.readers.since ?? inherited.cid) && sameValue(back, before.readers.back ?? []), "wrong era");
    assert.ok(before.readers.peers.every((peer) => lists(peers, peer)) && (!history || peers.length === before.readers.peers.length), "wrong era");
  }
  if (!next.signer) return;
  const staysIn = (rule) => before[rule].peers.every((peer) => !runs(inherited, peer) || lists(now[rule].peers, peer));
  const mayList = ({ peer, revoked }) => runs(inherited, peer) || revokes(before.revoked ?? [], peer, revoked);
  const keepsOwners = sameValue(charterOf(next), charterOf(inherited)) && sameValue(next["#"], inherited["#"]);
  assert.ok(keepsOwners && staysIn("allowedPublishers") && staysIn("requestToPublish") && (now.revoked ?? []).every(mayList), "more than an admin may change");
}

const mayRead = ({ readers }, peer) => !readers || lists(readers.peers, peer);
export const mayPublish = (rules, peer) => mayRead(rules, peer) && (!rules.allowedPublishers.enabled || lists(rules.allowedPublishers.peers, peer));

export function mayRequest(rules, peer) {
  const { enabled, peers } = rules.requestToPublish;
  return enabled && (!peers.length || lists(peers, peer)) && mayRead(rules, peer);
}

const isDeletion = (value) => Boolean(value?.target && value.deleter && !value.metadata);

/** What the seal alone says of an event: the names by which it can be deleted, and its author. */
export function listed(seal, index) {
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
  records = [];
  kept = [];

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
    const { deleter, appointment } = deletion;
    const may = appointment ? appoints(appointment, this.topic.author, this.id, deleter) : same(deleter, author) || this.isOwner(deleter);
    return may && signed("deletion", deleter, without(deletion, "signature"), deletion.signature);
  }

  /** The verdict on the work in a seal by that peer's device: "kept", "in doubt" or "void". */
  verdict(seal, peer, key) {
    const revocations = this.records.filter(({ kind }) => kind === 1);
    if (!revokes(revocations, peer, key)) return "kept";
    const cuts = this.records.filter((cut) => cut.kind === 2 && revokes([cut], peer, key) && !revokes(revocations, peer, deviceOf(cut)));
    const heads = cuts.flatMap((cut) => cut.heads).map((head) => ({
      clock: Number(Buffer.from(head).readBigUInt64BE()),
      cid: CID.createV1(dagCbor.code, Digest.create(0x12, head.subarray(8))),
    }));
    const reached = new Set(heads.map(({ cid }) => this.seals.get(`${cid}`)).filter(Boolean));
    for (const each of reached) each.after.forEach((parent) => reached.add(parent));
    if (reached.has(seal)) return "kept";
    return !cuts.length || heads.some((head) => !this.seals.has(`${head.cid}`) && byKey(head, seal) >= 0) ? "in doubt" : "void";
  }

  /** Of the seal, and of the object in it that this peer signed. */
  verdicts(seal, peer, object) {
    return [this.verdict(seal, seal.publisher, deviceOf(seal)), this.verdict(seal, peer, deviceOf(object))];
  }

  standingDeletions() {
    const stands = (seal, deletion) => {
      const [{ deleter, appointment }, named] = [deletion, seal.descriptor];
      if (this.verdicts(seal, deleter, deletion).some((verdict) => verdict !== "kept")) return false;
      if (appointment) return lists(adminsOf(named), deleter) && lists(adminsOf(this.current), deleter);
      return runs(named, deleter) || mayPublish(named.metadata, deleter) || mayRequest(named.metadata, deleter);
    };
    return this.standing().flatMap((seal) => (seal.deletes ?? []).filter((deletion) => stands(seal, deletion)));
  }

  broughtIn(seal, inherited) {
    const descriptor = decode(this.blocks.get(`${seal.descriptor}`));
    assert.ok(same(seal.publisher, descriptor.signer ?? descriptor.author) && same(deviceOf(seal), deviceOf(descriptor)), "only its signer brings in a descriptor");
    assert.ok(descriptor.name === this.topic.name && this.isOwner(descriptor.author), "a descriptor of another topic");
    checkDescriptor(descriptor, this.id);
    if (inherited) checkFollows(descriptor, inherited);
    else assert.ok(descriptor.metadata.version === 1 && !descriptor.parent && !descriptor.signer, "not a first version");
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
    const allowed = seal.events.length ? !descriptor.metadata.ephemeral && mayPublish(descriptor.metadata, seal.publisher) : runs(descriptor, seal.publisher) || mayPublish(descriptor.metadata, seal.publisher);
    assert.ok(allowed, "the publisher is not allowed");
    const present = [...seal.events.keys()].filter((index) => this.blocks.has(`${seal.events[index]}`));
    const isExplained = (_, index) => present.includes(index) || deletions.some((deletion) => this.covers(deletion, seal, index));
    assert.ok(seal.events.every(isExplained) || (seal.ttl && !present.length), "missing events");

    const origin = cidOf(dagCbor.encode([seal.publisher, seal.carried ?? cid, seal.events]));
    const admitted = { ...seal, cid, origin, after, descriptor, present, bringsIn: descriptor !== inherited };
    admitted.lastSeen = greatest(after.map((each) => (each.events.length ? each : each.lastSeen)), byKey);
    this.seals.set(`${cid}`, admitted);
    this.current = greatest([this.current, descriptor], byVersion);
  }

  standing() {
    const builtOn = new Set();
    const isAllowed = ({ publisher }) => runs(this.current, publisher) || mayPublish(this.current.metadata, publisher);
    const stands = (seal) => builtOn.has(seal) || (isAllowed(seal) && (seal.bringsIn || this.verdict(seal, seal.publisher, deviceOf(seal)) !== "void"));
    const newestFirst = [...this.seals.values()].sort(byKey).reverse();
    return newestFirst.filter((seal) => stands(seal) && seal.after.every((each) => builtOn.add(each))).reverse();
  }

  heads() {
    const standing = this.standing();
    const builtOn = new Set(standing.flatMap(({ after }) => after));
    return standing.filter((seal) => !builtOn.has(seal));
  }

  /** Throws unless the event is valid. Gives what tells it from every other: its request's id, or else its origin and index. */
  check(seal, index, bytes = this.blocks.get(`${seal.events[index]}`)) {
    const event = decode(bytes);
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
          const { metadata } = decode(this.blocks.get(`${cid}`));
          if (this.verdicts(seal, metadata.author, metadata).includes("void")) continue;
          if (!firstCopies.has(identity)) firstCopies.set(identity, `${cid}`);
        } catch {
          invalid.push(`${cid}`);
        }
      }
    }
    return { events: [...firstCopies.values()], invalid };
  }
}

/** Throws if a hash or a seal does not hold. */
export async function readHistory(/** @type {Uint8Array} */ archive) {
  const reader = await CarBlockIterator.fromBytes(archive);
  const blocks = new Map();
  for await (const { cid, bytes } of reader) {
    assert.ok(cidOf(bytes).equals(cid), "a block does not hash to its CID");
    blocks.set(`${cid}`, bytes);
  }
  const allRoots = (await reader.getRoots()).map(String);
  assert.ok(allRoots.every((root) => blocks.has(root)), "cut short");
  const objectAt = (root) => decode(blocks.get(root));
  const roots = allRoots.filter((root) => !isRecord(objectAt(root)) && !objectAt(root).end);

  const history = new History(blocks);
  history.records = allRoots.map(objectAt).filter(isRecord);
  assert.ok(history.records.every((record) => recordHolds(record, history.id)), "forged record");
  const [bodies, seals, deletions] = [new Set(), [], []];
  for (const [cid, bytes] of blocks) {
    const object = bodies.has(cid) ? {} : decode(bytes);
    if (object.kept && Object.keys(object).length === 2) history.kept.push(object);
    deletions.push(...[object, ...(object.deletes ?? [])].filter(isDeletion));
    if (!object.after) continue;
    seals.push([CID.parse(cid), object]);
    for (const link of object.events) bodies.add(`${link}`);
  }
  for (const [cid, seal] of seals) history.admit(cid, seal, deletions);
  const heads = history.heads().map(({ cid }) => `${cid}`);
  assert.equal(roots[0], heads.at(-1) ?? history.id, "the first root is not the greatest head");
  assert.deepEqual(roots.slice(1).sort(), heads.slice(0, -1).sort(), "the roots are not the heads");
  return history;
}

/** The CIDs of an archive's replay, and of its invalid events. */
export async function replayArchive(/** @type {Uint8Array} */ archive) {
  return (await readHistory(archive)).replay();
}
