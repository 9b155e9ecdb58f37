// Signed records in archives and backups, and between real nodes.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { replayArchive } from "../spec/verifier.mjs";
import { World } from "../support/alder.mjs";
import { Author, block, openTopic } from "../support/forge.mjs";
import { offline, readCar, texts, writeCar } from "./support.mjs";

const LATER_KIND = 99;

const archiveOf = async (folder, topic) => (await folder.run(["export", topic, "-"])).bytes;

async function rootsOf(folder, topic) {
  return readCar(await archiveOf(folder, topic)).roots.map(String);
}

async function assertHolds(folder, topic, records) {
  const roots = await rootsOf(folder, topic);
  assert.deepEqual(records.map(({ cid }) => `${cid}`).filter((cid) => !roots.includes(cid)), []);
}

async function privateTopic(world) {
  const [owner, reader] = [offline(world), new Author()];
  const topic = await owner.line("topic", "create", "diary", "--reader", reader.id);
  await owner.publish(topic, ["one", "two"]);
  const { roots, blocks } = readCar(await archiveOf(owner, topic));
  return { owner, reader, topic, roots, blocks, id: blocks[0].cid };
}

test("an archive's records are imported in any order, kept in a backup, and exported as roots", async (t) => {
  const world = new World(t);
  const { owner, reader, topic, roots, blocks, id } = await privateTopic(world);
  const { signature, ...likeASeal } = blocks.find(({ cid }) => cid.equals(roots[0])).value;
  assert.ok(signature);
  const records = [reader.revocation(randomBytes(32)), reader.record({ id }, LATER_KIND, likeASeal)];
  for (let n = 0; n < 600; n++) records.push(reader.record({ id }, LATER_KIND, { n }));

  const other = offline(world);
  await other.run(["import", "-"], { input: writeCar([], [...records, ...blocks].reverse()) });
  await assertHolds(other, topic, records);
  await other.run(["verify"]);

  await owner.run(["import", "-"], { input: await archiveOf(other, topic) });
  const backup = offline(world);
  await owner.run(["backup", backup.path]);
  await assertHolds(backup, topic, records);
  assert.deepEqual(await texts(backup, topic), ["one", "two"]);
});

test("a forged or foreign record is named, and the rest is imported", async (t) => {
  const world = new World(t);
  const { reader, topic, roots, blocks, id } = await privateTopic(world);
  const good = reader.record({ id }, LATER_KIND);
  for (const bad of [block({ ...good.value, more: 1 }), reader.record(openTopic("elsewhere"), LATER_KIND)]) {
    const other = offline(world);
    const { stderr } = await other.run(["import", "-"], { input: writeCar(roots, [...blocks, bad, good]), code: 3 });
    assert.match(stderr, new RegExp(`${bad.cid}`));
    await assertHolds(other, topic, [good]);
    assert.ok(!(await rootsOf(other, topic)).includes(`${bad.cid}`));
  }
});

test("sync ends only when the other node has the records, also in a public topic", async (t) => {
  const world = new World(t);
  const [author, topic, open] = [new Author(), "@open/commons", openTopic("commons")];
  const [home, box] = [await world.node(), world.folder()];
  const event = author.event(open, "hello");
  const seal = author.seal(open, [], [event]);
  const start = [block({ name: "commons", author: new Uint8Array() }), seal, event];
  const revocation = author.revocation(randomBytes(32));
  await home.run(["import", "-"], { input: writeCar([seal.cid], start) });
  await box.run(["import", "-", "--offline"], { input: writeCar([seal.cid], [...start, revocation]) });
  await box.run(["sync", topic, "--peer", home.address, "--listen", "127.0.0.1:0"]);
  await assertHolds(home, topic, [revocation]);
  assert.deepEqual((await replayArchive(await archiveOf(home, topic))).events, [`${event.cid}`]);
});
