// The stated durations of real processes, on both sides, by a clock that the test moves.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { direct } from "../chat/people.mjs";
import { NO_TMUX, Terminal } from "../chat/terminal.mjs";
import { until, World } from "../support/alder.mjs";
import { HeldClock } from "../support/clock.mjs";
import { closedDesk } from "../support/desk.mjs";
import { dial } from "../support/link.mjs";

const SECOND_MS = 1000;
const MARGIN_MS = 100;

function onClock(/** @type {World} */ world, folder = world.folder()) {
  const clock = new HeldClock(world);
  return { clock, folder: Object.assign(folder, { options: clock.options }) };
}

/** Checks that something has not happened just before its time, and that it happens just after. */
async function happensAfter(/** @type {HeldClock} */ clock, /** @type {number} */ durationMs, /** @type {() => unknown} */ happened) {
  const startMs = clock.elapsedMs;
  await clock.rest();
  clock.set(startMs + durationMs - MARGIN_MS);
  await clock.rest();
  assert.ok(!(await happened()), `before ${durationMs} ms`);
  clock.set(startMs + durationMs + MARGIN_MS);
  await until(`it to happen after ${durationMs} ms`, happened);
}

test("pub waits 10 seconds for a publisher", async (t) => {
  const world = new World(t);
  const { author, topic } = await closedDesk(world);
  const { clock } = onClock(world, author);
  await author.node(["--offline"]);
  const pub = author.start(["pub", topic, "anyone there?"]);
  await until("it to be kept", async () => (await author.show(topic)).pending === 1);
  await happensAfter(clock, 10 * SECOND_MS, () => pub.ended);
  await pub.exited(4);
});

test("sync waits 30 seconds for a member", async (t) => {
  const { clock, folder } = onClock(new World(t));
  await folder.node();
  const sync = folder.start(["sync", "@open/news"]);
  await until("it to join", async () => (await folder.json("topic", "list")).length === 1);
  await happensAfter(clock, 30 * SECOND_MS, () => sync.ended);
  await sync.exited(4);
});

test("request waits 30 seconds for an answer", async (t) => {
  const world = new World(t);
  const { clock, folder } = onClock(world);
  await folder.node(["--offline"]);
  const handler = folder.start(["reply", "slow", "--exec", "echo asked >&2; exec tail -f /dev/null --pid $PPID"]);
  let request;
  await until("the handler to be asked", () => {
    if (!request || request.ended) request = folder.start(["request", "slow", "well?"]);
    return handler.stderr.includes("asked");
  });
  await happensAfter(clock, 30 * SECOND_MS, () => request.ended);
  await request.exited(4);
});

test("a link that is not up within 10 seconds is ended", async (t) => {
  const { clock, folder } = onClock(new World(t));
  await folder.node();
  const socket = (await dial(folder.address)).resume();
  await folder.run(["status"]);
  await happensAfter(clock, 10 * SECOND_MS, () => socket.destroyed);
});

/** Two identities on one node, whose pointers need no network. */
async function housemates(/** @type {World} */ world) {
  const { clock, folder } = onClock(world);
  const [alice, bob] = [{ id: await folder.line("id") }, { id: await folder.line("id", "new", "bob") }];
  await folder.node(["--offline"]);
  await folder.run(["topic", "join", `chat.inbox.${bob.id}`]);
  const pointers = async () => (await folder.log(`chat.inbox.${bob.id}`)).filter(({ author }) => author === alice.id).length;
  return { clock, folder, topic: direct(alice, bob), pointers };
}

test("a conversation sends pointers at most every five seconds", async (t) => {
  const { clock, folder, topic, pointers } = await housemates(new World(t));
  await folder.run(["pub", topic, "one"]);
  await until("the first pointer", async () => (await pointers()) === 1);
  await folder.run(["pub", topic, "two"]);
  await happensAfter(clock, 5 * SECOND_MS, async () => (await pointers()) === 2);
});

test("a node leaves another's inbox five minutes after its last use", async (t) => {
  const world = new World(t);
  const bob = await world.node();
  const id = await bob.line("id");
  await bob.run(["topic", "join", "chat.inbox.me"]);
  const { clock, folder } = onClock(world);
  await folder.node(["--peer", bob.address]);
  const pub = folder.start(["pub", `chat.direct.me:${id}`, "hello", "--timeout", "600"]);
  const visits = async () => (await folder.json("topic", "list")).some(({ name, joined }) => joined && name === `chat.inbox.${id}`);
  await clock.runUntil("the pointer", async () => pub.ended && (await bob.log("chat.inbox.me")).length > 0);
  await clock.runUntil("its seal", async () => (await folder.show(`chat.inbox.${id}`)).pending === 0);
  await clock.rest();
  // The last use was somewhere between the clock's start and now.
  const latestMs = clock.elapsedMs;
  clock.set(300 * SECOND_MS - MARGIN_MS);
  await clock.rest();
  assert.ok(await visits());
  clock.set(latestMs + 300 * SECOND_MS + MARGIN_MS);
  await until("it to leave", async () => !(await visits()));
});

test("presence is renewed every 5 seconds and lasts 15, and typing every 3 and lasts 6", { skip: NO_TMUX }, async (t) => {
  const world = new World(t);
  const { clock, folder } = onClock(world);
  const [me, bob] = [await folder.line("id"), await folder.line("id", "new", "bob")];
  await folder.node();
  const follow = async (topic) => {
    const sub = folder.start(["--json", "sub", topic]);
    await until(`${topic} to be followed`, async () => (await folder.run(["pub", topic, "probe"])) && sub.lines.length > 0);
    return () => sub.json.map(({ headers }) => headers?.lasts).filter(Boolean);
  };
  const [presence, typing] = [await follow(`presence.${me}`), await follow(`typing.${me}:${bob}`)];
  const terminal = new Terminal(folder, ["bob"]);
  await terminal.shows(/No messages yet/);
  await until("the first presence", () => presence().length === 1);
  await terminal.say("/status here");
  await terminal.shows(/others now see/);
  await happensAfter(clock, SECOND_MS, () => presence().length === 2);
  await happensAfter(clock, 5 * SECOND_MS, () => presence().length === 3);

  const typed = async (count) => {
    await terminal.type("a");
    await clock.rest();
    return typing().length === count;
  };
  await until("the first typing", () => typed(1));
  await happensAfter(clock, 3 * SECOND_MS, () => typed(2));
  assert.deepEqual([presence()[0], typing()], ["15000", ["6000", "6000"]]);
});

test("a command gives up on a suspended holder of the folder after a minute", async (t) => {
  const world = new World(t);
  const { clock, folder } = onClock(world);
  await folder.run(["--offline", "pub", "@open/news", "first"]);
  const holder = world.start(["flock", "--no-fork", join(folder.path, "lock"), "sh", "-c", "echo held; exec cat"]);
  await holder.waitForLines(1);
  const node = folder.start(["node", "--offline"]);
  await happensAfter(clock, 60 * SECOND_MS, () => node.ended);
  await node.exited(1);
});
