// alder and the verifier must agree on the holders of slots, whatever a node retains and however the writes came to it.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { decode } from "@ipld/dag-cbor";
import { carry, offline, readCar, writeCar } from "../history/support.mjs";
import { World } from "../support/alder.mjs";
import { Author, block } from "../support/forge.mjs";
import { slotOf, valuesOf } from "./values.mjs";
import { readHistory } from "./verifier.mjs";

function entry(index, subject, stamp) {
  const number = Buffer.alloc(8);
  number.writeBigUInt64BE(BigInt(stamp));
  return Buffer.concat([Buffer.from([index]), slotOf(subject), number.subarray(1)]);
}

/** An owned topic from which a writer has been removed. */
class Shop {
  owner = new Author();
  writer = new Author();
  blocks = [];
  heads = [];
  records = [];

  constructor() {
    const allowing = (...authors) => ({ allowedPublishers: { enabled: true, peers: authors.map(({ key }) => key).sort(Buffer.compare) } });
    this.first = this.rules = this.owner.rules("shop", null, allowing(this.owner, this.writer));
    this.second = this.owner.rules("shop", this.first, allowing(this.owner));
    this.blocks.push(block({ name: "shop", author: this.owner.key }), this.first.version, this.second.version);
    this.name = `@${this.owner.id}/shop`;
    this.add(this.owner.seal(this.rules, [], []));
  }

  add(seal, ...events) {
    this.blocks.push(seal, ...events);
    this.heads = [seal];
  }

  #write(author, rules, subject, text, stamp, { listedAs = subject, ...fields }) {
    const event = author.event(rules, text ?? "", null, { subject, write: text === null ? "unset" : "set" });
    return [author.seal(rules, this.heads, [event], { values: [entry(0, listedAs, stamp)], ...fields }), event];
  }

  write(author, subject, text, stamp, fields = {}) {
    const [seal, event] = this.#write(author, this.rules, subject, text, stamp, fields);
    this.add(seal, event);
    return event;
  }

  /** A write that no seal of the history lists. */
  keep(author, subject, text, stamp, { deleter, voucher } = {}) {
    const [seal, event] = this.#write(author, this.first, subject, text, stamp, {});
    this.blocks.push(block({ kept: seal.bytes, writes: [[0, 0, deleter?.deletion(this.first, event.cid).value ?? event.bytes]] }));
    if (voucher) this.records.push(voucher.record(this.first, 8, { vouched: seal.cid.multihash.digest }));
  }

  archive() {
    return writeCar([...this.heads, ...this.records].map(({ cid }) => cid), [...this.blocks, ...this.records]);
  }
}

function stockedShop() {
  const shop = new Shop();
  const { owner, writer } = shop;
  shop.write(owner, "tea", "103", 20);
  shop.write(writer, "tea", "120", 30);
  shop.records.push(owner.record(shop.first, 8, { vouched: shop.heads[0].cid.multihash.digest }));
  shop.write(owner, "tea", "a lesser stamp", 25);
  shop.write(owner, "tea", "a stamp past the clock", 2 ** 52);
  shop.write(owner, "cafe\u0301", "7", 1);
  shop.write(owner, "milk", "2", 1);
  shop.write(owner, "milk", null, 2);
  shop.write(owner, "salt", "1", 1);
  shop.write(owner, "pepper", "in the wrong slot", 2, { listedAs: "salt" });
  shop.write(owner, "offer", "today", 1, { ttl: 3600000 });
  const secret = shop.write(owner, "secret", "hunter2", 1);
  shop.add(owner.seal(shop.rules, shop.heads, [], { deletes: [owner.deletion(shop.rules, secret.cid).value] }));
  shop.rules = shop.second;
  shop.add(owner.seal(shop.rules, shop.heads, []));
  shop.keep(owner, "rice", "4", 1);
  shop.keep(owner, "oats", "regretted", 1, { deleter: owner });
  shop.keep(writer, "jam", "vouched for", 1, { voucher: owner });
  shop.keep(writer, "jam", "backdated", 2);
  shop.keep(writer, "figs", "deleted too late", 1, { voucher: owner, deleter: writer });
  shop.write(owner, "last", "word", 1);
  return shop;
}

const inventoryOf = async (folder) => (await folder.run(["inventory", "-"])).bytes;

async function assertHolds(folder, marks) {
  const held = Buffer.from(decode(await inventoryOf(folder)).inventory[0][2]);
  assert.deepEqual(marks.filter((mark) => !held.includes(createHash("sha256").update(mark).digest().subarray(0, 12))), []);
  await folder.run(["verify"]);
}

test("a full node, one with a window, and those that import from it hold what the verifier finds", async (t) => {
  const world = new World(t);
  const shop = stockedShop();
  const input = shop.archive();
  const { marks, values } = valuesOf(await readHistory(input));
  assert.deepEqual(values, { tea: "120", "caf\u00e9": "7", offer: "today", rice: "4", jam: "vouched for", last: "word" });
  assert.equal(marks.length, 11);

  const [full, narrow, newcomer] = [offline(world), offline(world), offline(world)];
  for (const folder of [full, narrow]) await folder.run(["import", "-"], { input });
  await narrow.run(["topic", "join", shop.name, "--retain", "1B"]);
  assert.equal((await narrow.log(shop.name)).length, 1);
  await carry(shop.name, narrow, newcomer);
  for (const folder of [full, narrow, newcomer]) await assertHolds(folder, marks);

  const window = (await narrow.run(["export", shop.name, "-"])).bytes;
  assert.ok(!window.includes("hunter2") && !window.includes("backdated"));
  const { roots, blocks } = readCar(window);
  await offline(world).run(["import", "-"], { input: writeCar(roots, blocks.slice(0, -1)), code: 3 });
});

test("an archive made for an inventory has only the writes that the other folder lacks, also below its floor", async (t) => {
  const world = new World(t);
  const shop = stockedShop();
  const [full, narrow] = [offline(world), offline(world)];
  await narrow.run(["import", "-"], { input: shop.archive() });
  await narrow.run(["topic", "join", shop.name, "--retain", "1B"]);
  const [last, firstSeal] = [shop.heads[0], shop.blocks[3]];
  [shop.heads, shop.rules] = [[firstSeal], shop.first];
  shop.write(shop.owner, "late", "below the floor", 1, { clock: firstSeal.value.clock + 1 });
  shop.heads.unshift(last);
  shop.keep(shop.owner, "honey", "9", 1);
  await full.run(["import", "-"], { input: shop.archive() });

  const path = `${full.path}.inventory`;
  writeFileSync(path, await inventoryOf(narrow));
  const input = (await full.run(["export", shop.name, "-", "--lacking", path])).bytes;
  assert.equal(readCar(input).blocks.filter(({ value }) => value.kept).length, 2);
  await narrow.run(["import", "-"], { input });
  await assertHolds(narrow, valuesOf(await readHistory(shop.archive())).marks);
});
