// What can happen to each topic, peer or event is said once, and the rest is counted.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { World, numbered, until } from "../support/alder.mjs";

const linesLike = (process, pattern) => process.stderr.split("\n").filter((line) => pattern.test(line));

test("many topics with no other member give one line", async (t) => {
  const world = new World(t);
  const [unrelated, folder] = [await world.node(), world.folder()];
  for (let i = 0; i < 20; i++) await folder.run(["--offline", "topic", "join", `@open/t${i}`]);
  const node = await folder.node(["--peer", unrelated.address]);
  await node.waitForNote(/no other member can be reached/);
  // A process that attaches is told once too. Its topic comes after all the others.
  await folder.start(["sub", "@open/last"]).waitForNote(/@open\/last: no other member can be reached/);
  await node.stop();
  assert.equal(linesLike(node, /no other member/).length, 1);
});

test("many peers that fail alike are counted", async (t) => {
  const peers = Array.from({ length: 12 }, (_, i) => ["--peer", `127.0.0.${i + 1}:1`]).flat();
  const { server } = await new World(t).node(...peers);
  const counted = () => linesLike(server, /cannot reach the peer/).reduce((sum, line) => sum + 1 + Number(/at least (\d+) more/.exec(line)?.[1] ?? 0), 0);
  await until("every peer to be counted", () => counted() === 12);
  assert.ok(linesLike(server, /cannot reach the peer/).length <= 3, server.stderr);
});

test("many withdrawn events are counted", async (t) => {
  const world = new World(t);
  const [owner, bob, reader] = [0, 1, 2].map(() => Object.assign(world.folder(), { args: ["--offline"] }));
  const carry = async (from, to, topic) => {
    await from.run(["export", topic, join(world.path, "carried.car")]);
    await to.run(["import", join(world.path, "carried.car")]);
  };
  const id = await bob.line("id");
  const topic = await owner.line("topic", "create", "news", "--allow", id);
  await carry(owner, bob, topic);
  await bob.publish(topic, numbered("unseen", 500));
  await carry(bob, reader, topic);
  const sub = await reader.start(["sub", topic]).waitForLines(500);
  await owner.run(["topic", "update", topic, "--remove", id]);
  await carry(owner, reader, topic);
  await sub.waitForNote(/and 499 more withdrawn events/);
  assert.equal(linesLike(sub, /event b\w+ is withdrawn|more withdrawn/).length, 2);
});

test("a handler's failures are noted ever more seldom, and each reaches its sender", async (t) => {
  const folder = await new World(t).node();
  const reply = await folder.start(["reply", "grumpy", "--count", "11", "--exec", "cat; exit 1"]).waitForNote(/handling/);
  for (const text of numbered("no", 11)) assert.match((await folder.run(["request", "grumpy", text], { code: 1 })).stderr, new RegExp(`${text}$`, "m"));
  assert.deepEqual(linesLike(await reply.exited(), /failed/), ["alder: a message failed: no 0", "alder: 10 messages have failed, the latest: no 9"]);
});
