// Members that are seldom online together, on small disks.
import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { SOAK, World, numbered, sameLog, until } from "../support/alder.mjs";

const MIB = 1 << 20;

function folderBytes(path) {
  const info = statSync(path, { throwIfNoEntry: false });
  if (!info?.isDirectory()) return info?.size ?? 0;
  return readdirSync(path).reduce((sum, name) => sum + folderBytes(join(path, name)), 0);
}

test("three members that meet only in pairs, one pair at a time, all end with everything", async (t) => {
  const world = new World(t);
  const topic = "@open/relay";
  const [a, b, c] = [world.folder(), world.folder(), world.folder()];
  for (const member of [a, b, c]) await member.publish(topic, numbered(member.path, 5), "--offline");
  for (const [host, visitor] of [[a, b], [b, c], [c, a]]) {
    await host.node();
    await visitor.run(["sync", topic, "--peer", host.address, "--listen", "127.0.0.1:0"]);
    await host.server.stop();
  }
  await sameLog([a, b, c], topic, 15);
});

test("a member knows what is only here, and that a keeper would help", async (t) => {
  const world = new World(t);
  const topic = "@open/alone";
  const alice = await world.node("--peer", (await world.node()).address);
  await alice.publish(topic, ["one", "two"]);
  await alice.server.waitForNote(/keeper/);
  const standing = async () => (({ only_here, stored_by }) => [only_here, stored_by])(await alice.show(topic));
  assert.deepEqual(await standing(), [2, 0]);

  const bob = await world.node("--peer", alice.address);
  await bob.run(["sync", topic]);
  await until("the acknowledgement", async () => `${await standing()}` === "0,1");
  assert.equal((await bob.show(topic)).caught_up, true);
});

test("members write many times what a topic retains, and no folder passes twice that", async (t) => {
  const retainMib = 20;
  const [count, times] = SOAK ? [12, 10] : [2, 4];
  const world = new World(t);
  const members = [await world.node()];
  while (members.length < count) members.push(await world.node("--peer", members[0].address));
  const topic = await members[0].line("topic", "create", "sensors", "--allow", "anyone", "--retain", `${retainMib}M`);
  const away = await world.node("--peer", members[0].address);
  for (const member of [...members.slice(1), away]) await member.run(["sync", topic]);
  await away.server.stop();
  const [late] = await away.publish(topic, ["written while away"], "--offline");

  let peak = 0;
  const watch = setInterval(() => (peak = Math.max(peak, ...members.map(({ path }) => folderBytes(path)))), 20);
  world.onClose(() => clearInterval(watch));
  const mebibyte = numbered("x".repeat(4090), 256);
  for (let written = 0; written < times * retainMib; written += count) {
    await Promise.all(members.map((member) => member.publish(topic, mebibyte, "--wait", "1", "--timeout", "170")));
  }
  const [last] = await members[0].publish(topic, ["the end"]);
  const reachesTheEnd = (folder) => until(`the end at ${folder.path}`, async () => (await folder.run(["get", last], { code: null })).code === 0);
  for (const member of members) await reachesTheEnd(member);
  t.diagnostic(`largest folder: ${(peak / MIB).toFixed(1)} MiB`);
  assert.ok(peak <= 2 * retainMib * MIB, `a folder reached ${peak} bytes`);

  const newcomer = await world.node("--peer", members[1].address);
  await newcomer.run(["sync", topic, "--timeout", "170"]);
  const window = await newcomer.run(["log", topic]);
  assert.ok(window.bytes.length > (retainMib / 2) * MIB && window.lines.includes("the end"));
  assert.match(window.stderr, /retention.*\d{4}-\d\d-\d\dT/i);

  await away.node();
  await reachesTheEnd(away);
  const [back] = await away.publish(topic, ["back again"], "--wait", "1", "--timeout", "170");
  for (const cid of [late, back]) await until("the returning member to be heard", async () => (await members[0].run(["get", cid], { code: null })).code === 0);
  await away.run(["verify"]);
  const leftBehind = await Promise.all([away, ...members].map(async (each) => (await each.show(topic)).left_behind));
  assert.deepEqual(leftBehind, [0, ...members.map(() => 0)]);
});
