// What has expired, been dropped or been purged is in none of the folder's files, and nothing brings it back.
import assert from "node:assert/strict";
import { cpSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { World, numbered, offlineFolder, until, withPreload } from "../support/alder.mjs";
import { HeldClock, skipTime } from "../support/clock.mjs";
import { DiskFaults, MIB, onSmallDisk } from "../support/disk.mjs";
import { erased, filesWith, marked } from "../support/erasure.mjs";

const SECRET = "the-vault-code";
const HOUR_MS = 3_600_000;
const texts = async (folder, topic) => (await folder.run(["log", topic])).lines;
const assertHeld = (folder) => assert.notDeepEqual(filesWith(folder, SECRET), []);
const assertGone = (folder) => assert.deepEqual(filesWith(folder, SECRET), []);

/** Gives the CID of the first of the events that expire. */
async function publishSecrets(folder, topic, ttl, ...args) {
  await folder.publish(topic, ["before"]);
  const [cid] = await folder.publish(topic, marked(SECRET), "--ttl", ttl);
  await folder.publish(topic, ["after"], ...args);
  return cid;
}

describe("erasure", { concurrency: 4 }, () => {
  test("running nodes erase what expires: the publisher, a member that has left, and a keeper", async (t) => {
    const world = new World(t);
    const keeper = await world.node("--keep", "20M");
    const [alice, bob] = [await world.node("--peer", keeper.address), await world.node("--peer", keeper.address)];
    const topic = await alice.line("topic", "create", "notes");
    await bob.run(["topic", "join", topic]);
    await publishSecrets(alice, topic, "4s", "--wait", "2");
    await bob.run(["topic", "leave", topic]);
    for (const folder of [alice, bob, keeper]) await erased(folder, SECRET);
    for (const folder of [alice, bob]) assert.deepEqual(await texts(folder, topic), ["before", "after"]);
    for (const folder of [alice, bob, keeper]) await folder.run(["verify"]);
  });

  for (const command of ["id", "log joined", "pub other x"]) {
    test(`with no node running, \`${command}\` erases what has expired or aged, in left topics too`, async (t) => {
      const folder = offlineFolder(t);
      for (const topic of ["joined", "left"]) await publishSecrets(folder, topic, "1h");
      await folder.run(["topic", "leave", "left"]);
      assertHeld(folder);
      skipTime(folder, HOUR_MS);
      await folder.run(command.split(" "));
      assertGone(folder);
      for (const topic of ["joined", "left"]) assert.deepEqual(await texts(folder, topic), ["before", "after"]);
      await folder.run(["verify"]);
    });
  }

  test("a keeper that is stopped, and a left topic that retains by age, are tidied by the next command", async (t) => {
    const world = new World(t);
    const keeper = await world.node("--keep", "20M");
    const alice = await world.node("--peer", keeper.address);
    const topic = await alice.line("topic", "create", "week", "--retain", "7d");
    await alice.publish(topic, marked(SECRET));
    await alice.publish(topic, ["newest"], "--wait", "1");
    await alice.run(["topic", "leave", topic]);
    for (const folder of [alice, keeper]) {
      await folder.server.stop();
      skipTime(folder, 6 * 24 * HOUR_MS);
      await folder.run(["topic", "list"]);
      assertHeld(folder);
      skipTime(folder, 25 * HOUR_MS);
      await folder.run(["topic", "list"]);
      assertGone(folder);
      await folder.run(["verify"]);
    }
  });

  test("retention by size erases what it drops", async (t) => {
    const world = new World(t);
    const alice = await world.node();
    const bob = await world.node("--peer", alice.address);
    const topic = await alice.line("topic", "create", "window", "--retain", "200K");
    await bob.run(["topic", "join", topic]);
    await alice.publish(topic, marked(SECRET), "--wait", "1");
    for (const folder of [alice, bob]) assertHeld(folder);
    for (const round of [1, 2, 3]) await alice.publish(topic, numbered(`${round}`.repeat(1000), 100), "--wait", "1");
    for (const folder of [alice, bob]) await erased(folder, SECRET);
  });

  for (const served of [false, true]) {
    test(`a purge is answered once the events and the topic's name are gone, ${served ? "with" : "without"} a node`, async (t) => {
      const folder = offlineFolder(t);
      if (served) await folder.node();
      await folder.publish("other", ["stays"]);
      await folder.publish(`room.${SECRET}`, marked(SECRET), "--subject", SECRET);
      await folder.run(["topic", "leave", `room.${SECRET}`, "--purge"]);
      assertGone(folder);
      assert.deepEqual(await texts(folder, "other"), ["stays"]);
    });
  }

  test("no change to the file `clock` brings an event back, or gives one more time", async (t) => {
    const folder = offlineFolder(t);
    await folder.run(["id"]);
    const old = readFileSync(join(folder.path, "clock"));
    skipTime(folder, 24 * HOUR_MS);
    const cid = await publishSecrets(folder, "notes", "1s");
    const published = performance.now();
    await until("the time to pass, with nothing run", () => performance.now() > published + 1100);
    const harms = [(path) => rmSync(path), ...["", "nonsense\n", old].map((content) => (path) => writeFileSync(path, content))];
    for (const harm of harms) {
      const copy = Object.assign(folder.world.folder(), { args: ["--offline"] });
      cpSync(folder.path, copy.path, { recursive: true });
      harm(join(copy.path, "clock"));
      assert.deepEqual(await texts(copy, "notes"), ["before", "after"]);
      assertGone(copy);
      await copy.run(["get", cid], { code: 1 });
    }
  });

  test("neither an import, a peer nor a repair brings back what has expired here", async (t) => {
    const world = new World(t);
    const [alice, bob] = [world.folder(), world.folder()];
    const archive = join(world.path, "notes.car");
    await publishSecrets(alice, "notes", "1h");
    await alice.run(["export", "notes", archive]);
    await bob.run(["--offline", "import", archive]);
    assertHeld(bob);
    skipTime(bob, HOUR_MS);
    const stays = async () => {
      assert.deepEqual(await texts(bob, "notes"), ["before", "after"]);
      assertGone(bob);
    };
    await bob.run(["--offline", "import", archive]);
    await stays();
    await alice.node();
    await bob.run(["sync", "notes", "--peer", alice.address]);
    await stays();

    // With its seal damaged, Bob's node asks for that seal again, and Alice sends it with its events.
    await bob.world.run(["sqlite3", join(bob.path, "alder.db"), "UPDATE bodies SET v = zeroblob(length(v)) WHERE k = (SELECT k FROM bodies LIMIT 1 OFFSET 1)"]);
    await bob.run(["--offline", "verify", "--repair"], { code: null });
    await bob.run(["sync", "notes", "--peer", alice.address]);
    await stays();
    await bob.run(["verify"]);
  });

  test("a rebuild keeps the times, and its copy of the damaged file goes with the first event that expires", async (t) => {
    const folder = offlineFolder(t);
    await publishSecrets(folder, "notes", "1h");
    await folder.run(["topic", "leave", "notes"]);
    const path = join(folder.path, "alder.db");
    writeFileSync(path, readFileSync(path).fill(0, 5 * 8192, 6 * 8192));
    assert.match((await folder.run(["verify", "--repair"])).stdout, /kept as damaged-1.db/);
    assert.deepEqual(filesWith(folder, SECRET).sort(), ["alder.db", "damaged-1.db"]);
    skipTime(folder, HOUR_MS);
    await folder.run(["id"]);
    assertGone(folder);
    assert.deepEqual(await texts(folder, "notes"), ["before", "after"]);
  });

  test("an event that is deleted leaves the files of its author, a member and a keeper", async (t) => {
    const world = new World(t);
    const keeper = await world.node("--keep", "20M");
    const [alice, bob] = [await world.node("--peer", keeper.address), await world.node("--peer", keeper.address)];
    const topic = await alice.line("topic", "create", "notes");
    await bob.run(["topic", "join", topic]);
    const cids = await alice.publish(topic, ["before", ...marked(SECRET), "after"], "--wait", "2");
    for (const folder of [alice, bob, keeper]) assertHeld(folder);
    await alice.server.stop();
    for (const cid of cids.slice(1, -1)) await alice.run(["--offline", "delete", topic, cid]);
    assertGone(alice);
    await alice.node(["--peer", keeper.address]);
    for (const folder of [bob, keeper]) await erased(folder, SECRET);
    assert.deepEqual(await texts(bob, topic), ["before", "after"]);
  });

  /** A topic with two publishers, so that the asker keeps a copy of its request for the case of a withdrawal. */
  async function asking(t, ...rules) {
    const world = new World(t);
    const [owner, asker] = [await world.node(), world.folder()];
    const topic = await owner.line("topic", "create", "desk", "--requests", "anyone", "--allow", await world.folder().line("id"), ...rules);
    await asker.run(["sync", topic, "--peer", owner.address]);
    return { world, owner, asker, topic };
  }

  test("the asker's copy of a request goes when the event expires, also with no node running", async (t) => {
    const { owner, asker, topic } = await asking(t);
    await asker.run(["pub", topic, SECRET, "--ttl", "1h", "--peer", owner.address]);
    await owner.server.stop();
    for (const folder of [owner, asker]) {
      skipTime(folder, HOUR_MS);
      await folder.run(["id"]);
      assertGone(folder);
    }
  });

  test("the asker's copy of a request goes when retention drops the event", async (t) => {
    const { owner, asker, topic } = await asking(t, "--retain", "20K");
    await asker.node(["--peer", owner.address]);
    await asker.run(["pub", topic, SECRET]);
    for (const line of numbered("x".repeat(9000), 4)) await owner.publish(topic, [line], "--wait", "1");
    for (const folder of [owner, asker]) await erased(folder, SECRET);
  });

  test("a request that is taken back leaves the asker and its keeper, though no publisher is there", async (t) => {
    const { world, owner, asker, topic } = await asking(t);
    const keeper = await world.node("--keep", "20M", "--peer", owner.address);
    await asker.run(["sync", topic, "--peer", keeper.address, "--wait", "2"]);
    await owner.server.stop();
    await asker.node();
    const [, id] = /the request's id is (\w+)/.exec((await asker.run(["pub", topic, SECRET, "--timeout", "1"], { code: 4 })).stderr);
    await until("the keeper to hold the request", () => filesWith(keeper, SECRET).length > 0);
    await asker.run(["delete", topic, id, "--timeout", "1"], { code: 4 });
    for (const folder of [asker, keeper]) await erased(folder, SECRET);
    assert.equal((await asker.show(topic)).refused, 0);
    for (const folder of [asker, keeper]) await folder.run(["verify"]);
  });

  test("a request that waited leaves every pool, though its event has expired before they hear of it", async (t) => {
    const { world, owner, asker, topic } = await asking(t);
    const holder = await world.node("--peer", owner.address);
    await holder.run(["sync", topic]);
    await owner.server.stop();
    await asker.run(["--offline", "pub", topic, SECRET, "--ttl", "1h", "--timeout", "0.2"], { code: 4 });
    await asker.node(["--peer", holder.address]);
    await until("the request to be held", async () => (await holder.show(topic)).pending === 1);
    for (const folder of [asker, holder]) await folder.server.stop();

    // A twin of the asker brings the request to the owner, so that neither of the two sees the event.
    const twin = world.folder();
    cpSync(asker.path, twin.path, { recursive: true });
    await twin.node();
    await owner.node(["--peer", twin.address]);
    await owner.holds(topic, 1);
    for (const folder of [twin, owner]) await folder.server.stop();
    skipTime(owner, HOUR_MS);
    await owner.run(["id"]);
    await owner.node();
    for (const folder of [asker, holder]) {
      assertHeld(folder);
      await folder.run(["sync", topic, "--peer", owner.address]);
      assertGone(folder);
      assert.equal((await folder.show(topic)).pending, 0);
      await folder.run(["verify"]);
    }
    await erased(owner, SECRET);
    assert.deepEqual(await texts(owner, topic), []);
  });

  for (const rebuilds of [false, true]) {
    test(`what is left of a damaged seal goes by the time that it expires${rebuilds ? ", also after a rebuild" : ""}`, async (t) => {
      const folder = offlineFolder(t);
      await publishSecrets(folder, "notes", "1h");
      const path = join(folder.path, "alder.db");
      const file = readFileSync(path);
      file[file.indexOf(rebuilds ? SECRET : "clock", rebuilds ? 0 : file.lastIndexOf("ttl", file.indexOf(`0 ${SECRET}`))) + 1] ^= 1;
      writeFileSync(path, rebuilds ? file.fill(0, 5 * 8192, 6 * 8192) : file);
      if (rebuilds) await folder.run(["verify", "--repair"], { code: null });
      rmSync(join(folder.path, "damaged-1.db"), { force: true });
      skipTime(folder, HOUR_MS);
      await folder.run(["id"]);
      assertGone(folder);
    });
  }

  test("erasing works on a file system that has no holes", async (t) => {
    const folder = Object.assign(offlineFolder(t), { options: withPreload("plain_disk") });
    await publishSecrets(folder, "notes", "1h");
    skipTime(folder, HOUR_MS);
    assert.deepEqual(await texts(folder, "notes"), ["before", "after"]);
    assertGone(folder);
  });

  test("a node that never pauses between commits erases too", async (t) => {
    const folder = offlineFolder(t);
    const clock = new HeldClock(folder.world);
    await folder.node([], clock.options);
    const busy = folder.start(["pub", "ticks", "--lines"]);
    const timer = setInterval(() => busy.child.stdin.write("tick\n"), 20);
    t.after(() => clearInterval(timer));
    await busy.waitForLines(1);
    await publishSecrets(folder, "notes", "1s");
    assertHeld(folder);
    await clock.runUntil("the events to leave the files", () => filesWith(folder, SECRET).length === 0, 2000);
    clearInterval(timer);
  });

  test("erasing works on a full disk", async (t) => {
    const folder = onSmallDisk(t, new World(t), 16 * MIB);
    if (!folder) return;
    folder.args = ["--offline"];
    await publishSecrets(folder, "notes", "1h");
    await folder.run(["pub", "notes", "--ttl", "1h"], { input: `${SECRET} `.repeat(200_000) });
    skipTime(folder, HOUR_MS);
    folder.fill();
    assert.deepEqual(await texts(folder, "notes"), ["before", "after"]);
    assertGone(folder);
  });

  test("a command that is killed at any write or sync of erasing leaves the rest to the next", async (t) => {
    const original = offlineFolder(t);
    await publishSecrets(original, "notes", "1h");
    skipTime(original, HOUR_MS);
    const faults = new DiskFaults(original.world);
    for (let first = 0, killed = true; killed; first++) {
      const folder = Object.assign(original.world.folder(), { args: ["--offline"] });
      cpSync(original.path, folder.path, { recursive: true });
      faults.inject("kill", { file: "*/alder.db*", first, count: 1 });
      killed = (await folder.run(["id"], { ...faults.options, code: null })).code === null;
      assert.ok(killed || first > 10);
      assert.deepEqual(await texts(folder, "notes"), ["before", "after"]);
      assert.deepEqual(filesWith(folder, SECRET), [], `killed at ${faults.trace.at(-1)}, call ${first}`);
    }
  });

  test("a command that has nothing to erase writes nothing", async (t) => {
    const folder = offlineFolder(t);
    await publishSecrets(folder, "notes", "1h");
    const files = () => readdirSync(folder.path).filter((name) => /^(clock|alder.db|alder.db-wal)$/.test(name)).map((name) => readFileSync(join(folder.path, name)));
    const before = files();
    await folder.run(["log", "notes"]);
    assert.deepEqual(files(), before);
  });
});
