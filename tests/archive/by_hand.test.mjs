// Carrying data by hand: every topic at once, and only what the other folder lacks.
import assert from "node:assert/strict";
import { readFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { CarIndexer } from "@ipld/car";
import { World, numbered, sameLog } from "../support/alder.mjs";

function sites(t) {
  const world = new World(t);
  const site = () => Object.assign(world.folder(), { args: ["--offline"] });
  let trips = 0;
  /** One trip with a stick. Gives what the import reported, by topic. */
  async function carry(from, to) {
    const stick = join(world.path, `stick${trips++}`);
    await to.run(["inventory", `${stick}.has`]);
    await from.run(["export", "--all", stick, "--lacking", `${stick}.has`]);
    const reports = await to.json("import", stick);
    return { stick, counts: Object.fromEntries(reports.map((each) => [each.topic, [each.new, each.known]])) };
  }
  return { world, site, carry };
}

test("two sites that have both written meet by stick, and no event travels twice", async (t) => {
  const { site, carry } = sites(t);
  const [north, south] = [site(), site()];
  const reader = await south.line("id");
  const secret = await north.line("topic", "create", "secret", "--private", "--reader", reader, "--allow", reader);
  await north.publish(secret, ["one", "two"]);
  const [doomed] = await north.publish("@open/../a b", numbered("early", 300));
  const open = (await north.show("@open/../a b")).topic;
  assert.deepEqual((await carry(north, south)).counts, { [secret]: [2, 0], [open]: [300, 0] });

  await north.run(["topic", "update", secret, "--allow", await north.line("id", "new", "third")]);
  await north.publish(secret, ["north"]);
  await north.run(["delete", open, doomed]);
  await south.publish(secret, ["south"]);
  await south.publish(open, ["south"]);
  assert.deepEqual((await carry(north, south)).counts, { [secret]: [1, 0], [open]: [0, 0] });
  assert.deepEqual((await carry(south, north)).counts, { [secret]: [1, 0], [open]: [1, 0] });
  assert.deepEqual((await sameLog([north, south], secret, 4)).map((each) => each.text).sort(), ["north", "one", "south", "two"]);
  await sameLog([north, south], open, 300);

  assert.deepEqual(readdirSync((await carry(north, south)).stick), []);
  await south.run(["verify"]);
});

test("a folder that retains a window is sent nothing from before it", async (t) => {
  const { site, carry } = sites(t);
  const [full, small] = [site(), site()];
  const publish = async (batches) => {
    for (const batch of batches) await full.publish("@open/log", numbered(batch.repeat(500), 40));
  };
  await small.run(["topic", "join", "@open/log", "--retain", "64K"]);
  await publish("abcdefgh");
  await carry(full, small);
  assert.ok((await small.show("@open/log")).events < 320);
  await publish("i");
  assert.deepEqual((await carry(full, small)).counts, { "@open/log": [40, 0] });
  assert.deepEqual((await small.log("@open/log")).at(-1), (await full.log("@open/log")).at(-1));
});

test("a selective archive is refused when it is cut short, or meant for another folder", async (t) => {
  const { site, carry } = sites(t);
  const [from, to] = [site(), site()];
  await from.publish("@open/log", ["first"]);
  await carry(from, to);
  for (const text of ["second", "third"]) await from.publish("@open/log", [text]);
  const { stick } = await carry(from, to);
  const path = join(stick, readdirSync(stick)[0]);
  assert.match((await site().run(["import", path], { code: 3 })).stderr, /a seal that it builds on is missing/);

  const bytes = readFileSync(path);
  for await (const { offset } of await CarIndexer.fromBytes(bytes))
    assert.match((await to.run(["import", "-"], { input: bytes.subarray(0, offset), code: 3 })).stderr, /cut short/);
});

test("a bad inventory, a used folder and one bad archive among others are each named", async (t) => {
  const { world, site } = sites(t);
  const [from, to] = [site(), site()];
  for (const topic of ["@open/a", "@open/b"]) await from.publish(topic, ["text"]);
  const [stick, has] = [join(world.path, "stick"), join(world.path, "has")];
  await from.run(["inventory", has]);
  for (const bad of [readFileSync(has).subarray(0, -1), "text\n", ""]) {
    writeFileSync(`${has}.bad`, bad);
    assert.match((await from.run(["export", "--all", stick, "--lacking", `${has}.bad`], { code: 3 })).stderr, /inventory/);
  }
  await from.run(["export", "@open/a", "--all", stick], { code: 2 });
  await from.run(["export", "@open/a"], { code: 2 });

  const written = await from.json("export", "--all", stick);
  assert.deepEqual(written.map(({ topic, events }) => [topic, events]), [["@open/a", 1], ["@open/b", 1]]);
  assert.match((await from.run(["export", "--all", stick, "--lacking", has], { code: 1 })).stderr, /has archives already/);
  assert.ok(statSync(written[0].archive).size > 0);

  writeFileSync(join(stick, "._hidden.car"), "what macOS leaves");
  writeFileSync(join(stick, "A.CAR"), "junk");
  assert.match((await to.run(["import", stick], { code: 3 })).stderr, /A\.CAR: not a CAR archive[^]*1 of 3 archives/);
  for (const topic of ["@open/a", "@open/b"]) await sameLog([from, to], topic, 1);
});
