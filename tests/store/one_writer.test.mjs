// Only the host writes or checkpoints the database, whatever other processes do with cursor groups.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { numbered, seeded, SOAK, until, withPreload, World } from "../support/alder.mjs";

const STALLED = withPreload("stalled_checkpoint");

test("a group's reader that stalls in checkpoints loses the node no commit", async (t) => {
  const seed = Number(process.env.ALDER_SEED ?? Date.now() % 2 ** 31);
  t.diagnostic(`seed ${seed}`);
  const below = seeded(seed);
  const folder = new World(t).folder();
  const node = await folder.node(["--offline"], STALLED);
  const reader = await folder.start(["sub", "t", "--group", "g", "--exec", "true"], STALLED).waitForNote(/following/);
  const publisher = folder.start(["pub", "t", "--lines"]);
  const count = SOAK ? 3000 : 250;
  for (let i = 0; i < count; i++) {
    publisher.child.stdin.write(`${i} ${"x".repeat(100 + below(6000))}\n`);
    await publisher.waitForLines(i + 1);
    if (SOAK) await pause(30); // The pace at which a stall most often meets a commit.
  }
  await until("the group to catch up", async () => (await folder.json("group", "list"))[0].lag === 0);
  await reader.stop();
  assert.deepEqual((await folder.log("t")).map((event) => event.cid), publisher.lines);
  await folder.run(["verify"]);
  assert.doesNotMatch(reader.stderr, /checkpoint/);
  if (!/checkpoint/.test(node.stderr)) t.skip("this SQLite does not export its inner functions");
});

test("beside a node, no command opens the database for writing", async (t) => {
  const world = new World(t);
  const folder = await world.node("--offline");
  await folder.publish("t", ["one", "two"]);
  const trace = join(world.path, "trace");
  const traced = { prefix: ["strace", "-f", "-o", trace, "-e", "trace=open,openat"], env: { ASAN_OPTIONS: "detect_leaks=0" } };
  for (const [args, lag] of /** @type {[string[], number?][]} */ ([
    [["sub", "t", "--group", "g", "--count", "1"], 1],
    [["group", "reset", "g"], 2],
    [["verify", "--repair"], 2],
    [["backup", join(world.path, "copy")], 2],
    [["group", "delete", "g"], undefined],
  ])) {
    await folder.run(args, traced);
    const opened = readFileSync(trace, "utf8").split("\n").filter((line) => line.includes(`${folder.path}/alder.db"`));
    assert.ok(opened.length > 0, `${args}`);
    assert.deepEqual(opened.filter((line) => !line.includes("O_RDONLY")), [], `${args}`);
    assert.equal((await folder.json("group", "list"))[0]?.lag, lag, `${args}`);
  }
});

test("with no node, a group is moved and deleted without opening the network", async (t) => {
  const world = new World(t);
  const folder = world.folder();
  await folder.publish("t", ["one", "two"], "--offline");
  await folder.run(["--offline", "sub", "t", "--group", "g", "--count", "1"]);
  const trace = join(world.path, "trace");
  const traced = { prefix: ["strace", "-f", "-o", trace, "-e", "trace=socket,bind"], env: { ASAN_OPTIONS: "detect_leaks=0" } };
  for (const [args, lag] of /** @type {[string[], number?][]} */ ([[["reset", "g", "--to", "now"], 0], [["delete", "g"], undefined]])) {
    await folder.run(["group", ...args], traced);
    assert.doesNotMatch(readFileSync(trace, "utf8"), /AF_INET|bind/);
    assert.equal((await folder.json("group", "list"))[0]?.lag, lag);
  }
});

test("a group's reader saves every position while hosts come, go and are killed", async (t) => {
  const folder = new World(t).folder();
  folder.args = ["--offline"];
  const reader = await folder.start(["sub", "t", "--group", "g", "--exec", "cat"], STALLED).waitForNote(/following/);
  const sent = [];
  for (const signal of /** @type {NodeJS.Signals[]} */ (["SIGTERM", "SIGKILL", "SIGTERM", "SIGKILL"])) {
    const node = await folder.node([], STALLED);
    const texts = numbered(`${sent.length}`, 30);
    await folder.publish("t", texts);
    sent.push(...texts);
    await node.stop(signal);
  }
  await until("the group to catch up", async () => (await folder.json("group", "list"))[0].lag === 0 || reader.ended);
  await reader.stop();
  assert.deepEqual(reader.lines, sent);
  await folder.run(["verify"]);
});
