// Subscribers that stop reading in the middle of a large event.
import assert from "node:assert/strict";
import { test } from "node:test";
import { SANITIZED, World, until } from "../support/alder.mjs";
import { usage } from "../support/usage.mjs";
import { allHave, crowd, largeText, numberOf, stall, subscribe } from "./subscribers.mjs";
import { gateway } from "./support.mjs";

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
