// Archives: what other IPLD tools make of them, and what import makes of damaged ones.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CarIndexer, CarReader } from "@ipld/car";
import * as dagCbor from "@ipld/dag-cbor";
import { CID } from "multiformats/cid";
import { sha256 } from "multiformats/hashes/sha2";
import { World, numbered, sameLog } from "../support/alder.mjs";

/** A topic with two versions of its rules and every kind of event, and its archive. */
async function exported(t) {
  const world = new World(t);
  const owner = await world.node("--offline");
  const guest = await owner.line("id", "new", "guest");
  const topic = await owner.line("topic", "create", "stick");
  await owner.publish(topic, numbered("early", 300));
  await owner.run(["topic", "update", topic, "--requests", guest]);
  await owner.run(["pub", topic, "asked for", "--as", "guest", "--timeout", "60"]);
  await owner.run(["pub", topic, "dressed", "--subject", "a/b", "--header", "zz=1", "--header", "é=2", "--ttl", "3600"]);
  const file = join(world.path, "stick.car");
  await owner.run(["export", topic, file]);
  const stranger = () => Object.assign(world.folder(), { args: ["--offline"] });
  return { owner, topic, file, stranger, bytes: readFileSync(file), events: await owner.log(topic) };
}

test("@ipld/car reads an export, and @ipld/dag-cbor re-encodes every block to the same bytes and CID", async (t) => {
  const { owner, bytes, events } = await exported(t);
  const archive = await CarReader.fromBytes(bytes);
  const cids = new Set();
  for await (const block of archive.blocks()) {
    const again = dagCbor.encode(dagCbor.decode(block.bytes));
    assert.ok(Buffer.from(again).equals(block.bytes), `${block.cid} re-encodes differently`);
    assert.equal(`${CID.createV1(dagCbor.code, await sha256.digest(again))}`, `${block.cid}`);
    cids.add(`${block.cid}`);
  }
  for (const root of await archive.getRoots()) assert.ok(cids.has(`${root}`));
  for (const { cid, seal } of events) assert.ok(cids.has(cid) && cids.has(seal));
  const last = events.at(-1).cid;
  assert.ok((await owner.run(["get", last, "--raw"])).bytes.equals((await archive.get(CID.parse(last))).bytes));
});

test("an import gives the same replay, and a second one adds nothing", async (t) => {
  const { owner, topic, file, stranger, events } = await exported(t);
  const other = stranger();
  const counts = async () => (({ new: added, known, withdrawn, refused }) => [added, known, withdrawn, refused])((await other.json("import", file))[0]);
  assert.deepEqual(await counts(), [events.length, 0, 0, 0]);
  assert.deepEqual(await counts(), [0, events.length, 0, 0]);
  await sameLog([owner, other], topic, events.length);
  await other.run(["verify"]);
});

test("a truncated or altered archive exits 3, names the block, and adds nothing unverified", async (t) => {
  const { topic, file, stranger, bytes, events } = await exported(t);
  const blocks = [];
  for await (const block of await CarIndexer.fromBytes(bytes)) blocks.push(block);
  const target = blocks.find(({ cid }) => `${cid}` === events.at(-2).cid);
  const altered = Buffer.from(bytes);
  altered[bytes.indexOf("asked for")] ^= 1;
  const lastSeal = blocks.find(({ cid }) => `${cid}` === events.at(-1).seal);
  const cases = [
    { damaged: altered, named: target.cid, missing: events.at(-2) },
    { damaged: bytes.subarray(0, target.blockOffset + 20), named: target.cid, missing: events.at(-2) },
    { damaged: bytes.subarray(0, lastSeal.offset), named: lastSeal.cid, missing: events.at(-1) },
  ];
  for (const { damaged, named, missing } of cases) {
    writeFileSync(file, damaged);
    const other = stranger();
    assert.match((await other.run(["import", file], { code: 3 })).stderr, new RegExp(`${named}`));
    const kept = await other.log(topic);
    assert.deepEqual(kept, events.slice(0, kept.length));
    assert.ok(!kept.some(({ cid }) => cid === missing.cid));
    await other.run(["verify"]);
  }
});

test("an archive made after some events have expired brings all the others", async (t) => {
  const world = new World(t);
  const owner = await world.node("--offline");
  const topic = await owner.line("topic", "create", "stick");
  for (const args of [["first"], ["brief", "--ttl", "0.1"], ["last"], ["brief too", "--ttl", "0.1"]])
    await owner.run(["pub", topic, ...args]);
  await owner.holds(topic, 2);
  const file = join(world.path, "stick.car");
  await owner.run(["export", topic, file]);

  const reader = Object.assign(world.folder(), { args: ["--offline"] });
  assert.deepEqual(await reader.json("import", file), [{ topic, new: 2, known: 0, withdrawn: 0, refused: 0 }]);
  await sameLog([owner, reader], topic, 2);
  await reader.run(["verify"]);
});
