// Changed bytes in a stored event, and lost pages: no read passes them on, and the node mends what its peers can give.
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Gateway, topicPath } from "../gateway/support.mjs";
import { World, sameLog, until } from "../support/alder.mjs";

const TOPIC = "@open/news";
const PAGE = 8192;
const TEXTS = ["first", "sibling", "the needle", "last"];

function edit(folder, change) {
  const path = join(folder.path, "alder.db");
  const file = readFileSync(path);
  change(file);
  writeFileSync(path, file, { flag: "r+" });
}

/** Changes the last byte of every stored copy. */
function spoil(folder, bytes) {
  edit(folder, (file) => {
    assert.ok(file.includes(bytes), "the closed database holds those bytes");
    for (let at; (at = file.indexOf(bytes)) >= 0; ) file[at + Buffer.byteLength(bytes) - 1] ^= 1;
  });
}

const zeroPage = (folder, page) => edit(folder, (file) => file.fill(0, (page - 1) * PAGE, page * PAGE));

/** Three seals, of which the middle one has two events. Gives the needle's CID. */
async function fill(folder, ...args) {
  await folder.publish(TOPIC, TEXTS.slice(0, 1), ...args);
  const cids = await folder.publish(TOPIC, TEXTS.slice(1, 3), "--subject", "some.subject", "--header", "key=some value", ...args);
  await folder.publish(TOPIC, TEXTS.slice(3), ...args);
  return cids[1];
}

/** A node with the history, and a folder whose copy of it is damaged. */
async function sourceAndVictim(t) {
  const world = new World(t);
  const [source, victim] = [await world.node(), world.folder()];
  await fill(source);
  await victim.run(["sync", TOPIC, "--peer", source.address]);
  spoil(victim, "the needle");
  return { world, source, victim };
}

const PARTS = {
  "a payload": () => "the needle",
  "a subject": () => "some.subject",
  "a header": () => "some value",
  "a time": (event) => event.created.slice(0, 19),
};

for (const [part, bytesOf] of Object.entries(PARTS)) {
  test(`no read gives ${part} that has changed on disk`, async (t) => {
    const world = new World(t);
    const folder = world.folder();
    folder.args = ["--offline"];
    const cid = await fill(folder);
    const events = await folder.log(TOPIC);
    spoil(folder, bytesOf(events[2]));
    const copy = join(world.path, "copy");
    for (const command of [["log", TOPIC], ["tree", TOPIC], ["get", cid], ["export", TOPIC, "-"], ["backup", copy]]) {
      const read = await folder.run(command, { code: 1 });
      assert.match(read.stderr, /is damaged.*verify --repair/, command[0]);
      assert.ok(!read.stdout.includes("the needl"), command[0]);
    }
    assert.ok(!existsSync(copy));
  });
}

test("where damage took the only copy, readers are told, the rest is kept, and a peer gets what follows", async (t) => {
  const world = new World(t);
  const folder = world.folder();
  await fill(folder, "--offline");
  spoil(folder, "the needle");
  const node = await folder.node();
  const sub = await folder.run(["sub", TOPIC, "--group", "g", "--count", "3"]);
  assert.deepEqual(sub.lines, ["first", "sibling", "last"]);
  assert.match(sub.stderr, /missing, because their stored copy is damaged/);
  await node.waitForNote(/is damaged: 1 event is lost/);
  const log = await folder.run(["log", TOPIC]);
  assert.deepEqual([log.lines, /stored copy is damaged/.test(log.stderr)], [sub.lines, true]);
  assert.equal((await folder.json("verify"))[0].lost, 1);
  assert.match((await folder.run(["export", TOPIC, "-"])).stderr, /archive lacks a damaged seal/);

  await folder.publish(TOPIC, ["afterwards"]);
  const peer = world.folder();
  await peer.run(["sync", TOPIC, "--peer", folder.address, "--timeout", "60"]);
  assert.deepEqual((await peer.run(["log", TOPIC])).lines, ["first", "afterwards"]);
});

test("a group that meets a damaged event gets it from a peer, in its place", async (t) => {
  const { source, victim } = await sourceAndVictim(t);
  const sub = await victim.run(["sub", TOPIC, "--group", "g", "--count", "4", "--peer", source.address]);
  assert.deepEqual(sub.lines, TEXTS);
  assert.match(sub.stderr, /is damaged/);
  assert.equal((await victim.json("verify"))[0].ok, true);
});

test("a group that has had to pass a damaged event gets it once a peer is back", async (t) => {
  const { source, victim } = await sourceAndVictim(t);
  const alone = await victim.run(["sub", TOPIC, "--group", "g", "--count", "3", "--offline"]);
  assert.deepEqual(alone.lines, ["first", "sibling", "last"]);
  const later = await victim.run(["sub", TOPIC, "--group", "g", "--count", "2", "--peer", source.address]);
  assert.deepEqual(later.lines, ["sibling", "the needle"]);
  await sameLog([source, victim], TOPIC, 4);
});

test("an idle node mends damage to what it has already read", async (t) => {
  const damages = {
    "the header": (file) => file.fill(0, 0, 100),
    "the schema": (file) => file.write("CREATE TIBLE", file.indexOf("CREATE TABLE")),
    "the first tables": (file) => file.fill(0, PAGE, 3 * PAGE),
  };
  for (const [what, damage] of Object.entries(damages)) {
    for (const args of [["verify", "--repair"], ["log", "news"], ["pub", "news", "more"]]) {
      await t.test(`${what}, met by ${args[0]}`, async (sub) => {
        const world = new World(sub);
        const [source, folder] = [await world.node(), world.folder()];
        await fill(source);
        await folder.run(["sync", TOPIC, "--peer", source.address]);
        await folder.node();
        await folder.run(["sync", TOPIC]);
        edit(folder, damage);
        await folder.run(args, { code: args[0] === "log" ? 1 : 0 });
        await until("the repair", async () => (await folder.run(["verify"], { code: null })).code === 0);
        await sameLog([source, folder], TOPIC, TEXTS.length + (args[0] === "pub" ? 1 : 0));
      });
    }
  }
});

test("a command that names a topic mends a lost list of topics", async (t) => {
  for (const args of [["topic", "leave", "news"], ["topic", "leave", TOPIC], ["verify", "news", "--repair"]]) {
    const folder = new World(t).folder();
    await fill(folder, "--offline");
    zeroPage(folder, 4);
    await folder.run([...args, "--offline"]);
    assert.deepEqual((await folder.run(["log", TOPIC])).lines, TEXTS);
  }
});

test("a running node mends what log has met", async (t) => {
  const { source, victim } = await sourceAndVictim(t);
  const node = await victim.node(["--peer", source.address]);
  assert.match((await victim.run(["log", TOPIC], { code: 1 })).stderr, /is damaged.*the node is mending it/);
  await node.waitForNote(/is damaged/);
  await sameLog([source, victim], TOPIC, 4);
});

test("a gateway's stream gives a damaged event as a peer has it", async (t) => {
  const world = new World(t);
  const [source, gateway] = [await world.node(), new Gateway(world)];
  await fill(source);
  await gateway.folder.run(["sync", TOPIC, "--peer", source.address]);
  spoil(gateway.folder, "the needle");
  await gateway.start("--peer", source.address);
  const stream = await gateway.follow(topicPath(TOPIC, "/events"), gateway.owner);
  await stream.has(4);
  assert.deepEqual(stream.texts(), TEXTS);
  stream.response.destroy();
});

test("a node that is asked for a damaged seal serves none of it, and fetches it", async (t) => {
  const { world, source, victim } = await sourceAndVictim(t);
  await source.server.stop();
  const node = await victim.node();
  const newcomer = await world.node("--peer", victim.address);
  await newcomer.run(["topic", "join", TOPIC]);
  await node.waitForNote(/is damaged/);
  await source.node(["--peer", victim.address]);
  await sameLog([source, victim, newcomer], TOPIC, 4);
  assert.doesNotMatch(newcomer.server.stderr, /does not hash/);
});

async function twoTopics(t) {
  const folder = new World(t).folder();
  folder.args = ["--offline"];
  await folder.run(["topic", "create", "diary", "--private"]);
  await folder.publish("diary", ["dear diary"]);
  await folder.publish(TOPIC, ["news"]);
  return folder;
}

for (const [page, holds] of [[1, "the schema"], [4, "the topics' states"], [6, "the descriptors"], [7, "their index"]]) {
  test(`the loss of the page with ${holds} loses nothing, with a repair or without`, async (t) => {
    for (const repairs of [true, false]) {
      const folder = await twoTopics(t);
      zeroPage(folder, page);
      if (repairs) await folder.run(["verify", "--repair"]);
      await folder.publish("diary", ["more"]);
      assert.deepEqual((await folder.run(["log", "diary"])).lines, ["dear diary", "more"]);
      assert.deepEqual((await folder.run(["log", TOPIC])).lines, ["news"]);
      await folder.run(["verify"]);
      assert.ok(existsSync(join(folder.path, "damaged-1.db")));
    }
  });
}

test("a node rebuilds its store under its subscribers and peers, and keeps its port and their cursors", async (t) => {
  const world = new World(t);
  const folder = world.folder();
  await fill(folder, "--offline");
  const { cursor } = (await folder.json("log", TOPIC))[2];
  const [page] = (await world.run(["sqlite3", join(folder.path, "alder.db"), "SELECT rootpage FROM sqlite_master WHERE name = 'publish_ids'"])).lines;
  zeroPage(folder, Number(page));
  const node = await folder.node();
  const sub = await folder.start(["sub", TOPIC]).waitForLines(4);
  await folder.run(["pub", TOPIC, "once", "--id", "1"]);
  await node.waitForNote(/has been rebuilt[^]*some ids may be lost/);
  await folder.publish(TOPIC, ["after"]);
  await until("the subscriber's next events", () => sub.lines.includes("after"));
  assert.deepEqual(sub.lines, [...TEXTS, "once", "after"]);
  assert.deepEqual((await folder.run(["sub", TOPIC, "--from", cursor, "--count", "2"])).lines, ["last", "once"]);
  const peer = world.folder();
  await peer.run(["sync", TOPIC, "--peer", folder.address]);
  await sameLog([folder, peer], TOPIC, 6);
});

test("a waiting request that has changed on disk is not passed on, and the node says so", async (t) => {
  const world = new World(t);
  const [owner, author] = [await world.node(), world.folder()];
  const topic = await owner.line("topic", "create", "orders", "--requests", "anyone");
  await author.run(["sync", topic, "--peer", owner.address]);
  await author.run(["pub", topic, "--lines", "--offline"], { input: "the needle\nsound\n", code: null });
  spoil(author, "the needle");
  const node = await author.node(["--peer", owner.address]);
  await node.waitForNote(/1 waiting request is damaged/);
  await owner.holds(topic, 1);
  assert.deepEqual((await owner.run(["log", topic])).lines, ["sound"]);
});
