import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { numbered, until, World } from "../support/alder.mjs";
import { direct, joined, person, pointers, secondDevice, texts, town, untilJoined } from "./people.mjs";

/** @returns {string[]} */
function filesUnder(/** @type {string} */ path) {
  const found = statSync(path);
  if (found.isDirectory()) return readdirSync(path).flatMap((name) => filesUnder(join(path, name)));
  return found.isFile() ? [path] : [];
}

/** A line for `pub --jsonl`. */
const record = (/** @type {object} */ headers) => `${JSON.stringify({ text: "", headers })}\n`;

test("a stranger's first message reaches both devices of someone who was offline, and no file holds it", async (t) => {
  const world = new World(t);
  const { people: [alice, bob] } = await town(world, 2);
  const phone = await secondDevice(bob);
  const secret = "the heron flies at midnight";
  const sent = await alice.run(["pub", `chat.direct.${bob.id}:me`, secret, "--subject", "heron/plans"]);
  assert.doesNotMatch(sent.stderr, /here only/);

  const [message] = await alice.log(direct(alice, bob));
  for (const device of [bob, phone]) {
    const [pointer, ...more] = await pointers(device);
    assert.deepEqual(more, []);
    assert.equal(pointer.author, alice.id);
    assert.equal(pointer.text, "");
    assert.deepEqual(pointer.headers, { conversation: direct(alice, bob), partition: "0", position: message.order, reason: "message" });
    assert.deepEqual(await texts(device, `chat.direct.me:${alice.id}`), [secret]);
  }
  const files = filesUnder(world.path);
  assert.ok(files.filter((file) => file.endsWith("alder.db")).length === 4);
  for (const file of files) assert.ok(!readFileSync(file).includes("heron"), `${file} holds plaintext`);
});

test("a running node fetches what its inbox points to from a sender that is about to exit", async (t) => {
  const world = new World(t);
  const bob = world.folder();
  await bob.node();
  const id = await bob.line("id");
  await bob.run(["topic", "join", "chat.inbox.me"]);
  const alice = await person(world, bob.address);
  const sent = await alice.run(["pub", `chat.direct.me:${id}`, "knock knock"]);
  assert.doesNotMatch(sent.stderr, /here only/);
  assert.equal((await bob.log(`chat.direct.me:${alice.id}`))[0].text, "knock knock");
});

test("pointers are coalesced while the recipient is away, and start again once it has looked", async (t) => {
  const { people: [alice, bob] } = await town(new World(t), 2);
  const topic = direct(alice, bob);
  await alice.publish(topic, numbered("burst", 500));
  for (const text of ["one", "two"]) await alice.run(["pub", topic, text]);
  assert.equal((await pointers(bob)).length, 1);
  assert.equal((await texts(bob, topic)).length, 502);

  await alice.run(["pub", topic, "three"]);
  const [, latest, ...more] = await pointers(bob);
  assert.deepEqual(more, []);
  assert.equal(latest.headers.position, (await alice.log(topic)).at(-1).order);
});

test("a pointer outlasts a killed sender, and the sender's other device learns of the conversation", async (t) => {
  const { people: [alice, bob] } = await town(new World(t), 2);
  const topic = direct(alice, bob);
  const args = alice.args;
  alice.args = [];
  await alice.node(["--offline"]);
  await alice.run(["pub", topic, "written on a plane"]);
  await alice.server.stop("SIGKILL");
  alice.args = args;
  await alice.node();
  await until("the pointer", async () => (await pointers(bob)).length > 0);
  await bob.run(["sync", topic]);
  assert.deepEqual(await texts(bob, topic), ["written on a plane"]);

  const laptop = await secondDevice(alice);
  await laptop.node();
  await laptop.run(["topic", "join", "chat.inbox.me"]);
  await laptop.holds(topic, 1);
});

test("a group over the fan-out limit sends no pointers for messages, but always for being added", async (t) => {
  const { people: [owner, bob, carol] } = await town(new World(t), 3);
  const reasons = async (/** @type {typeof bob} */ user) => (await pointers(user)).map((each) => each.headers.reason);
  owner.args = [...owner.args, "--fanout-on-write-limit", "2"];
  const group = await owner.line("topic", "create", "chat.group.crew", "--allow", bob.id);
  assert.deepEqual(await reasons(bob), ["added"]);
  await owner.run(["pub", group, "at the limit"]);
  assert.deepEqual(await reasons(bob), ["added", "message"]);

  await owner.run(["topic", "update", group, "--allow", carol.id]);
  assert.deepEqual(await reasons(carol), ["added"]);
  await owner.run(["pub", group, "over the limit"]);
  assert.deepEqual(await reasons(bob), ["added", "message"]);
  assert.deepEqual(await reasons(carol), ["added"]);
  await carol.run(["sync", "chat.group.crew"]);
  assert.deepEqual(await texts(carol, group), ["over the limit"]);
});

test("a group that was left stays left until its owner adds the user anew", async (t) => {
  const { people: [owner, bob] } = await town(new World(t), 2);
  const group = await owner.line("topic", "create", "chat.group.crew", "--allow", bob.id);
  await pointers(bob);
  await bob.run(["topic", "leave", group, "--purge"]);
  await owner.run(["pub", group, "come back"]);
  assert.equal((await pointers(bob)).length, 2);
  assert.deepEqual(await joined(bob), []);
  await owner.run(["topic", "update", group, "--remove", bob.id]);
  await owner.run(["topic", "update", group, "--allow", bob.id]);
  await pointers(bob);
  assert.deepEqual(await joined(bob), [group]);
});

test("pointers to what the recipient is no member of, and malformed ones, leave nothing joined", async (t) => {
  const { people: [mallory, bob, carol] } = await town(new World(t), 3);
  await bob.node();
  await bob.run(["topic", "join", "chat.inbox.me"]);
  const group = await mallory.line("topic", "create", "chat.group.others", "--allow", carol.id);
  const [rules] = await mallory.json("topic", "show", group);
  await mallory.run(["pub", group, "not for bob"]);
  const [seal] = await mallory.json("get", (await mallory.log(group))[0].seal);
  const forged = [
    { conversation: direct(mallory, carol) },
    { conversation: direct(bob, carol) },
    { conversation: group, reason: "added", version: `${rules.descriptor.metadata.version}`, descriptor: seal.descriptor },
  ];
  const input = forged.map(record).join("");
  await mallory.run(["pub", `chat.inbox.${bob.id}`, "--jsonl"], { input });
  await mallory.run(["pub", direct(mallory, bob), "a real one"]);
  await untilJoined(bob, direct(mallory, bob));
  const held = async () => (await bob.json("topic", "list")).map((row) => row.topic).sort();
  await until("the trial of the group to end", async () => !(await held()).includes(group));
  assert.deepEqual(await held(), [direct(mallory, bob), `@open/chat.inbox.${bob.id}`]);
});

test("one sender can have 32 groups on trial, and no more", async (t) => {
  const { people: [mallory, bob] } = await town(new World(t), 2);
  await bob.node();
  await bob.run(["topic", "join", "chat.inbox.me"]);
  const [descriptor] = await mallory.publish("@open/any", ["any CID will do"]);
  const unmade = (_, i) => record({ conversation: `@${mallory.id}/chat.group.g${i}`, reason: "added", version: "1", descriptor });
  const input = Array.from({ length: 33 }, unmade).join("") + record({ conversation: direct(mallory, bob) });
  await mallory.run(["pub", `chat.inbox.${bob.id}`, "--jsonl", "--timeout", "60"], { input });
  const held = async (pattern) => (await bob.json("topic", "list")).filter(({ topic }) => pattern.test(topic)).length;
  await until("the pointers to be followed", async () => (await held(/chat\.direct/)) && (await held(/chat\.group/)) >= 32);
  assert.equal(await held(/chat\.group/), 32);
});

test("one sender can leave only so many records with a keeper", async (t) => {
  const { keeper, people: [mallory, alice, bob] } = await town(new World(t), 3);
  const inbox = `chat.inbox.${bob.id}`;
  await mallory.node();
  await mallory.run(["pub", inbox, "--jsonl", "--timeout", "0.5"], { input: record({ conversation: direct(mallory, alice) }).repeat(400), code: 4 });
  await until("the keeper to hold some", async () => (await keeper.run(["--json", "topic", "show", inbox], { code: null })).json[0]?.pending >= 32);
  await alice.run(["pub", direct(alice, bob), "hello"]);
  assert.ok((await keeper.show(inbox)).pending <= 34);

  await bob.node();
  await bob.run(["topic", "join", inbox]);
  await untilJoined(bob, direct(alice, bob));
});

test("an inbox that is online stops taking one sender's records, and still takes another's", async (t) => {
  const { people: [mallory, alice, bob] } = await town(new World(t), 3);
  const inbox = `chat.inbox.${bob.id}`;
  await bob.node();
  await bob.run(["topic", "join", inbox]);
  const flood = mallory.start(["pub", inbox, "--jsonl"]);
  const sendOne = () => flood.child.stdin.write(record({ conversation: direct(mallory, alice) }));
  flood.child.stdout.on("data", sendOne);
  sendOne();
  await flood.waitForLines(60);
  await until("the flood to stall", async () => {
    const before = flood.lines.length;
    await alice.run(["pub", direct(alice, bob), "hello"]);
    await bob.run(["sync", inbox]);
    return flood.lines.length === before;
  });
  await untilJoined(bob, direct(alice, bob));
});

test("a blocked contact is not heard until the block is lifted", async (t) => {
  const { people: [mallory, alice, bob] } = await town(new World(t), 3);
  await bob.node();
  await bob.run(["topic", "join", "chat.inbox.me"]);
  await bob.run(["contact", "add", "mallory", mallory.id]);
  const topic = direct(mallory, bob);
  await mallory.run(["pub", topic, "before"]);
  await bob.holds(topic, 1);

  await bob.run(["contact", "block", "mallory"]);
  assert.match(await bob.line("contact", "blocked"), new RegExp(mallory.id));
  await mallory.run(["pub", topic, "during"]);
  await alice.run(["pub", direct(alice, bob), "unaffected"]);
  await bob.holds(direct(alice, bob), 1);
  assert.deepEqual((await pointers(bob)).map((each) => each.author), [mallory.id, alice.id]);
  assert.deepEqual(await joined(bob), [direct(alice, bob)]);
  assert.deepEqual(await texts(bob, topic), ["before"]);

  await bob.run(["contact", "unblock", "mallory"]);
  await bob.holds(topic, 2);
  assert.match((await bob.run(["contact", "unblock", "mallory"], { code: 1 })).stderr, /is not blocked/);
  assert.match((await bob.run(["contact", "block", "me"], { code: 2 })).stderr, /of your own/);
});
