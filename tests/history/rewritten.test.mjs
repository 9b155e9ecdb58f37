// Archives that another CAR tool has walked or rewritten.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CID } from "multiformats/cid";
import { SOAK, World, caps, numbered, seeded, until, withClock } from "../support/alder.mjs";
import { Author, block, openTopic } from "../support/forge.mjs";
import { carry, earlier, offline, readCar, texts, writeCar } from "./support.mjs";

const SEED = Number(process.env.ALDER_SEED ?? 1);

function linksOf(value) {
  if (CID.asCID(value)) return [value];
  return value && typeof value === "object" && !(value instanceof Uint8Array) ? Object.values(value).flatMap(linksOf) : [];
}

/** The blocks that can be reached from the roots, depth first, and the links that lead nowhere. */
function walk({ roots, blocks }) {
  const held = new Map(blocks.map((each) => [`${each.cid}`, each]));
  const [reached, dangling] = [new Set(), []];
  for (const stack = [...roots]; stack.length > 0; ) {
    const cid = stack.pop();
    const next = held.get(`${cid}`);
    if (!next) dangling.push(cid);
    else if (!reached.has(next)) {
      reached.add(next);
      stack.push(...linksOf(next.value));
    }
  }
  assert.equal(reached.size, held.size, "blocks that no root leads to");
  return { reached: [...reached], dangling };
}

function shuffled(items, below = seeded(SEED)) {
  return items.map((item) => [below(2 ** 30), item]).sort(([a], [b]) => a - b).map(([, item]) => item);
}

function asVersion2(data) {
  const header = Buffer.alloc(40);
  const padding = Buffer.alloc(13);
  header.writeBigUInt64LE(BigInt(51 + padding.length), 16);
  header.writeBigUInt64LE(BigInt(data.length), 24);
  header.writeBigUInt64LE(BigInt(51 + padding.length + data.length), 32);
  const emptyIndex = Buffer.from("810800000000", "hex");
  return Buffer.concat([Buffer.from("0aa16776657273696f6e02", "hex"), header, padding, data, emptyIndex]);
}

/** Every rewriting gives the source's replay, from a file and from a pipe by turns. */
async function assertRewritingsImport(t, source, topic) {
  t.diagnostic(`ALDER_SEED=${SEED}`);
  const car = readCar((await source.run(["export", topic, "-"])).bytes);
  const { reached } = walk(car);
  const rewritings = {
    "depth first": writeCar(car.roots, reached),
    "backwards": writeCar(car.roots.toReversed(), car.blocks.toReversed()),
    "shuffled, twice over": writeCar(car.roots, shuffled([...reached, ...reached])),
    "in order, twice over, with no roots": writeCar([], [...car.blocks, ...shuffled(car.blocks)]),
    "version 2": asVersion2(writeCar(car.roots, car.blocks)),
    "version 2, shuffled": asVersion2(writeCar(car.roots, shuffled(reached))),
  };
  assert.equal(readCar(rewritings["version 2"]).blocks.length, car.blocks.length);
  const events = await source.log(topic);
  const file = join(source.world.path, "rewritten.car");
  for (const [index, [name, input]] of Object.entries(rewritings).entries()) {
    const folder = offline(source.world);
    writeFileSync(file, input);
    const imported = await (index % 2 ? folder.run(["--json", "import", "-"], { input }) : folder.run(["--json", "import", file]));
    assert.deepEqual(imported.json, [{ topic, new: events.length, known: 0, withdrawn: 0, refused: 0 }], name);
    assert.deepEqual(await folder.log(topic), events, name);
    await folder.run(["verify"]);
  }
  return car;
}

test("a topic with two heads, several rules and expired events imports however it is rewritten", async (t) => {
  const world = new World(t);
  const [owner, guest] = [offline(world), offline(world)];
  const topic = await owner.line("topic", "create", "t");
  await owner.publish(topic, numbered("early", 300));
  await owner.run(["pub", topic, "brief", "--ttl", "0.001"]);
  await owner.run(["topic", "update", topic, "--allow", await guest.line("id")]);
  await carry(topic, owner, guest);
  await guest.run(["pub", topic, "left"]);
  await owner.run(["topic", "update", topic, "--linking", "custom"]);
  await carry(topic, guest, owner);
  assert.equal((await assertRewritingsImport(t, owner, topic)).roots.length, 2);
});

test("an open topic's export has every block that it links to", async (t) => {
  const world = new World(t);
  const folders = [offline(world), offline(world), offline(world)];
  for (const folder of folders) await folder.publish("@open/t", ["a", "b"]);
  for (const folder of folders.slice(1)) await carry("@open/t", folder, folders[0]);
  assert.deepEqual(walk(await assertRewritingsImport(t, folders[0], "@open/t")).dangling, []);
});

test("a window of a topic that began to retain later imports however it is rewritten", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const topic = await owner.line("topic", "create", "t");
  await (await world.node("--peer", owner.address)).run(["sync", topic]);
  for (const text of numbered("x".repeat(8000), 12)) await owner.run(["pub", topic, text, "--wait", "1"]);
  await owner.run(["topic", "update", topic, "--retain", "40K"]);
  await until("retention", async () => (await owner.show(topic)).bytes <= 40 << 10);
  await assertRewritingsImport(t, owner, topic);
});

test("a topic whose events have all passed its age imports", async (t) => {
  const world = new World(t);
  const [owner, member] = [offline(world), offline(world)];
  const topic = await owner.line("topic", "create", "t", "--retain", "1s");
  await owner.run(["pub", topic, "aged"]);
  await carry(topic, owner, member);
  await member.node();
  await member.holds(topic, 0);
  await assertRewritingsImport(t, member, topic);
});

test("a topic whose events have passed its age imports after a fast clock has raised those of its seals", async (t) => {
  const world = new World(t);
  const [owner, member, reader] = [offline(world), offline(world), offline(world)];
  const topic = await owner.line("topic", "create", "t", "--retain", "1s");
  await owner.run(["pub", topic, "fast"], withClock("@2098-01-01 12:00:00"));
  await owner.run(["pub", topic, "aged"]);
  await carry(topic, owner, member);
  await member.node();
  await member.holds(topic, 0);
  await carry(topic, member, reader);
  assert.equal((await reader.show(topic)).events, 0);
  await reader.run(["verify"]);
});

test("an event that two seals list needs to be there only once", async (t) => {
  const [topic, author] = [openTopic("t"), new Author()];
  const event = author.event(topic, "twice");
  const seals = [1, 2].map((clock) => author.seal(topic, [], [event], { clock, ttl: 3_600_000 }));
  const input = writeCar(seals.map(({ cid }) => cid), [block({ name: "t", author: new Uint8Array() }), seals[0], event, seals[1]]);
  assert.equal((await offline(new World(t)).run(["--json", "import", "-"], { input })).json[0].new, 2);
});

test("the events of an archive may come to four times its size and 64 MiB, and no more", async (t) => {
  const [topic, author] = [openTopic("t"), new Author()];
  const event = author.event(topic, Buffer.alloc(8 << 20));
  const seals = Array.from({ length: 13 }, (_, index) => author.seal(topic, [], [event], { clock: index + 1 }));
  const listing = (count) => writeCar([], [block({ name: "t", author: new Uint8Array() }), event, ...seals.slice(0, count)]);
  const folder = offline(new World(t));
  assert.equal((await folder.run(["--json", "import", "-"], { input: listing(12) })).json[0].new, 12);
  assert.match((await folder.run(["import", "-"], { input: listing(13), code: 3 })).stderr, /over 4 times its size/);
});

test("a rewritten archive that lacks a block, or has a stray one, exits 3 and names it", async (t) => {
  const source = offline(new World(t));
  const [, lost] = await source.publish("@open/t", ["a", "b"]);
  const { roots, blocks } = readCar((await source.run(["export", "@open/t", "-"])).bytes);
  const stray = block({ unrelated: true });
  const cases = [[lost, blocks.filter(({ cid }) => `${cid}` !== lost)], [blocks[0].cid, blocks.slice(1)], [stray.cid, [...blocks, stray]]];
  for (const [named, kept] of cases) {
    const { stderr } = await offline(source.world).run(["import", "-"], { input: writeCar(roots, kept.toReversed()), code: 3 });
    assert.ok(stderr.includes(`${named}`), stderr);
  }
});

test("an archive of release 0.1.0, with one root for two heads, imports in either order", async (t) => {
  const old = await earlier(new World(t));
  const { roots, blocks } = readCar(readFileSync(join(old.path, "shared.car")));
  for (const order of [blocks, blocks.toReversed()]) {
    const folder = offline(old.world);
    await folder.run(["import", "-"], { input: writeCar(roots, order) });
    assert.deepEqual(await texts(folder, "shared"), ["first", "left", "right"]);
  }
});

test("an archive that is larger than the memory allowed imports backwards from a pipe", { skip: !SOAK }, async (t) => {
  const world = new World(t);
  const [source, target] = [offline(world), offline(world)];
  const count = 300;
  await source.run(["pub", "@open/t", "--lines"], { input: Buffer.alloc(count << 20, `${"x".repeat((1 << 20) - 1)}\n`) });
  await source.run(["export", "@open/t", join(world.path, "t.car")]);
  const { roots, blocks } = readCar(readFileSync(join(world.path, "t.car")));
  const imported = await target.run(["--json", "import", "-"], { input: writeCar(roots, blocks.toReversed()), ...caps(60) });
  assert.equal(imported.json[0].new, count);
});
