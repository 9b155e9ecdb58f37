// The second implementation's part on values: the holders of a public topic's slots, from its history and kept writes.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { encode } from "@ipld/dag-cbor";
import { adminsOf, cidOf, decode, deviceOf, listed, mayPublish, mayRequest, revokes, runs, same, signed, without } from "./verifier.mjs";

const [LACKING, PRESENT, EXPIRING, EMPTY, DELETED] = [0, 1, 2, 3, 4];

export const slotOf = (/** @type {string} */ subject) => createHash("sha256").update("alder/slot/1").update(subject.normalize("NFC")).digest().subarray(0, 16);

/** Those that count by their stamp. */
function entriesOf({ values = [], events, clock }) {
  const hasForm = (item, i) => [24, 28, 32, 36, 40].includes(item.length) && item[0] < events.length && item[0] >= (values[i - 1]?.[0] ?? 0);
  const entries = (values.every(hasForm) ? values : []).map((item, i) => ({
    index: item[0],
    slot: Buffer.from(item.subarray(1, 17)),
    stamp: Buffer.concat([Buffer.alloc(1), item.subarray(17, 24)]).readBigUInt64BE(),
    vacates: item[0] === values[i - 1]?.[0],
  }));
  return entries.filter(({ stamp }) => stamp > 0 && stamp <= clock);
}

/** `write` has the event's `bytes`, or `isDeleted`, or `hasExpired`, or none of them. */
function describe(history, seal, entry, write) {
  if (entry.vacates) return { grade: EMPTY };
  if (!write.bytes) return { grade: write.isDeleted ? DELETED : write.hasExpired ? EXPIRING : LACKING };
  try {
    history.check({ ...seal, carried: true }, entry.index, write.bytes); // Any parent will do.
    const event = decode(write.bytes);
    assert.ok(["set", "unset"].includes(event.write) && same(slotOf(event.subject), entry.slot));
    return { grade: seal.ttl ? EXPIRING : PRESENT, event };
  } catch {
    return { grade: EMPTY };
  }
}

function* sealedWrites(history) {
  const deletions = history.standingDeletions();
  for (const seal of history.standing()) {
    if (history.verdict(seal, seal.publisher, deviceOf(seal)) === "void") continue;
    for (const [index, cid] of seal.events.entries()) {
      const isDeleted = deletions.some((deletion) => history.covers(deletion, seal, index));
      const bytes = isDeleted ? undefined : history.blocks.get(`${cid}`);
      const metadata = bytes && listed(seal, index).request && decode(bytes).metadata;
      if (metadata && history.verdict(seal, metadata.author, deviceOf(metadata)) === "void") continue;
      yield { seal, index, bytes, isDeleted, hasExpired: Boolean(seal.ttl) && !seal.present.length };
    }
  }
}

/** Says which kept writes and tombstones count. */
class Warrants {
  constructor(history) {
    const { records, current, topic } = history;
    const revocations = records.filter(({ kind }) => kind === 1);
    this.cuts = records.filter((cut) => cut.kind === 2 && revokes(revocations, cut.peer, cut.revoked) && !revokes(revocations, cut.peer, deviceOf(cut)));
    this.vouches = records.filter((vouch) => vouch.kind === 8 && !revokes(this.cuts, vouch.peer, deviceOf(vouch)));
    Object.assign(this, { current, owner: topic.author });
  }

  isEntitled = (peer) => runs(this.current, peer) || mayPublish(this.current.metadata, peer);

  isVouched(cid, mayVouch) {
    const lists = ({ vouched }) => Array.from({ length: vouched.length / 32 }, (_, i) => vouched.subarray(32 * i, 32 * i + 32)).some((each) => same(each, cid.multihash.digest));
    return this.vouches.some((vouch) => mayVouch(vouch.peer) && lists(vouch));
  }

  allowsDevice(cid, peer, key) {
    return !revokes(this.cuts, peer, key) || this.isVouched(cid, (voucher) => same(voucher, peer));
  }

  allowsTombstone(deletion) {
    const [cid, { deleter }] = [cidOf(encode(deletion)), deletion];
    if (!this.allowsDevice(cid, deleter, deviceOf(deletion))) return false;
    if (deletion.appointment && !adminsOf(this.current).some((admin) => same(admin, deleter))) return this.isVouched(cid, (peer) => same(peer, this.owner));
    return this.isEntitled(deleter) || mayRequest(this.current.metadata, deleter) || this.isVouched(cid, this.isEntitled);
  }

  allowsWrite({ seal, index, bytes, isDeleted, hasExpired }) {
    const { request, author } = listed(seal, index);
    const suspects = bytes ? [deviceOf(decode(bytes).metadata)] : isDeleted || hasExpired ? [] : this.cuts.map(({ revoked }) => revoked);
    return (this.isEntitled(seal.publisher) || this.isVouched(seal.cid, this.isEntitled)) && this.allowsDevice(seal.cid, seal.publisher, deviceOf(seal)) &&
      (!request || suspects.every((key) => this.allowsDevice(seal.cid, author, key)));
  }
}

function* keptWrites(history) {
  const warrants = new Warrants(history);
  for (const { kept, writes } of history.kept) {
    const bare = decode(kept);
    const descriptor = history.rootDescriptor ?? decode(history.blocks.get(`${bare.descriptor}`));
    assert.ok(signed("seal", bare.publisher, without(bare, "signature"), bare.signature) && mayPublish(descriptor.metadata, bare.publisher), "forged kept seal");
    const seal = { ...bare, cid: cidOf(kept), descriptor };
    for (const [index, timeLeft, content] of writes) {
      const [hasExpired, isEvent] = [Boolean(seal.ttl) && !timeLeft, content instanceof Uint8Array];
      assert.ok(!content || (isEvent ? cidOf(content).equals(seal.events[index]) : history.covers(content, seal, index)), "forged kept write");
      const has = !hasExpired && content;
      const write = { seal, index, hasExpired, bytes: has && isEvent && content, isDeleted: has && !isEvent && warrants.allowsTombstone(content) };
      if (warrants.allowsWrite(write)) yield write;
    }
  }
}

function markOf({ slot, stamp, digest, grade }) {
  const number = Buffer.alloc(8);
  number.writeBigUInt64BE((BigInt(grade) << 53n) + stamp);
  return Buffer.concat([slot, number.subarray(1), digest]);
}

/** The marks of the slots, and each subject's value as text. */
export function valuesOf(history) {
  const holders = new Map();
  const order = (a, b) => Number(a.stamp - b.stamp) || Buffer.compare(a.digest, b.digest) || a.grade - b.grade;
  for (const write of [...sealedWrites(history), ...keptWrites(history)]) {
    for (const entry of entriesOf(write.seal).filter(({ index }) => index === write.index)) {
      const offered = { ...entry, digest: write.seal.events[entry.index].multihash.digest, ...describe(history, write.seal, entry, write) };
      const held = holders.get(entry.slot.toString("hex"));
      if (!held || order(offered, held) > 0) holders.set(entry.slot.toString("hex"), offered);
    }
  }
  const sets = [...holders.values()].filter(({ event }) => event?.write === "set");
  return {
    marks: [...holders.values()].map(markOf),
    values: Object.fromEntries(sets.map(({ event }) => [event.subject.normalize("NFC"), `${Buffer.from(event.payload)}`])),
  };
}
