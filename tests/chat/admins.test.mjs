// Admins, stolen devices that change the rules, and members who leave.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { until, World } from "../support/alder.mjs";
import { addDevice } from "../support/devices.mjs";
import { joined, pointers, secondDevice, texts, town, untilJoined } from "./people.mjs";

const ids = (...people) => people.map(({ id }) => id).sort();
const readers = async (user, topic) => [...(await user.show(topic)).descriptor.metadata.readers.peers].sort();

async function sync(topic, ...people) {
  for (const user of people) await user.run(["sync", topic]);
}

async function carry(topic, from, to) {
  await to.run(["--offline", "import", "-"], { input: (await from.run(["--offline", "export", topic, "-"])).bytes });
}

async function deviceOf(root, name) {
  const device = await addDevice(root, name, "--offline");
  device.args = root.args;
  return device;
}

/** The thief removes Bob and adds the stranger, on a fork that it inflates. */
async function steal(device, topic, bob, stranger) {
  for (const change of [["--remove", bob.id, "--reader", stranger.id], ["--allow", stranger.id], ["--remove", stranger.id], ["--allow", stranger.id]]) {
    await device.run(["--offline", "topic", "update", topic, ...change]);
  }
}

describe("admins", { concurrency: 3 }, () => {
  test("an admin adds and removes while the owner is away, and may do no more", async (t) => {
    const { people: [owner, admin, bob, carol] } = await town(new World(t), 4);
    const group = await owner.line("topic", "create", "chat.group.crew", "--allow", admin.id, "--allow", bob.id, "--admin", admin.id);
    const typing = `@${owner.id}/typing.crew`;
    await sync(typing, owner);
    await sync(group, admin, bob);
    assert.match((await bob.run(["topic", "update", group, "--allow", carol.id], { code: 3 })).stderr, /or an admin/);
    for (const change of [["--remove", owner.id], ["--remove", admin.id], ["--admin", bob.id], ["--history", "all"], ["--retain", "1d"], ["--allow", "anyone"]]) {
      assert.match((await admin.run(["topic", "update", group, ...change], { code: 3 })).stderr, /owner/);
    }

    await admin.run(["topic", "update", group, "--allow", carol.id, "--remove", bob.id]);
    assert.deepEqual(await readers(admin, typing), ids(owner, admin, carol));
    await admin.run(["pub", group, "welcome"]);
    await carol.node();
    await carol.run(["sync", "chat.inbox.me"]);
    await untilJoined(carol, group);
    await until("the welcome", async () => (await texts(carol, group)).includes("welcome"));
    await bob.run(["sync", group], { code: 3 });

    await sync(group, owner);
    const { admins, history, left } = await owner.show(group);
    assert.deepEqual({ admins, history, left }, { admins: [admin.id], history: "joined", left: [] });
    assert.deepEqual(await readers(owner, group), ids(owner, admin, carol));
    assert.match((await owner.run(["topic", "show", group])).stdout, /admins +\S+[^]*history +joined/);
  });

  test("two admins remove different members at once", async (t) => {
    const { people: [owner, ann, ben, bob, carol] } = await town(new World(t), 5);
    const rules = [ann, ben].flatMap(({ id }) => ["--admin", id]).concat([bob, carol].flatMap(({ id }) => ["--reader", id]));
    const topic = await owner.line("topic", "create", "plans", ...rules);
    await sync(topic, ann, ben, bob, carol);
    await ann.run(["--offline", "topic", "update", topic, "--remove", bob.id]);
    await ben.run(["--offline", "topic", "update", topic, "--remove", carol.id]);
    await Promise.all([ann.node(), ben.node()]);
    for (const admin of [ann, ben]) {
      await until("the merge", async () => `${await readers(admin, topic)}` === `${ids(owner, ann, ben)}`);
    }
    await sync(topic, ann, ben, owner);
    const current = new Set(await Promise.all([ann, ben, owner].map(async (user) => (await user.show(topic)).descriptor_cid)));
    assert.equal(current.size, 1);
    assert.equal((await owner.show(topic)).descriptor.metadata.version, 3);
    for (const removed of [bob, carol]) await removed.run(["sync", topic], { code: 3 });
  });

  test("a removed admin's later changes and deletions fall, and its earlier ones stay", async (t) => {
    const { people: [owner, admin, writer, stranger] } = await town(new World(t), 4);
    const topic = await owner.line("topic", "create", "board", "--admin", admin.id, "--allow", writer.id);
    await sync(topic, writer);
    const [spam, news] = await writer.publish(topic, ["spam", "news"]);
    await sync(topic, admin);
    await admin.run(["delete", topic, spam]);
    await owner.run(["topic", "update", topic, "--remove", admin.id]);

    await admin.run(["--offline", "delete", topic, news]);
    for (const change of [["--allow", stranger.id], ["--remove", writer.id], ["--allow", admin.id]]) {
      await admin.run(["--offline", "topic", "update", topic, ...change]);
    }
    await sync(topic, admin, owner, writer, stranger, admin);
    for (const user of [owner, writer, stranger, admin]) {
      assert.deepEqual(await texts(user, topic), ["news"]);
      assert.deepEqual([...(await user.show(topic)).descriptor.metadata.allowedPublishers.peers].sort(), ids(owner, writer));
    }
    await admin.run(["topic", "update", topic, "--allow", stranger.id], { code: 3 });
  });

  test("a member that holds two unmerged removals lets neither of the removed in", async (t) => {
    const world = new World(t);
    const people = await Promise.all([0, 1, 2, 3, 4].map(async () => {
      const folder = world.folder();
      return Object.assign(folder, { id: await folder.line("id") });
    }));
    const [owner, admin, member, ...removed] = people;
    const topic = await owner.line("--offline", "topic", "create", "plans", "--admin", admin.id, ...[member, ...removed].flatMap(({ id }) => ["--reader", id]));
    for (const other of people.slice(1)) await carry(topic, owner, other);
    for (const [i, writer] of [owner, admin].entries()) {
      await writer.run(["--offline", "topic", "update", topic, "--remove", removed[i].id]);
      await carry(topic, writer, member);
    }
    await member.node();
    for (const outsider of removed) {
      await outsider.run(["--peer", member.address, "sync", topic], { code: null });
      assert.equal((await outsider.show(topic)).seals, 1);
    }
  });

  for (const role of ["owner", "admin"]) {
    test(`a stolen device of the ${role} removes a member and adds a stranger, and both changes fall`, async (t) => {
      const { people: [owner, admin, bob, carol, stranger] } = await town(new World(t), 5);
      const victim = { owner, admin }[role];
      const phone = await deviceOf(victim, "phone");
      const topic = await owner.line("topic", "create", "plans", "--private", "--admin", admin.id, "--allow", bob.id);
      await sync(topic, admin);
      await carry(topic, admin, phone);
      await phone.run(["--offline", "topic", "update", topic, "--allow", carol.id]);
      await carry(topic, phone, carol);
      await sync(topic, carol);
      await victim.run(["device", "revoke", "phone"]);
      await sync(topic, victim);

      // Carol has not heard, and takes the thief's versions from its hand.
      await steal(phone, topic, bob, stranger);
      await carry(topic, phone, carol);
      assert.deepEqual(await readers(carol, topic), ids(owner, admin, carol, stranger));
      await sync(topic, carol, victim, bob);
      await carol.run(["pub", topic, "after"]);
      await sync(topic, bob, victim);
      for (const member of [victim, bob, carol]) {
        assert.deepEqual(await readers(member, topic), ids(owner, admin, bob, carol));
        assert.deepEqual(await texts(member, topic), ["after"]);
      }
      await stranger.run(["sync", topic], { code: 3 });
    });
  }

  test("two copies of the root revoke different devices, each of which builds on the other's revocation", async (t) => {
    const { people: [owner, bob, carol, stranger] } = await town(new World(t), 4);
    const copy = await secondDevice(owner);
    const [phone, tablet] = [await deviceOf(owner, "phone"), await deviceOf(copy, "tablet")];
    const topic = await owner.line("topic", "create", "chat.group.crew", "--allow", bob.id);
    await sync(topic, copy, bob);
    for (const [root, name, other] of [[owner, "phone", tablet], [copy, "tablet", phone]]) {
      await root.run(["--offline", "device", "revoke", name]);
      await carry(topic, bob, root);
      await carry(topic, root, other);
    }
    for (const thief of [phone, tablet]) await steal(thief, topic, bob, stranger);
    await carry(topic, tablet, owner);
    await carry(topic, phone, copy);
    await sync(topic, owner, copy, owner, copy, bob);
    for (const member of [owner, copy, bob]) {
      assert.deepEqual(await readers(member, topic), ids(owner, bob));
      assert.equal((await member.show(topic)).descriptor.metadata.revoked.length, 2);
    }

    // A pointer names the version by its rank, which is now over 2^54.
    await owner.run(["topic", "update", topic, "--allow", carol.id]);
    await carol.run(["sync", "chat.inbox.me"]);
    await untilJoined(carol, topic);
  });

  test("a member leaves, reads nothing more, and is added again by an admin", async (t) => {
    const { people: [owner, admin, bob] } = await town(new World(t), 3);
    const group = await owner.line("topic", "create", "chat.group.crew", "--allow", admin.id, "--allow", bob.id, "--admin", admin.id);
    await owner.run(["sync", `@${owner.id}/typing.crew`]);
    await owner.run(["pub", group, "before"]);
    await sync(group, bob, admin);

    await bob.run(["topic", "leave", group, "--local"]);
    await sync(group, bob, admin);
    assert.deepEqual((await admin.show(group)).left, []);

    // It stays owed while nobody can be reached, and joining takes it back.
    assert.match((await bob.run(["--offline", "topic", "leave", group])).stderr, /no member has heard yet/);
    assert.equal((await bob.show(group)).leaving, true);
    await sync(group, bob, admin);
    assert.deepEqual([await joined(bob), (await admin.show(group)).left], [[], [bob.id]]);
    await bob.run(["topic", "join", group]);
    await sync(group, bob, admin);
    assert.deepEqual((await admin.show(group)).left, []);

    await bob.run(["topic", "leave", group]);
    await sync(group, admin);
    await admin.run(["pub", group, "while out"]);
    await sync(group, bob);
    assert.deepEqual(await texts(bob, group), ["before"]);
    await bob.run(["topic", "leave", group, "--local"]);

    await admin.run(["topic", "update", group, "--allow", bob.id]);
    await admin.run(["pub", group, "welcome back"]);
    await bob.node();
    await untilJoined(bob, group);
    await until("the welcome", async () => (await texts(bob, group)).includes("welcome back"));
    assert.deepEqual(await texts(bob, group), ["before", "welcome back"]);
  });

  test("an invitation that is read only after leaving does not bring the group back", async (t) => {
    const { people: [owner, bob] } = await town(new World(t), 2);
    const group = await owner.line("topic", "create", "chat.group.crew", "--allow", bob.id);
    await carry(group, owner, bob);
    await bob.run(["--offline", "topic", "leave", group]);
    await bob.run(["--offline", "topic", "leave", group, "--local"]);
    assert.equal((await pointers(bob)).length, 1);
    assert.deepEqual(await joined(bob), []);
  });

  test("a node that starts later passes an owed leaving on, and the next version drops the leaver", async (t) => {
    const { people: [owner, bob, carol] } = await town(new World(t), 3);
    const group = await owner.line("topic", "create", "chat.group.crew", "--allow", bob.id);
    await sync(group, bob);
    await bob.run(["--offline", "topic", "leave", group]);
    await bob.node();
    await until("the departure", async () => !(await bob.show(group)).joined);
    await sync(group, bob, owner);
    assert.equal((await bob.show(group)).joined, false);
    await owner.run(["topic", "update", group, "--allow", carol.id]);
    assert.deepEqual(await readers(owner, group), ids(owner, carol));
  });
});
