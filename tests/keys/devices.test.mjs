// Which keys a peer's devices get, on real processes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { direct, joined, texts, town } from "../chat/people.mjs";
import { World } from "../support/alder.mjs";
import { addDevice, detach } from "../support/devices.mjs";
import { create, fetched, leaked, offline, offlineTwin } from "./support.mjs";

async function deviceOf(/** @type {import("./support.mjs").Person} */ root, /** @type {string} */ name) {
  return Object.assign(await addDevice(root, name), { id: root.id, args: root.args });
}

test("a first message and a new group reach a device whose root is on no machine, after their sender has gone", async (t) => {
  const { people: [alice, bob] } = await town(new World(t), 2);
  await detach(bob, "laptop");
  await bob.run(["sync", "chat.inbox.me"]);

  await alice.run(["pub", direct(alice, bob), "hello"]);
  const group = await alice.line("topic", "create", "chat.group.crew", "--allow", bob.id);
  await alice.run(["pub", group, "welcome"]);

  await bob.run(["sync", "chat.inbox.me"]);
  assert.deepEqual((await joined(bob)).sort(), [direct(alice, bob), group].sort());
  assert.deepEqual(await fetched(bob, direct(alice, bob)), ["hello"]);
  assert.deepEqual(await fetched(bob, group), ["welcome"]);
});

test("a sender who wrote before it could know of a device grants and points again", async (t) => {
  const { people: [alice, bob] } = await town(new World(t), 2);
  const group = (await offline(alice, ["topic", "create", "chat.group.crew", "--allow", bob.id])).lines[0];
  await alice.run(["pub", group, "welcome"]);
  await alice.run(["pub", direct(alice, bob), "hello"]);
  await detach(offlineTwin(bob), "laptop");
  await bob.run(["sync", "chat.inbox.me"]);
  assert.deepEqual(await joined(bob), [direct(alice, bob)]);

  await Promise.all([alice.node(), bob.node()]);
  const following = [group, direct(alice, bob)].map((topic) => bob.start(["sub", topic, "--count", "1"]));
  assert.deepEqual((await Promise.all(following.map((each) => each.exited()))).map((each) => each.lines[0]), ["welcome", "hello"]);
});

test("a new device reads what its peer has, and once revoked gets no new key", async (t) => {
  const { people: [owner, bob] } = await town(new World(t), 2);
  const topic = await create(owner, [bob], "chat.group.crew");
  await owner.run(["pub", topic, "before the phone"]);
  await bob.run(["sync", topic]);
  const phone = await deviceOf(bob, "phone");
  await bob.run(["sync", topic]);
  await owner.run(["pub", topic, "with the phone"]);
  assert.deepEqual(await fetched(phone, topic), ["before the phone", "with the phone"]);

  await offline(owner, ["pub", topic, "offline"]);
  await bob.run(["device", "revoke", "phone"]);
  await bob.run(["sync", topic]);
  await owner.run(["pub", topic, "after"]);
  assert.deepEqual(await fetched(bob, topic), ["before the phone", "with the phone", "offline", "after"]);
  assert.deepEqual(await leaked(bob, phone, topic), ["before the phone", "with the phone"]);
});

test("a folder that gives up its root goes on reading, and granting what it wrote offline", async (t) => {
  const { people: [alice, bob] } = await town(new World(t), 2);
  const topic = direct(alice, bob);
  await alice.run(["pub", topic, "hello"]);
  for (const each of ["chat.inbox.me", topic]) await bob.run(["sync", each]);
  await offline(bob, ["pub", topic, "offline"]);
  const pointers = await bob.log("chat.inbox.me");
  await detach(offlineTwin(bob), "laptop");
  assert.deepEqual(await texts(bob, topic), ["hello", "offline"]);
  assert.deepEqual((await bob.log("chat.inbox.me")).slice(0, pointers.length), pointers);
  await bob.run(["sync", topic]);
  assert.deepEqual(await fetched(alice, topic), ["hello", "offline"]);
});
