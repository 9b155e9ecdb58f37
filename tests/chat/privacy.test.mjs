import assert from "node:assert/strict";
import { test } from "node:test";
import { until, World } from "../support/alder.mjs";
import { direct, secondDevice, texts, town } from "./people.mjs";

/** The readers in a topic's current rules on that folder. */
async function readers(/** @type {import("./people.mjs").Person} */ user, /** @type {string} */ topic) {
  const shown = (await user.run(["--json", "topic", "show", topic], { code: null })).json[0];
  return [...(shown?.descriptor?.metadata.readers.peers ?? [])].sort().join();
}

test("a removed member reads nothing later, in the group or under it, and a newcomer reads it all", async (t) => {
  const { people: [owner, bob, carol] } = await town(new World(t), 3);
  await owner.node();
  await bob.node();
  const group = await owner.line("topic", "create", "chat.group.crew", "--allow", bob.id, "--history", "all");
  const files = await owner.line("topic", "create", "files", "--under", group);
  const typing = `@${owner.id}/typing.crew`;
  for (const topic of [group, files]) await owner.run(["pub", topic, "before"]);
  for (const topic of [group, files, typing]) await bob.run(["sync", topic]);

  await owner.run(["topic", "update", group, "--remove", bob.id]);
  for (const topic of [group, files]) {
    await owner.run(["pub", topic, "after"]);
    await until("the news of the removal", async () => (await bob.show(topic)).excluded);
    assert.deepEqual(await texts(bob, topic), ["before"]);
  }
  await until("the typing topic to follow", async () => (await bob.show(typing)).excluded);
  for (const topic of [group, typing]) {
    assert.match((await bob.run(["sub", topic], { code: 3 })).stderr, /is private/);
    await bob.run(["pub", topic, "let me in"], { code: 3 });
  }

  await owner.run(["topic", "update", group, "--allow", carol.id]);
  for (const topic of [group, files]) {
    await carol.run(["sync", topic]);
    assert.deepEqual(await texts(carol, topic), ["before", "after"]);
  }
});

test("removals made apart on two devices both hold, for the typing topic too", async (t) => {
  const { people: [owner, bob, carol] } = await town(new World(t), 3);
  const group = await owner.line("topic", "create", "chat.group.crew", "--allow", bob.id, "--allow", carol.id);
  const typing = `@${owner.id}/typing.crew`;
  const laptop = await secondDevice(owner);
  for (const topic of [typing, group]) await owner.run(["sync", topic]);
  for (const topic of [typing, group]) await laptop.run(["sync", topic]);
  await owner.run(["--offline", "topic", "update", group, "--remove", bob.id]);
  await laptop.run(["--offline", "topic", "update", group, "--remove", carol.id]);
  await Promise.all([owner.node(), laptop.node()]);
  for (const device of [owner, laptop]) {
    for (const topic of [group, typing]) await until(`${topic} to settle`, async () => (await readers(device, topic)) === owner.id);
  }
  await owner.run(["pub", group, "just us", "--wait", "2"]);
  await until("the other device to read it", async () => (await texts(laptop, group)).length === 1);
  for (const removed of [bob, carol]) {
    await removed.run(["sync", group], { code: 3 });
    assert.equal((await removed.show(group)).seals, 0);
  }
});

test("a third party can neither write nor read what is not its own", async (t) => {
  const { people: [alice, bob, eve] } = await town(new World(t), 3);
  await alice.run(["pub", direct(alice, bob), "between us"]);
  const group = await alice.line("topic", "create", "chat.group.crew", "--allow", bob.id);
  await alice.run(["sync", `@${alice.id}/typing.crew`]);
  await bob.run(["sync", "chat.inbox.me"]);
  await eve.node();
  const closed = [direct(alice, bob), `typing.${bob.id}:${alice.id}`, group, `@${alice.id}/typing.crew`];
  for (const topic of [...closed, `presence.${alice.id}`]) {
    assert.match((await eve.run(["pub", topic, "boo"], { code: 3 })).stderr, /is not allowed to publish|you are not among its readers/, topic);
  }
  for (const topic of [...closed, `chat.inbox.${bob.id}`]) {
    await eve.run(["sync", topic], { code: 3 });
    for (const command of ["sub", "log"]) {
      const refused = await eve.run([command, topic], { code: 3 });
      assert.match(refused.stderr, /is private/, topic);
      assert.equal(refused.stdout, "");
    }
  }
  assert.equal((await eve.show(direct(alice, bob))).seals, 0);
  const pointer = ["--header", `conversation=${direct(eve, bob)}`];
  for (const record of [["boo"], [""], ["boo", ...pointer], ["", "--subject", "boo", ...pointer]]) {
    assert.match((await eve.run(["pub", `chat.inbox.${bob.id}`, ...record], { code: 3 })).stderr, /takes only pointers/);
  }
});

test("reserved names have one spelling, and cannot be taken over", async (t) => {
  const { people: [alice, bob] } = await town(new World(t), 2);
  await alice.run(["contact", "add", "bob", bob.id]);
  await bob.run(["contact", "add", "alice", alice.id]);
  await alice.run(["pub", "chat.direct.bob:me", "one topic", "--subject", "plans/lunch"]);
  const [found] = await bob.json("sub", "chat.direct.me:alice", "--filter", "plans/*", "--count", "1");
  assert.deepEqual([found.topic, found.text], [direct(alice, bob), "one topic"]);

  await Promise.all([alice.node(), bob.node()]);
  for (const name of ["chat.direct.me:bob", "typing.me:bob", "chat.inbox.bob", "presence.bob"]) {
    assert.match((await alice.run(["topic", "create", name], { code: 3 })).stderr, /nobody can own/, name);
  }
  for (const name of ["chat.group.crew", "typing.crew", "system.news"]) {
    assert.match((await alice.run(["pub", name, "x"], { code: 2 })).stderr, /never open/, name);
    assert.match((await alice.run(["pub", `@open/${name}`, "x"], { code: 3 })).stderr, /never an open topic/, name);
  }
  const news = await alice.line("topic", "create", "system.news");
  await alice.run(["pub", "system.news", "down at noon"]);
  assert.equal(await bob.line("sub", news, "--count", "1"), "down at noon");
  await bob.run(["pub", news, "no it is not"], { code: 3 });
});
