// The ways in which pub/sub systems lose, repeat or hold up messages.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { SANITIZED, World, numbered, sameLog, withClock } from "../support/alder.mjs";
import { usage } from "../support/usage.mjs";

const TOPIC = "@open/feed";
const MIB = 1 << 20;

async function pair(t) {
  const world = new World(t);
  const alice = await world.node();
  return { world, alice, bob: await world.node("--peer", alice.address) };
}

test("a message published right after subscribing arrives", async (t) => {
  const { alice, bob } = await pair(t);
  for (const topic of ["@open/a", "@open/b", "@open/c"]) {
    const sub = bob.start(["sub", topic, "--count", "1"]);
    await alice.run(["pub", topic, "first"]);
    assert.deepEqual((await sub.exited()).lines, ["first"]);
  }
});

test("the same text three times is three events", async (t) => {
  const { alice, bob } = await pair(t);
  assert.equal(new Set(await alice.publish(TOPIC, ["ok", "ok", "ok"])).size, 3);
  assert.deepEqual((await bob.run(["sub", TOPIC, "--count", "3"])).lines, ["ok", "ok", "ok"]);
});

test("100,000 lines arrive once each and in order, while one reader and one node are stuck", async (t) => {
  const { world, alice, bob } = await pair(t);
  const carol = await world.node("--peer", alice.address);
  const lines = numbered("a line long enough to fill every pipe and socket buffer on the way, number", 100_000);
  const follow = (node) => node.start(["sub", TOPIC, "--count", `${lines.length}`]).waitForNote(/following/);
  await alice.run(["topic", "join", TOPIC]);
  const [quick, stuck, behind] = await Promise.all([bob, bob, carol].map(follow));
  stuck.child.stdout.pause();
  await carol.server.suspend();

  const before = usage(stuck).heapMib;
  await alice.publish(TOPIC, lines);
  assert.deepEqual((await quick.exited()).lines, lines);
  const grownMib = usage(stuck).heapMib - before;
  if (!SANITIZED) assert.ok(grownMib < 3, `the stuck reader holds ${grownMib} MiB of the 8 that it is behind`);
  stuck.child.stdout.resume();
  carol.server.child.kill("SIGCONT");
  assert.deepEqual((await stuck.exited()).lines, lines);
  assert.deepEqual((await behind.exited()).lines, lines);
});

test("each event is delivered once, across restarts of both nodes", async (t) => {
  const { alice, bob } = await pair(t);
  const sub = bob.start(["sub", TOPIC]);
  const sent = [];
  for (const [round, node] of [alice, bob, alice].entries()) {
    sent.push(...numbered(`round ${round}`, 50));
    await alice.publish(TOPIC, sent.slice(-50));
    await node.server.stop("SIGKILL");
    await node.node(["--listen", node.address]);
  }
  sent.push("last");
  await alice.publish(TOPIC, ["last"]);
  await sub.waitFor("the last line", () => sub.lines.includes("last"));
  assert.deepEqual(sub.lines, sent);
});

test("every size up to the limit arrives whole, and one byte more is refused aloud", async (t) => {
  const { alice, bob } = await pair(t);
  const sizes = [0, 1, 65_535 - 16, 65_536, MIB - 1, MIB, MIB + 1, 8 * MIB - 1, 8 * MIB];
  const payloads = new Map();
  for (const input of sizes.map((size) => randomBytes(size))) payloads.set((await alice.run(["pub", TOPIC], { input })).lines[0], input);
  const refused = await alice.run(["pub", TOPIC], { input: Buffer.alloc(8 * MIB + 1), code: 3 });
  assert.match(refused.stderr, /8 MiB|8388608/);

  await bob.run(["sync", TOPIC]);
  await bob.holds(TOPIC, sizes.length);
  for (const [cid, payload] of payloads) assert.ok((await bob.run(["get", cid, "--payload"])).bytes.equals(payload), `${payload.length} bytes`);
});

test("a sender whose clock is an hour slow is heard, and its answer replays after the post", async (t) => {
  const world = new World(t);
  const [alice, slow] = [await world.node(), world.folder()];
  slow.options = withClock("-1h");
  await slow.node(["--peer", alice.address]);
  await alice.publish(TOPIC, ["post"]);
  await slow.run(["sync", TOPIC]);
  await slow.publish(TOPIC, ["answer"]);
  const [post, answer] = await sameLog([alice, slow], TOPIC, 2);
  assert.deepEqual([post.text, answer.text, answer.parent], ["post", "answer", post.cid]);
  assert.ok(answer.created < post.created);
});

test("names that differ only in Unicode composition are one topic, and a path is only a name", async (t) => {
  const { alice, bob } = await pair(t);
  await alice.publish("@open/../../caf\u00e9", ["composed"]);
  await bob.publish("@open/../../cafe\u0301", ["decomposed"]);
  const replay = await sameLog([alice, bob], "@open/../../caf\u00e9", 2);
  assert.equal(replay[0].topic, "@open/../../caf\u00e9");
});
