// A change of standing takes many commits. No command ends, and no reader looks, halfway through one.
import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { SOAK, World, until, withPreload } from "../support/alder.mjs";
import { carry, offline, oneEventSeals, texts } from "./support.mjs";

/** A step moves 256 seals, and a commit can hold several steps. */
const SEALS = SOAK ? 150_000 : 4000;

const shared = new World();
const [owner, full] = [offline(shared), offline(shared)];
let topic, removal, readmission;

before(async () => {
  const flood = oneEventSeals();
  topic = await owner.line("topic", "create", "t", "--allow", flood.id);
  await owner.run(["pub", topic, "kept"]);
  await full.run(["import", "-"], { input: await flood.onTopOf((await owner.run(["export", topic, "-"])).bytes, SEALS) });
  await owner.run(["topic", "update", topic, "--remove", flood.id]);
  removal = (await owner.run(["export", topic, "-"])).bytes;
  const forgiving = copy(shared, owner);
  await forgiving.run(["topic", "update", topic, "--allow", flood.id]);
  readmission = (await forgiving.run(["export", topic, "-"])).bytes;
});
after(() => shared.close());

function copy(world, folder) {
  const made = offline(world);
  cpSync(folder.path, made.path, { recursive: true, filter: (path) => !path.endsWith(".sock") });
  return made;
}

const counts = async (folder) => (({ events, withdrawn }) => [events, withdrawn])(await folder.show(topic));
const logged = async (folder, ...args) => (await folder.run(["log", topic, ...args])).lines.length;

/** Kills an import at ever later commits, until one leaves a change unfinished. */
async function killedHalfway(world, start, input) {
  for (let syncs = 1; ; syncs++) {
    const folder = copy(world, start);
    const killed = await folder.run(["import", "-"], { input, code: null, ...withPreload("kill_at_sync", { KILL_AT_SYNC: `${syncs}` }) });
    assert.equal(killed.child.signalCode, "SIGKILL", "verify never noticed a change that was cut short");
    const verified = await folder.run(["verify"], { code: null });
    if (verified.code === 0) continue;
    assert.equal(verified.code, 3);
    assert.match(verified.stderr, /cut short/);
    return folder;
  }
}

test("an import ends after the withdrawals or returns that it brings, and counts them", async (t) => {
  const folder = copy(new World(t), full);
  const imported = async (input) => (await folder.run(["--json", "import", "-"], { input })).json[0];
  assert.deepEqual(await imported(removal), { topic, new: 0, known: 1, withdrawn: SEALS, refused: 0 });
  await folder.run(["verify"]);
  assert.deepEqual(await texts(folder, topic), ["kept"]);
  await imported(readmission);
  await folder.run(["verify"]);
  assert.deepEqual(await counts(folder), [SEALS + 1, 0]);
});

test("an update that allows a publisher again ends after its events have returned", async (t) => {
  const folder = copy(new World(t), owner);
  assert.deepEqual(await carry(topic, full, folder), { topic, new: 0, known: 1, withdrawn: SEALS, refused: 0 });
  const [{ publisher }] = await folder.json("log", topic, "--withdrawn", "--tail", "1");
  await folder.run(["topic", "update", topic, "--allow", publisher]);
  await folder.run(["verify"]);
  assert.equal(await logged(folder), SEALS + 1);
});

test("an import counts events as new that a later seal of the archive has built on", async (t) => {
  const world = new World(t);
  const [first, second] = [offline(world), offline(world)];
  const guest = await second.line("id");
  const name = await first.line("topic", "create", "t", "--allow", guest);
  await carry(name, first, second);
  const twin = copy(world, first);
  await second.run(["pub", name, "built on"]);
  await carry(name, second, twin);
  await twin.run(["pub", name, "on top"]);
  await first.run(["topic", "update", name, "--remove", guest]);
  assert.deepEqual(await carry(name, twin, first), { topic: name, new: 2, known: 0, withdrawn: 0, refused: 0 });
});

test("after a kill in the middle, verify says so, and every kind of read finishes the change first", async (t) => {
  const world = new World(t);
  const [last] = await full.json("log", topic, "--tail", "1");
  const halfway = await killedHalfway(world, full, removal);
  const reads = [
    async (folder) => assert.equal(await logged(folder), 1),
    async (folder) => assert.equal((await folder.run(["log", "#", "--withdrawn"])).lines.length, SEALS),
    async (folder) => assert.deepEqual(await counts(folder), [1, SEALS]),
    async (folder) => assert.equal((await folder.json("export", topic, join(world.path, "t.car")))[0].events, 1),
    async (folder) => folder.run(["get", last.cid]),
    async (folder) => folder.run(["verify", "--repair"]),
  ];
  for (const read of reads) {
    const folder = Object.assign(copy(world, halfway), { args: [] });
    await read(folder);
    await folder.run(["verify"]);
  }
});

test("a log that is under way when a removal arrives from a peer gives what stood when it began", async (t) => {
  const world = new World(t);
  const [member, remover] = [full, owner].map((folder) => Object.assign(copy(world, folder), { args: [] }));
  const slow = member.start(["--json", "log", topic]);
  await slow.waitForLines(1);
  slow.child.stdout.pause();

  await remover.node();
  await member.node(["--peer", remover.address]);
  await until("the removal", async () => {
    const seen = await logged(member);
    assert.ok(seen === 1 || seen === SEALS + 1, `a log of ${seen} events`);
    return seen === 1;
  });
  await member.server.waitForNote(new RegExp(`withdrew ${SEALS} events published by 12D3KooW`));
  assert.ok(!slow.ended);
  slow.child.stdout.resume();
  assert.equal((await slow.exited()).lines.length, SEALS + 1);
});
