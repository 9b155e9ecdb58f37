// A disk that is small, or full, is no dead end.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { SOAK, SOURCE, World, numbered, until } from "../support/alder.mjs";
import { DiskFaults, MIB, onSmallDisk } from "../support/disk.mjs";

const TOPIC = "@open/records";
const kilobytes = (count, name = "line") => numbered(`${name} ${"x".repeat(1000)}`, count);
const last = async (folder, topic) => (await folder.run(["log", topic, "--tail", "1"], { code: null })).lines[0];

/** Publishes until the disk takes no more, and leaves not one block of it free. */
async function exhaust(folder) {
  folder.fill();
  const refused = await folder.run(["pub", "@open/filler"], { input: randomBytes(2 * MIB), code: 1 });
  assert.match(refused.stderr, /the disk is full/);
  folder.fill();
}

for (const served of [false, true]) {
  test(`a purge on a full disk gives its space back, ${served ? "beside" : "without"} a node`, async (t) => {
    const small = onSmallDisk(t, new World(t), 24 * MIB);
    if (!small) return;
    small.args = ["--offline"];
    for (const round of numbered("round", 4)) {
      await small.publish("@open/kept", kilobytes(2200, round));
      await small.publish(TOPIC, kilobytes(1100, round));
    }
    await exhaust(small);
    if (served) await small.node();
    assert.equal((await small.run(["log", TOPIC])).lines.length, 4400);

    await small.run(["topic", "leave", TOPIC, "--purge"]);
    assert.ok(small.free() > 4 * MIB, `${small.free()} bytes are free`);
    await small.publish("@open/kept", kilobytes(1000));
    await small.holds("@open/kept", 9800);
    await small.run(["verify"]);

    await exhaust(small); // The file now has holes, which the next purge cannot fill.
    await small.run(["topic", "leave", "@open/kept", "--purge"]);
    assert.ok(small.free() > 9 * MIB, `${small.free()} bytes are free`);
    assert.ok(statSync(join(small.path, "alder.db")).size < MIB);
    await small.run(["verify"]);
  });
}

test("a purge on a full disk gives space back in a folder of release 0.1.0", async (t) => {
  const small = onSmallDisk(t, new World(t), 12 * MIB);
  if (!small) return;
  small.args = ["--offline"];
  await small.run(["id"]);
  execFileSync("tar", ["-xzf", join(SOURCE, "tests/compat/0.1.0/folder.tar.gz"), "--no-same-owner", "-C", small.path]);
  const held = await small.json("topic", "list");
  assert.ok(held.length > 0);
  await small.publish(TOPIC, kilobytes(3000));
  await exhaust(small);
  await small.run(["topic", "leave", TOPIC, "--purge"]);
  assert.ok(small.free() > 2.5 * MIB, `${small.free()} bytes are free`);
  await small.run(["verify"]);
});

test("commands read a disk that gives no block, not even one that they have just freed", async (t) => {
  const world = new World(t);
  const faults = new DiskFaults(world);
  const folder = Object.assign(world.folder("what?100%"), { args: ["--offline"] });
  await folder.publish(TOPIC, ["in the file"]);
  await folder.node();
  await folder.publish(TOPIC, ["in the log"]);
  await folder.server.stop("SIGKILL");
  faults.inject("full", { calls: "write" });
  folder.options = faults.options;
  assert.deepEqual((await folder.run(["log", TOPIC])).lines, ["in the file", "in the log"]);
  for (const args of [["topic", "list"], ["status"], ["export", TOPIC, "-"], ["verify"]]) await folder.run(args);
  assert.ok(faults.trace.includes("write alder.db-shm"));
});

test("a lower window takes effect on a full disk, while a publisher keeps trying", async (t) => {
  const world = new World(t);
  const small = onSmallDisk(t, world, 16 * MIB);
  if (!small) return;
  const peer = await world.node();
  await small.node(["--peer", peer.address]);
  await small.run(["topic", "join", TOPIC]);
  for (const round of numbered("round", 20)) await peer.publish(TOPIC, kilobytes(250, round));
  await small.holds(TOPIC, 5000);
  await small.publish("@open/filler", ["first"]);
  await small.server.stop();
  await exhaust(small);
  await small.node();

  const published = until("a publish to succeed", async () => (await small.run(["pub", "@open/filler"], { input: randomBytes(MIB), code: null })).code === 0);
  await until("the window to be set", async () => (await small.run(["topic", "join", TOPIC, "--retain", "500K"], { code: null })).code === 0);
  await published;
  await until("the window", async () => (await small.show(TOPIC)).events <= 500);
  await small.run(["verify"]);
});

test("events expire on a full disk, and their space is given back", async (t) => {
  const small = onSmallDisk(t, new World(t), 16 * MIB);
  if (!small) return;
  small.args = ["--offline"];
  await small.publish(TOPIC, kilobytes(4000), "--ttl", "3s");
  small.fill();
  await small.node();
  await until(() => `room, with ${small.free()} bytes free\n${small.server}`, () => small.free() > 3 * MIB);
  await small.run(["verify"]);
});

for (const [role, size] of [["publisher", 1000], ["receiver", 1000], ["receiver", 100_000]]) {
  test(`a ${role} of ${size}-byte events keeps a window of 5M on a disk of 12 MB`, async (t) => {
    const world = new World(t);
    const small = onSmallDisk(t, world, 12e6);
    if (!small) return;
    const peer = await world.node();
    await small.node(["--peer", peer.address]);
    const [publisher, receiver] = role === "publisher" ? [small, peer] : [peer, small];
    const topic = await publisher.line("topic", "create", "readings", "--retain", "5M");
    await receiver.run(["sync", topic]);

    for (const round of numbered("round", SOAK ? 40 : 2)) {
      const lines = numbered(round.padEnd(size, "."), 15e6 / size);
      await publisher.publish(topic, lines);
      await until(() => `the end of ${round}\n${small.server}`, async () => (await last(receiver, topic)) === lines.at(-1));
    }
    assert.doesNotMatch(small.server.stderr, /disk is full/);
    await small.run(["verify"]);
  });
}

test("a full receiver stops fetching until there is room", async (t) => {
  const world = new World(t);
  const small = onSmallDisk(t, world);
  if (!small) return;
  const peer = await world.node();
  await peer.publish(TOPIC, kilobytes(12_000));
  await small.node();
  await small.publish("@open/other", ["first"]);
  await small.run(["topic", "join", TOPIC]);
  small.fill();
  await small.run(["peers", "--peer", peer.address]);
  await small.server.waitForNote(/cannot store more.*disk is full/);

  const received = async () => (await small.json("peers"))[0].bytes_received;
  const before = await received();
  // Pauses of 1, 2 and 4 s would let it fetch three more times while it tries to catch up.
  await small.run(["sync", TOPIC, "--timeout", "8"], { code: null });
  const pulled = (await received()) - before;
  t.diagnostic(`${before} bytes before the first failure, and ${pulled} after`);
  assert.ok(before + pulled < 12 * MIB, `it pulled ${before} and ${pulled} bytes`);

  small.makeRoom();
  await small.holds(TOPIC, 12_000);
});
