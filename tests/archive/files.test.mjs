// Files in archives and backups, and under `verify`.
import assert from "node:assert/strict";
import { closeSync, mkdirSync, openSync, readFileSync, readdirSync, rmSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CarBufferReader, CarBufferWriter, CarIndexer } from "@ipld/car";
import { sha256 } from "multiformats/hashes/sha2";
import { LEAF, assertSame, sample, shelved, shelvedBytes } from "../files/samples.mjs";
import { offline } from "../history/support.mjs";
import { World } from "../support/alder.mjs";

const TOPIC = "@open/photos";
const fetched = async (folder, cid) => (await folder.run(["fetch", cid, "--timeout", "60"])).bytes;
const exported = async (folder, topic, ...args) => (await folder.run(["export", topic, "-", ...args])).bytes;
const imported = async (folder, input) => (await folder.run(["--json", "import", "-"], { input })).json[0];

async function withFile(t, size = 3 * LEAF + 5) {
  const world = new World(t);
  const from = offline(world);
  const { path, bytes } = sample(world, size);
  return { world, from, bytes, cid: await from.line("pub", TOPIC, "--file", path) };
}

function rewritten(archive, change) {
  const reader = CarBufferReader.fromBytes(archive);
  const writer = CarBufferWriter.createWriter(new ArrayBuffer(archive.length), { roots: reader.getRoots() });
  for (const block of change([...reader.blocks()])) writer.write(block);
  return Buffer.from(writer.close());
}

function spoilLeaf(folder) {
  const fd = openSync(join(shelved(folder)[0], "1.0"), "r+");
  writeSync(fd, "spoilt", 2 * LEAF);
  closeSync(fd);
}

test("a private topic's files travel encrypted in an archive, with its blocks in any order", async (t) => {
  const world = new World(t);
  const [from, to] = [offline(world), offline(world)];
  const topic = await from.line("topic", "create", "album", "--private", "--reader", await to.line("id"));
  const files = [0, 1, 40 * LEAF + 7].map((size) => sample(world, size, `holiday-${size}.jpg`));
  for (const file of files) file.cid = await from.line("pub", topic, "--file", file.path);
  const archive = await exported(from, topic);
  assert.ok(!archive.includes("holiday") && !archive.includes(files[2].bytes.subarray(0, 32)));
  for (const { cid, bytes } of CarBufferReader.fromBytes(archive).blocks())
    assert.deepEqual((await sha256.digest(bytes)).digest, new Uint8Array(cid.multihash.digest));

  assert.equal((await imported(to, rewritten(archive, (blocks) => blocks.reverse()))).files, 3);
  for (const { cid, bytes } of files) assertSame(await fetched(to, cid), bytes);
  assert.equal((await imported(to, archive)).files, undefined);
  assert.equal((await to.json("verify"))[0].files, 3);
});

test("a file follows its event on a later trip, and travels only once", async (t) => {
  const { world, from, cid, bytes } = await withFile(t);
  const [to, has] = [offline(world), join(world.path, "has")];
  const light = await exported(from, TOPIC, "--no-files");
  assert.ok(light.length < LEAF);
  await imported(to, light);
  assert.match((await to.run(["export", TOPIC, "-"])).stderr, /lacks 1 file/);

  await to.run(["inventory", has]);
  const rest = await exported(from, TOPIC, "--lacking", has);
  assert.deepEqual(await imported(to, rewritten(rest, (blocks) => blocks.reverse())), { topic: TOPIC, new: 0, known: 0, withdrawn: 0, refused: 0, files: 1 });
  assertSame(await fetched(to, cid), bytes);
  await to.run(["inventory", has]);
  assert.ok((await exported(from, TOPIC, "--lacking", has)).length < 500);
});

test("an archive that is cut or altered within a file exits 3, and a sound one completes the file", async (t) => {
  const { world, from, cid, bytes } = await withFile(t);
  const archive = await exported(from, TOPIC);
  const leaves = [];
  for await (const block of await CarIndexer.fromBytes(archive)) if (block.cid.code === 0x55) leaves.push(block);
  const altered = Buffer.from(archive);
  altered[leaves[2].blockOffset] ^= 1;
  for (const [input, cause] of [[archive.subarray(0, leaves[2].offset), /cut short/], [altered, new RegExp(`byte ${leaves[2].offset}: .* does not match its hash`)]]) {
    const to = offline(world);
    assert.match((await to.run(["import", "-"], { input, code: 3 })).stderr, cause);
    assertSame((await to.run(["fetch", cid, "--range", `0-${2 * LEAF - 1}`])).bytes, bytes.subarray(0, 2 * LEAF));
    await to.run(["verify"]);
    assert.equal((await imported(to, archive)).files, 1);
    assertSame(await fetched(to, cid), bytes);
  }
});

test("an archive brings no file that was deleted here, or is larger than the window", async (t) => {
  const { world, from, cid } = await withFile(t, 20 * LEAF);
  const archive = await exported(from, TOPIC);
  const small = offline(world);
  await small.run(["topic", "join", TOPIC, "--retain", "1M"]);
  assert.match((await small.run(["import", "-"], { input: archive, code: 3 })).stderr, /retain|window/);
  assert.deepEqual([(await small.show(TOPIC)).events, shelved(small)], [1, []]);

  await from.run(["delete", TOPIC, cid]);
  await imported(from, archive);
  assert.deepEqual(shelved(from), []);
});

test("a small archive cannot fill the disk by repeating one block", async (t) => {
  const world = new World(t);
  const [from, to] = [offline(world), offline(world)];
  await from.run(["pub", TOPIC, "--file", "-"], { input: Buffer.alloc(80 << 20) });
  const once = rewritten(await exported(from, TOPIC), (blocks) => new Map(blocks.map((block) => [`${block.cid}`, block])).values());
  assert.ok(once.length < 4 * LEAF);
  assert.match((await to.run(["import", "-"], { input: once, code: 3 })).stderr, /same blocks so often/);
  assert.ok(shelvedBytes(to) < 66 << 20);
});

test("a backup has the files and the user's own sub-folder, and no leftovers", async (t) => {
  const { world, from, cid, bytes } = await withFile(t);
  await from.node();
  const [file] = readdirSync(join(from.path, "files"));
  mkdirSync(join(from.path, "files", "0".repeat(64)));
  writeFileSync(join(from.path, "files", "notes.txt"), "mine");
  const copy = offline(world);
  await from.run(["backup", copy.path]);
  assert.deepEqual(readdirSync(join(copy.path, "files")).sort(), [file, "notes.txt"].sort());
  assert.equal(readFileSync(join(copy.path, "files", "notes.txt"), "utf8"), "mine");
  await copy.run(["verify"]);
  assertSame(await fetched(copy, cid), bytes);
});

test("a damaged file stops an export and a backup", async (t) => {
  for (const command of [["export", TOPIC], ["backup"]]) {
    const { world, from } = await withFile(t);
    spoilLeaf(from);
    assert.match((await from.run([...command, join(world.path, "out")], { code: 1 })).stderr, /file \w+ is damaged/);
    assert.ok(!readdirSync(world.path).includes("out"));
  }
});

test("verify names a damaged or removed file until it is repaired, also in a topic that was left", async (t) => {
  for (const [spoil, lost] of [[spoilLeaf, LEAF], [(folder) => rmSync(shelved(folder)[0], { recursive: true }), 3 * LEAF + 5]]) {
    const { from, cid, bytes } = await withFile(t);
    const archive = await exported(from, TOPIC);
    await from.run(["topic", "leave", TOPIC]);
    spoil(from);
    for (const scope of [[], [TOPIC]])
      assert.match((await from.run(["verify", ...scope], { code: 3 })).stdout, new RegExp(`${TOPIC}: ${lost} of the \\d+ bytes .* no other node`));
    assert.match((await from.run(["verify", "--repair"])).stderr, /apart from what is lost/);
    assert.match((await from.run(["verify"])).stdout, /what is held is sound\n1 file: lost to damage/);
    const unconnected = Object.assign(from.world.folder(), { path: from.path, args: [] });
    assert.match((await unconnected.run(["fetch", cid], { code: 1 })).stderr, /knows no other/);
    assert.equal((await imported(from, archive)).files, 1);
    assert.equal((await from.json("verify"))[0].lost_files, undefined);
    assertSame(await fetched(from, cid), bytes);
  }
});
