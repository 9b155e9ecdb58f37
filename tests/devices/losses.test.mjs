// Losing a device, on real processes that meet through a keeper.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { direct, joined, person, texts, town } from "../chat/people.mjs";
import { onTerminal } from "../cli/shell.mjs";
import { topicOf, visit } from "../joining/support.mjs";
import { ALDER, until, World } from "../support/alder.mjs";
import { Signer } from "../support/credentials.mjs";
import { addDevice, detach, keyOf } from "../support/devices.mjs";
import { ACCEPT, ALONE, JOIN, NO_SUMMARY } from "../support/peer.mjs";

const RECORDS = 23;
const REVOKED = /this device has been revoked/;
const readersOf = async (folder, topic) => (await folder.show(topic)).descriptor.metadata.readers.peers.length;
const devicesOf = async (folder) => Object.fromEntries((await folder.json("device", "list")).map((each) => [each.name, each.revoked]));

async function deviceOf(user, name) {
  return Object.assign(await addDevice(user, name, ...user.args), { args: user.args, id: user.id });
}

/** An empty folder that is given the root. */
async function fromPaper(user, paper) {
  const folder = Object.assign(user.world.folder(), { args: user.args, id: user.id });
  await folder.run(["id", "import", "me"], { input: paper });
  return folder;
}

async function read(folder, topic) {
  await folder.run(["sync", topic]);
  return texts(folder, topic);
}

async function refused(folder, args, cause = REVOKED) {
  assert.match((await folder.run(args, { code: 3 })).stderr, cause);
}

describe("a lost device", { concurrency: 3 }, () => {
  test("a thief removes a member and adds a stranger, and the owner takes the group back", async (t) => {
    const { people: [alice, bob, carol, stranger] } = await town(new World(t), 4);
    const group = await alice.line("topic", "create", "chat.group.crew", "--allow", bob.id, "--allow", carol.id);
    const said = await alice.line("pub", group, "secret");
    const phone = await deviceOf(alice, "phone");
    await phone.run(["pub", group, "from the phone"]);
    assert.deepEqual(await read(bob, group), ["secret", "from the phone"]);

    await phone.run(["topic", "update", group, "--remove", bob.id, "--allow", stranger.id]);
    await phone.run(["sync", group]);
    assert.deepEqual(await read(stranger, group), []);
    const [{ id }] = await phone.json("device", "list");
    assert.deepEqual((await phone.json("topic", "show", group, "--versions")).map((version) => version.device), [undefined, undefined, id]);
    assert.match((await phone.run(["topic", "show", group])).stdout, new RegExp(`on device +${id}`));

    assert.equal((await alice.run(["device", "revoke", "phone"])).stderr, "");
    await alice.run(["topic", "update", group, "--remove", stranger.id, "--allow", bob.id]);
    await alice.run(["pub", group, "afterwards"]);
    assert.deepEqual(await read(carol, group), ["secret", "from the phone", "afterwards"]);
    assert.deepEqual(await read(bob, group), ["secret", "from the phone", "afterwards"]);
    await refused(stranger, ["sync", group], /private/);

    await refused(phone, ["sync", group]);
    await refused(phone, ["sub", group]);
    assert.deepEqual(await texts(phone, group), ["secret", "from the phone"]);
    phone.args = ["--offline"];
    for (const args of [["pub", group, "x"], ["pub", "@open/news", "x"], ["delete", group, said], ["topic", "create", "fresh"], ["topic", "update", group, "--remove", carol.id]])
      await refused(phone, args);
    assert.deepEqual(await devicesOf(phone), { phone: true });
  });

  test("what a thief does through a member who has not heard is undone when that member hears", async (t) => {
    const world = new World(t);
    const { keeper, people: [alice, bob] } = await town(world, 2);
    const [carol, stranger] = [await person(world, keeper.address), await world.folder().line("id")];
    const topic = await alice.line("topic", "create", "plans", "--private", "--allow", bob.id, "--allow", carol.id);
    const phone = await deviceOf(alice, "phone");
    await phone.run(["pub", topic, "before"]);
    await carol.run(["sync", topic]);
    await alice.run(["device", "revoke", "phone"]);

    for (const folder of [phone, carol]) folder.args = ["--offline"];
    await phone.run(["topic", "update", topic, "--remove", bob.id, "--allow", stranger]);
    await phone.run(["pub", topic, "forged"]);
    await phone.run(["export", topic, `${world.path}/thief.car`]);
    await carol.run(["import", `${world.path}/thief.car`]);
    assert.deepEqual(await texts(carol, topic), ["before", "forged"]);

    carol.args = alice.args;
    await carol.run(["sync", topic]);
    await carol.run(["pub", topic, "after"]);
    for (const reader of [carol, alice, bob]) assert.deepEqual(await read(reader, topic), ["before", "after"]);
    assert.deepEqual((await bob.show(topic)).descriptor, (await alice.show(topic)).descriptor);
    assert.equal(await readersOf(bob, topic), 3);
  });

  test("a running box is stolen, and one that never held the root replaces it", async (t) => {
    const world = new World(t);
    const { people: [first] } = await town(world, 1);
    const [secret, news] = [await first.line("topic", "create", "orders", "--private"), await first.line("topic", "create", "news")];
    const stolen = await deviceOf(first, "stolen");
    const paper = await detach(first, "first");
    await Promise.all([first.node(), stolen.node()]);
    for (const topic of [secret, news]) {
      await stolen.run(["pub", topic, "before"]);
      await first.holds(topic, 1);
    }

    const office = await fromPaper(first, paper);
    await office.run(["device", "revoke", "stolen"]);
    await until("the box to hear", async () => (await devicesOf(stolen)).stolen);
    for (const topic of [secret, news]) await refused(stolen, ["pub", topic, "forged"]);
    await until("the survivor to hear", async () => (await devicesOf(first)).stolen);
    await first.run(["pub", secret, "after", "--wait", "1"]);
    await refused(stolen, ["sync", secret]);
    assert.deepEqual(await texts(stolen, secret), ["before"]);

    const spare = await deviceOf(office, "spare");
    await spare.node();
    await spare.run(["sync", secret]);
    await until("the keys", async () => (await texts(spare, secret)).length === 2);
    await first.server.stop("SIGKILL");
    await spare.run(["topic", "update", secret, "--reader", await world.folder().line("id")]);
    assert.equal(await readersOf(spare, secret), 2);
    assert.ok((await spare.log(secret)).every((event) => !event.revoked));
  });

  test("a live link that was proven by the root ends once the device that it became is revoked", async (t) => {
    const world = new World(t);
    const [alice, bob] = [await world.node(), await world.node()];
    const topic = await alice.line("topic", "create", "plans", "--reader", await bob.line("id"));
    await bob.run(["sync", topic, "--peer", alice.address]);
    const paper = await detach(alice, "laptop");
    await alice.run(["pub", topic, "as a device", "--wait", "1"]);
    const [{ id }] = await alice.json("device", "list");

    const peer = await visit(bob, await topicOf(bob, topic));
    const root = new Signer(Buffer.from(paper.slice(15, 79), "hex"));
    await peer.tell([JOIN, ALONE, ...NO_SUMMARY, { proofs: [root.proof(peer)] }]);
    await peer.take(ACCEPT);
    await alice.server.suspend();
    await peer.tell([RECORDS, 0, false, [root.revocation(keyOf(id))]]);
    await until("the device to be dropped", async () => (await bob.show(topic)).members === 1, 10_000); // Before its link times out.
  });

  test("the paper alone brings back the conversations, and shuts out the only device", async (t) => {
    const { people: [alice, bob, carol] } = await town(new World(t), 3);
    await bob.run(["pub", direct(alice, bob), "to the root"]);
    await alice.run(["sync", "chat.inbox.me"]);
    const paper = await detach(alice, "laptop");
    await alice.run(["pub", direct(alice, bob), "from the laptop"]);
    const group = await alice.line("topic", "create", "chat.group.crew", "--allow", carol.id);
    await alice.run(["pub", group, "welcome"]);
    assert.deepEqual(await texts(alice, direct(alice, bob)), ["to the root", "from the laptop"]);

    const rescue = await fromPaper(alice, paper);
    assert.deepEqual(await devicesOf(rescue), { laptop: false });
    await rescue.run(["device", "revoke", "laptop"]);
    assert.deepEqual((await joined(rescue)).sort(), [direct(alice, bob), group].sort());
    await rescue.run(["id", "detach", "--name", "new"], { input: paper });
    assert.deepEqual(await devicesOf(rescue), { laptop: true, new: false });
    await bob.run(["pub", direct(alice, bob), "welcome back"]);
    assert.deepEqual(await read(rescue, direct(alice, bob)), ["to the root", "from the laptop", "welcome back"]);
    assert.deepEqual(await read(rescue, group), ["welcome"]);
    assert.deepEqual(await read(carol, group), ["welcome"]);
    assert.ok((await carol.log(group)).every((event) => !event.revoked));
    await refused(alice, ["sync", direct(alice, bob)]);
  });

  test("two copies of the root revoke different devices, and a restored backup brings neither back", async (t) => {
    const world = new World(t);
    const { people: [alice, bob] } = await town(world, 2);
    const topic = await alice.line("topic", "create", "plans", "--private", "--allow", bob.id);
    const lost = [await deviceOf(alice, "phone"), await deviceOf(alice, "tablet")];
    for (const [index, device] of lost.entries()) await device.run(["pub", topic, `before ${index}`]);
    await alice.run(["sync", topic]);
    const [twin, restored] = [world.folder(), world.folder()];
    for (const copy of [twin, restored]) await alice.run(["backup", copy.path]);

    const waiting = await Object.assign(world.folder(), { path: alice.path }).run(["device", "revoke", "phone", "--offline"]);
    assert.match(waiting.stderr, /still waiting for another node: .*\/plans/);
    await twin.run(["device", "revoke", "tablet"]);
    for (const root of [alice, twin, alice, twin]) await root.run(["sync", topic]);
    await restored.run(["pub", topic, "after"]);
    await restored.run(["sync", topic]);

    for (const root of [alice, twin, restored]) assert.deepEqual(await devicesOf(root), { phone: true, tablet: true });
    for (const reader of [alice, twin, restored, bob]) assert.deepEqual(await read(reader, topic), ["before 0", "before 1", "after"]);
    for (const device of lost) await refused(device, ["sync", topic]);
  });

  test("a first message still finds its reader when the device that wrote it has been revoked meanwhile", async (t) => {
    const { people: [alice, bob] } = await town(new World(t), 2);
    const paper = await detach(alice, "laptop");
    await alice.run(["pub", direct(alice, bob), "hello"]);
    await (await fromPaper(alice, paper)).run(["device", "revoke", "laptop"]);
    await bob.run(["sync", "chat.inbox.me"]);
    assert.deepEqual(await texts(bob, direct(alice, bob)), ["hello"]);
  });

  test("a root that knows only an earlier device of that name does not pass the present one off as revoked", async (t) => {
    const { people: [alice] } = await town(new World(t), 1);
    await deviceOf(alice, "phone");
    const twin = await fromPaper(alice, await alice.line("id", "export"));
    await twin.run(["device", "revoke", "phone"]);
    const second = await deviceOf(twin, "phone");

    assert.match((await alice.run(["device", "revoke", "phone"], { code: 1 })).stderr, /another device named "phone".* is not revoked/);
    await alice.run(["device", "revoke", "phone"]);
    await refused(second, ["sync", "chat.inbox.me"]);
  });

  test("an event is marked while no survivor has vouched for it, and a topic that was left is reached too", async (t) => {
    const { people: [alice, bob] } = await town(new World(t), 2);
    const left = await alice.line("topic", "create", "news");
    const phone = await deviceOf(alice, "phone");
    await alice.run(["sync", left]);
    for (const topic of [left, "@open/forum"]) await phone.run(["pub", topic, "hello"]);
    await alice.run(["topic", "leave", left]);
    await alice.run(["device", "revoke", "phone"]);
    assert.equal((await alice.show(left)).joined, false);

    const marks = async (topic) => (await bob.run(["sync", topic]), await bob.log(topic)).map((event) => [event.device, event.revoked]);
    const [{ id }] = await alice.json("device", "list");
    assert.deepEqual(await marks(left), [[id, undefined]]);
    assert.deepEqual(await marks("@open/forum"), [[id, true]]);
    assert.match((await onTerminal(bob, `${ALDER} log @open/forum`)).stdout, /\(revoked device\) hello/);
    await bob.run(["pub", "@open/copy", "--jsonl"], { input: (await bob.run(["--json", "log", "@open/forum"])).stdout });
    await alice.run(["sync", "@open/forum"]);
    assert.deepEqual(await marks("@open/forum"), [[id, undefined]]);
  });
});
