// Reading and exporting a topic whose oldest events retention has dropped.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { World, numbered, until } from "../../support/alder.mjs";

test("readers are told where the window starts, and an archive of it imports whole", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const topic = await owner.line("topic", "create", "metrics", "--retain", "1M");
  await owner.publish(topic, ["first"]);
  await owner.run(["sub", topic, "--group", "slow", "--count", "1"]);
  const member = await world.node("--peer", owner.address);
  await member.run(["sync", topic, "--timeout", "60"]);
  const texts = numbered("x".repeat(200), 6000);
  await owner.publish(topic, texts, "--wait", "1", "--timeout", "60");
  await until("retention to drop seals", async () => (await owner.show(topic)).bytes <= 2 ** 20);
  await owner.server.stop();

  const log = await owner.run(["log", topic]);
  assert.match(log.stderr, /retention has dropped/);
  assert.ok(log.lines.length > 0 && log.lines.length < texts.length);
  assert.deepEqual(log.lines, texts.slice(-log.lines.length));
  assert.deepEqual((await owner.run(["log", topic, "--tail", "6000"])).lines, log.lines);
  const resumed = await owner.run(["sub", topic, "--group", "slow", "--count", "1", "--offline"]);
  assert.match(resumed.stderr, /retention has dropped/);
  assert.deepEqual(resumed.lines, [log.lines[0]]);

  const [archive, newcomer] = [join(world.path, "window.car"), world.folder()];
  await owner.run(["export", topic, archive]);
  await newcomer.run(["import", archive, "--offline"]);
  assert.deepEqual((await newcomer.run(["log", topic])).lines, log.lines);
});
