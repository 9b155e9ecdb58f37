// How much pointers can make a node join, and for how long, and how many are taken: both sides of each limit.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Gateway } from "../gateway/support.mjs";
import { World, caps, until } from "../support/alder.mjs";
import { HeldClock } from "../support/clock.mjs";
import { Author } from "../support/forge.mjs";
import { direct, person, town } from "./people.mjs";

/** @typedef {import("./people.mjs").Person} Person */

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;
const ANY_CID = `bafyreib${"a".repeat(51)}`;

/** A running node that follows its inbox, and its gateway. */
async function recipient(/** @type {World} */ world) {
  const gateway = new Gateway(world);
  const user = Object.assign(gateway.folder, { options: caps(30) });
  await gateway.start();
  const id = await user.line("id");
  await user.run(["topic", "join", "chat.inbox.me"]);
  return Object.assign(user, { id, gateway });
}

/** A group that its owner never made, so its trial has no verdict. */
const unmade = (/** @type {Person} */ owner, /** @type {string | number} */ name) => `@${owner.id}/chat.group.g${name}`;

/** Sends pointers, and waits until the recipient has sealed them. */
async function point(/** @type {Person} */ sender, /** @type {Person} */ user, /** @type {string[]} */ conversations) {
  const line = (conversation) => JSON.stringify({ text: "", headers: { conversation, reason: "added", version: "1", descriptor: ANY_CID } });
  await sender.run(["pub", `chat.inbox.${user.id}`, "--jsonl", "--timeout", "60"], { input: `${conversations.map(line).join("\n")}\n` });
}

async function held(/** @type {Person} */ user) {
  return (await user.json("topic", "list")).map(({ topic }) => topic);
}

const isConversation = (/** @type {string} */ topic) => /\/chat\.(direct|group)/.test(topic);
const untilHeld = (/** @type {Person} */ user, /** @type {string} */ topic) => until(topic, async () => (await held(user)).includes(topic));

test("256 groups can be on trial, and no more", async (t) => {
  const world = new World(t);
  const bob = await recipient(world);
  const [last, ...senders] = await Promise.all(Array.from({ length: 9 }, () => person(world, bob.address)));
  await Promise.all(senders.map((sender) => point(sender, bob, Array.from({ length: 32 }, (_, i) => unmade(sender, i)))));
  // Pointers are followed in order, so the direct conversation shows that all the others have been.
  await point(last, bob, [unmade(last, "over"), direct(last, bob)]);
  await untilHeld(bob, direct(last, bob));
  const groups = (await held(bob)).filter((topic) => topic.includes("chat.group"));
  assert.equal(groups.length, 256);
  assert.ok(!groups.includes(unmade(last, "over")));
});

/** Restarts the node with the folder's steady clock moved on. */
async function skipTime(/** @type {Person} */ user, /** @type {number} */ durationMs) {
  await user.server.stop();
  const path = join(user.path, "clock");
  const [boot, ...readings] = readFileSync(path, "utf8").trim().split(" ");
  writeFileSync(path, `${[boot, ...readings.map((ms) => Number(ms) + durationMs)].join(" ")}\n`);
  await user.node();
}

test("a group stays on trial for 14 days", async (t) => {
  const world = new World(t);
  const bob = await recipient(world);
  const startTrial = async () => {
    const sender = await person(world, bob.address);
    await point(sender, bob, [unmade(sender, 0)]);
    await untilHeld(bob, unmade(sender, 0));
    return unmade(sender, 0);
  };
  const older = await startTrial();
  await skipTime(bob, 11 * MINUTE_MS);
  const newer = await startTrial();
  await skipTime(bob, 14 * DAY_MS - 10 * MINUTE_MS);
  await until("the older trial to end", async () => !(await held(bob)).includes(older));
  assert.ok((await held(bob)).includes(newer));
});

test("pointers are followed until the node has 2,000 topics", async (t) => {
  const world = new World(t);
  const bob = await recipient(world);
  const alice = await person(world, bob.address);
  let count = 1; // The inbox.
  const fill = async () => {
    while (count < 1999) await bob.gateway.ok("/api/v1/join", { ...bob.gateway.owner, body: { topic: `@open/t${count++}` } });
  };
  await Promise.all(Array.from({ length: 16 }, fill));
  assert.equal((await held(bob)).length, 1999);
  await point(alice, bob, [unmade(alice, "last"), unmade(alice, "over"), direct(alice, bob)]);
  await untilHeld(bob, unmade(alice, "last"));

  await bob.run(["topic", "leave", "@open/t1", "--purge"]);
  await point(alice, bob, [unmade(alice, "later")]);
  await until("a further conversation", async () => (await held(bob)).filter(isConversation).length > 1);
  assert.deepEqual((await held(bob)).filter(isConversation).sort(), [unmade(alice, "last"), unmade(alice, "later")]);
});

const record = (/** @type {object} */ fields) => `${JSON.stringify({ text: "", ...fields })}\n`;

test("a keeper holds 32 records of each sender for an absent recipient", async (t) => {
  const { keeper, people: [sender, bob] } = await town(new World(t), 2);
  const inbox = `chat.inbox.${bob.id}`;
  const headers = { conversation: direct(sender, bob) };
  await sender.run(["id", "new", "other"]);
  await sender.node();
  const pub = sender.start(["pub", inbox, "--jsonl", "--timeout", "600"], { input: record({ headers }).repeat(33) + record({ headers, as: "other" }) });
  await until("all to be kept", async () => (await sender.run(["--json", "topic", "show", inbox], { code: null })).json[0]?.pending === 34);
  await until("the keeper to hold them", async () => (await keeper.run(["--json", "topic", "show", inbox], { code: null })).json[0]?.pending >= 33);
  await pub.stop();
  await sender.server.stop();

  await bob.node();
  await bob.run(["topic", "join", inbox]);
  await until("all that was held", async () => (await keeper.show(inbox)).pending === 0);
  await bob.run(["sync", inbox]);
  const authors = (await bob.log(inbox)).map(({ author }) => author);
  assert.deepEqual([authors.filter((author) => author === sender.id).length, authors.length], [32, 33]);
});

test("an inbox takes about 60 records of a sender at once, and the next a minute later", async (t) => {
  const world = new World(t);
  const clock = new HeldClock(world);
  const bob = Object.assign(world.folder(), { options: clock.options });
  const id = await bob.line("id");
  await bob.node();
  const inbox = `chat.inbox.${id}`;
  await bob.run(["topic", "join", inbox]);
  const sender = Object.assign(await person(world, bob.address), { options: clock.options });
  await sender.node();
  const pub = sender.start(["pub", inbox, "--jsonl", "--timeout", "600"]);
  const sendOne = () => pub.child.stdin.write(record({ headers: { conversation: direct(sender, { id }) } }));
  sendOne();
  await clock.runUntil("the first record", () => pub.lines.length === 1);
  await clock.rest();
  clock.set(clock.elapsedMs + 1000); // Which pays for that one.
  const startMs = clock.elapsedMs;
  for (let taken = 1; taken <= 61; taken++) {
    sendOne();
    await pub.waitForLines(1 + taken);
    await bob.run(["status"]);
  }
  await clock.rest();
  sendOne();
  await clock.runUntil("a minute", async () => (await clock.rest()) && clock.elapsedMs >= startMs + MINUTE_MS, 4000);
  assert.equal(pub.lines.length, 62);
  await clock.runUntil("the next record", () => pub.lines.length === 63, 2000);
});

test("messages send pointers in a group of 64, and none in a group of 65", async (t) => {
  const owner = new World(t).folder();
  const bob = await owner.line("id", "new", "bob");
  await owner.node(["--offline"]);
  const inbox = `chat.inbox.${bob}`;
  await owner.run(["topic", "join", inbox]);
  const others = Array.from({ length: 63 }, () => `--allow=${new Author().id}`);
  const reasons = async (group) => (await owner.log(inbox)).filter(({ headers }) => headers.conversation === group).map(({ headers }) => headers.reason);
  const start = async (name, members) => {
    const group = await owner.line("topic", "create", name, "--allow", bob, ...others.slice(0, members - 2));
    await until("bob to be added", async () => (await reasons(group)).length === 1);
    await owner.run(["pub", group, "hello"]);
    return group;
  };
  const over = await start("chat.group.over", 65);
  const full = await start("chat.group.full", 64);
  await until("a pointer for the message", async () => (await reasons(full)).length === 2);
  assert.deepEqual([await reasons(full), await reasons(over)], [["added", "message"], ["added"]]);
});
