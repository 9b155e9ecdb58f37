// Deletion and expiry where they meet carrying, keepers, archives and repair.
import assert from "node:assert/strict";
import { test } from "node:test";
import { carry, offline, texts } from "../history/support.mjs";
import { status } from "../keeper/turns.mjs";
import { awayTooLong } from "../offline/behind.mjs";
import { until, World } from "../support/alder.mjs";
import { HeldClock } from "../support/clock.mjs";
import { erased, filesWith } from "../support/erasure.mjs";

test("events that are carried are deleted before and after that, and archives agree", async (t) => {
  const world = new World(t);
  const { home, away, topic, passTheWindow } = await awayTooLong(world);
  const [before, after] = await away.publish(topic, ["REGRET-BEFORE", "REGRET-AFTER", "meant"], "--offline");
  const [early, fresh] = [offline(world), offline(world)];
  const apart = Object.assign(world.folder(), { path: away.path, args: ["--offline"] });
  await carry(topic, apart, early);
  await apart.run(["delete", topic, before]);
  await passTheWindow();
  await away.run(["sync", topic, "--timeout", "170"]);
  const { only_here, left_behind } = await away.show(topic);
  assert.deepEqual([only_here, left_behind], [0, 0]);
  await home.run(["delete", topic, after]);
  await away.run(["sync", topic, "--timeout", "170"]);

  await carry(topic, early, apart);
  await carry(topic, early, home);
  await carry(topic, home, fresh);
  await carry(topic, home, early);
  await erased(home, "REGRET");
  for (const folder of [home, apart, early, fresh]) {
    assert.deepEqual((await texts(folder, topic)).filter((text) => /REGRET|meant/.test(text)), ["meant"]);
    assert.equal((await folder.show(topic)).missing, 0);
    assert.deepEqual(filesWith(folder, "REGRET"), []);
    await folder.run(["verify"]);
  }
});

test("a keeper erases what expires in a dormant topic, has the room again, and wakes for a deletion", async (t) => {
  const world = new World(t);
  const clock = new HeldClock(world);
  const keeper = Object.assign(world.folder(), { options: clock.options });
  await keeper.node(["--keep", "1M"]);
  const author = Object.assign(world.folder(), { args: ["--peer", keeper.address] });
  const topic = await author.line("topic", "create", "t");
  await author.run(["pub", topic, "--ttl", "3600", "--wait", "1"], { input: "FLEETING ".repeat(20_000) });
  const [cid] = await author.publish(topic, ["REGRETTED"], "--wait", "1");
  await clock.runUntil("the topic to be dormant", async () => (await status(keeper)).kept_topics_awake === 0, 2000);
  assert.ok((await status(keeper)).kept_pinned_bytes > 150_000);

  clock.set(clock.elapsedMs + 3_600_000);
  await clock.runUntil("the expired event to go", () => filesWith(keeper, "FLEETING").length === 0, 1000);
  await until("its room", async () => (await status(keeper)).kept_pinned_bytes < 50_000);
  await author.run(["delete", topic, cid, "--wait", "1", "--timeout", "170"]);
  await clock.runUntil("the deleted event to go", () => filesWith(keeper, "REGRETTED").length === 0, 1000);
  assert.deepEqual(filesWith(keeper, "FLEETING"), []);
  await keeper.run(["verify"]);
});
