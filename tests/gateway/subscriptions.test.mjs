// As many subscriptions as the limit allows, and one more.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { test } from "node:test";
import { World, until } from "../support/alder.mjs";
import { usage } from "../support/usage.mjs";
import { allHave, crowd, subscribe } from "./subscribers.mjs";
import { gateway, topicPath } from "./support.mjs";

const { Client: WebSocket } = createRequire(createRequire(import.meta.url).resolve("sockjs-client"))("faye-websocket");

const LIMIT = 1000;
const files = Number(execFileSync("sh", ["-c", "ulimit -Hn"], { encoding: "utf8" }));
const options = { skip: files < 4 * LIMIT && `needs ${4 * LIMIT} open files` };
const EVENTS = topicPath("@open/news", "/events");

test("1,000 event streams, opened at once and one by one, all get every event", options, async (t) => {
  const node = await gateway(new World(t), `[gateway]\nmax-subscriptions = ${LIMIT}\n`);
  const streams = await Promise.all(Array.from({ length: 0.6 * LIMIT }, () => node.follow(EVENTS)));
  while (streams.length < LIMIT) streams.push(await node.follow(EVENTS));
  await node.refuses(503, /\b1000 \(max-subscriptions/, EVENTS);
  await node.process.waitForNote(/refusing clients: .*max-subscriptions/);
  await node.folder.publish("@open/news", ["one", "two"]);
  for (const stream of streams) {
    await stream.has(2);
    assert.deepEqual(stream.texts(), ["one", "two"]);
  }
});

test("1,000 WebSocket handlers, registered at once, all get every event", options, async (t) => {
  const node = await gateway(new World(t), `[gateway]\nmax-subscriptions = ${LIMIT}\n`);
  const register = async () => {
    const socket = Object.assign(new WebSocket(`ws://${node.http}/eventbus/websocket`), { frames: [] });
    socket.on("message", ({ data }) => socket.frames.push(JSON.parse(data)));
    t.after(() => socket.close());
    await once(socket, "open");
    socket.send(JSON.stringify({ type: "register", address: "news" }));
    return socket;
  };
  const sockets = await Promise.all(Array.from({ length: LIMIT }, register));
  // Frames take effect in order, so the failure of this send confirms the registration.
  for (const socket of sockets) socket.send(JSON.stringify({ type: "send", address: "nobody", replyAddress: "r", body: null }));
  await until("the registrations", () => sockets.every(({ frames }) => frames.length > 0));
  for (const { frames } of sockets) assert.equal(frames.shift().failureType, "NO_HANDLERS");

  const extra = await register();
  await until("a refusal", () => extra.frames.length > 0);
  assert.match(JSON.stringify(extra.frames[0]), /\b1000 \(max-subscriptions/);
  for (const body of [1, 2]) extra.send(JSON.stringify({ type: "publish", address: "news", body }));
  await until("the events", () => sockets.every(({ frames }) => frames.length >= 2));
  for (const { frames } of sockets) assert.deepEqual(frames.map(({ body }) => body), [1, 2]);
});

test("by default there is room for thousands of subscribers, at one descriptor each", options, async (t) => {
  const node = await gateway(new World(t));
  const before = usage(node.process).descriptors;
  const subscribers = await crowd(2 * LIMIT, (i) => subscribe(node, i % 2 ? "sse" : "websocket", "@open/news"));
  await node.folder.publish("@open/news", ["one", "two"]);
  await allHave(subscribers, 2);
  for (const { texts } of subscribers) assert.deepEqual(texts, ["one", "two"]);
  // The rest do not grow with subscribers alone: two for 256 HTTP connections, and those of the workers' databases.
  const added = usage(node.process).descriptors - before;
  assert.ok(added < 2 * LIMIT + 100, `${added} descriptors`);
});
