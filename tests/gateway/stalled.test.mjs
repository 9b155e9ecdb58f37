// Clients that stop in the middle of a large message.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { SANITIZED, World, until } from "../support/alder.mjs";
import { usage } from "../support/usage.mjs";
import { allHave, crowd, largeText, numberOf, stall, subscribe, upgrade } from "./subscribers.mjs";
import { gateway, receivePath } from "./support.mjs";

const KINDS = /** @type {const} */ (["sse", "websocket", "sockjs", "tcp"]);
const BYTES = 8 << 20;

function assertModest(node) {
  const { peakMib } = usage(node.process);
  assert.ok(SANITIZED || peakMib < 150, `${peakMib} MiB`);
}

/** One subscriber for each of `count` topics, each stalled at its topic's event. */
async function stallApart(node, /** @type {number} */ count) {
  const subscribers = await crowd(count, (i) => subscribe(node, KINDS[i % 4], `@open/t${i}`, numberOf(BYTES)));
  for (const [i, subscriber] of subscribers.entries()) await stall([subscriber], () => node.folder.publish(`@open/t${i}`, [largeText(i, BYTES)]));
  return subscribers;
}

test("payloads on both sides of the size from which they are shared, and of WebSocket's lengths, come intact and in order", async (t) => {
  const node = await gateway(new World(t));
  const subscribers = await crowd(8, (i) => subscribe(node, KINDS[i % 4], "@open/news"));
  const around = (middle, reach) => Array.from({ length: 2 * reach }, (_, i) => middle - reach + i);
  const texts = [...around(32 << 10, 2), ...around(40, 38), 1 << 20].map((bytes) => "x".repeat(bytes));
  texts.push(largeText(1, 100_000), ...around(65_450, 20).map((bytes) => "x".repeat(bytes)), "last");
  await node.folder.publish("@open/news", texts);
  await allHave(subscribers, texts.length);
  for (const subscriber of subscribers) assert.ok(subscriber.texts.join() === texts.join());
});

test("100 subscribers that stall at one event share it", async (t) => {
  const node = await gateway(new World(t));
  const subscribers = await crowd(100, (i) => subscribe(node, KINDS[i % 4], "@open/news", numberOf(BYTES)));
  await stall(subscribers, () => node.folder.publish("@open/news", [largeText(0, BYTES), largeText(1, BYTES)]));
  const woken = subscribers.slice(0, 4);
  for (const { stream } of woken) stream.resume();
  await allHave(woken, 2);
  for (const { texts } of woken) assert.deepEqual(texts, [0, 1]);
  assertModest(node);
});

test("subscribers that stall at different events cost a bounded amount, and lose nothing", async (t) => {
  const node = await gateway(new World(t));
  const subscribers = await stallApart(node, 20);
  assertModest(node);
  for (const { stream } of subscribers) stream.resume();
  await allHave(subscribers, 1);
  assert.deepEqual(subscribers.map(({ texts }) => texts), subscribers.map((_, i) => [i]));
});

test("a subscriber whose half-sent event has left both memory and the store is disconnected", async (t) => {
  const node = await gateway(new World(t));
  const losers = (await stallApart(node, 10)).slice(0, 4);
  for (const [i, { stream }] of losers.entries()) {
    await node.folder.run(["topic", "leave", "--purge", `@open/t${i}`]);
    stream.resume();
  }
  await until("the ends", () => losers.every(({ stream }) => stream.destroyed));
  assert.deepEqual(losers.flatMap(({ texts }) => texts), []);
  await node.ok("/health");
});

test("100 polls that wait for one event share its answer", async (t) => {
  const node = await gateway(new World(t));
  const polls = Array.from({ length: 100 }, () => node.open(receivePath("news", { readFromDB: true, timeoutSeconds: 600 })));
  await node.parked(100);
  await node.folder.publish("@open/news", [largeText(7, BYTES)]);
  const [last, ...others] = await Promise.all(polls);
  assertModest(node);
  for (const response of others) response.destroy();
  assert.equal(numberOf(BYTES)(JSON.parse((await last.toArray()).join("")).message), 7);
});

test("an unfinished WebSocket message costs its length, however small its fragments", async (t) => {
  const node = await gateway(new World(t));
  const socket = await upgrade(node, "/eventbus/websocket");
  t.after(() => socket.destroy());
  const frame = (first) => Buffer.from([first, 0x81, 0, 0, 0, 0, 0x20]);
  socket.write(Buffer.concat([frame(0x01), Buffer.alloc(7 * 2_000_000, frame(0x00)), frame(0x89)]));
  assert.deepEqual([...(await once(socket, "data"))[0]], [0x8a, 1, 0x20]);
  assertModest(node);
});

test("the sends that wait behind unread events count for their connection, not for each handler", async (t) => {
  const node = await gateway(new World(t));
  const [slow, sender] = [await node.frames(), await node.frames()];
  const addresses = ["a", "b", "c"];
  await slow.confirm(...addresses.map((address) => ({ type: "register", address })));
  const body = "x".repeat(BYTES);
  await stall([{ stream: slow.socket }], () => sender.confirm({ type: "publish", address: "a", body }));
  // A handler may have asked for one more batch before the stall, and a large event fills that.
  for (const address of addresses) await sender.confirm(...Array(2).fill({ type: "publish", address, body: "x".repeat(100_000) }));
  await sender.confirm({ type: "register", address: "echo" });
  const failures = [];
  for (const address of [...addresses, ...addresses]) {
    // The echo shows that the large send has left the bus, which has a limit of its own.
    sender.write({ type: "send", address, replyAddress: "r", body, headers: { timeout: 600_000 } }, { type: "send", address: "echo" });
    for (let frame; (frame = await sender.next()).type === "err"; ) failures.push(frame.message);
  }
  assert.match(failures[0] ?? "none", /does not read its messages/);
});
