// The gateways' large limits and their default times, at the values that the manual gives.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { SANITIZED, SOAK, World, numbered, until } from "../support/alder.mjs";
import { allHave, crowd, subscribe } from "./subscribers.mjs";
import { SEND, gateway, receivePath, topicPath, websocket } from "./support.mjs";

const MIB = 1 << 20;
const large = { skip: SANITIZED && "a sanitizer multiplies the memory that it takes" };
const files = Number(execFileSync("sh", ["-c", "ulimit -Hn"], { encoding: "utf8" }));
const x = (/** @type {number} */ length) => "x".repeat(length);

test("small limits", async (t) => {
  const node = await gateway(new World(t));

  await t.test("a stream holds 100 messages", async () => {
    const messages = numbered("m", 101);
    for (const message of messages.slice(0, 100)) await node.send("full", message);
    assert.equal(await node.metric("stream_dropped_total"), 0);
    await node.send("full", messages[100]);
    assert.deepEqual(await node.drain("full"), messages.slice(1));
  });

  await t.test("a body is nested 2,048 deep", async () => {
    const nested = (depth) => ({ body: `{"streamId":"deep","messageUuid":"u","message":${"[".repeat(depth - 1)}${"]".repeat(depth - 1)}}` });
    await node.ok(SEND, nested(2048));
    await node.refuses(400, /2048 deep/, SEND, nested(2049));
  });

  await t.test("headers take 11 KiB, and cookies count twice", async () => {
    for (const [name, limit] of [["padding", 11 << 10], ["cookie", 11 << 9]]) {
      for (const [length, status] of [[limit - 256, 200], [limit + 1024, 431]]) {
        const socket = await node.socket();
        socket.write(`GET /health HTTP/1.1\r\nHost: localhost\r\n${name}: a=${x(length)}\r\n\r\n`);
        await until("an answer", () => socket.received.length > 12);
        assert.equal(Number(socket.received.toString().split(" ")[1]), status, `${name} of ${length}`);
      }
    }
  });

  await t.test("a page has 100 events unless it asks for up to 1,000", async () => {
    await node.folder.publish("@open/long", numbered("line", 1001));
    for (const [query, count] of [["", 100], ["?limit=1000", 1000]]) {
      const { events, more } = await node.ok(topicPath("long", `/history${query}`));
      assert.deepEqual([events.length, more], [count, true]);
    }
  });

  await t.test("what the streams API and the bus store lasts a day", async () => {
    await node.send("stored", 1, { writeToDB: true });
    await (await node.frames()).confirm({ type: "publish", address: "stored" });
    const { events } = await node.ok(topicPath("stored", "/history"));
    const seals = await Promise.all(events.map(({ seal }) => node.ok(`/api/v1/objects/${seal}`)));
    assert.deepEqual(seals.map(({ object }) => object.ttl), [86_400_000, 86_400_000]);
  });

  await t.test("a WebSocket message takes 12 MiB", async (t) => {
    const socket = await websocket(t, node, "/eventbus/websocket");
    socket.send("{}".padEnd(12 * MIB));
    assert.equal(JSON.parse(await socket.next()).body, "unknown_type");
    socket.send("{}".padEnd(12 * MIB + 1));
    assert.equal(await socket.closed, 1009);
  });
});

test("the streams of a node hold 256 MiB", large, async (t) => {
  const node = await gateway(new World(t));
  const send = (length) => node.send("s", x(length), { messageUuid: "u" });
  await send(0);
  const overhead = await node.metric("stream_bytes");
  for (let i = 0; i < 63; i++) assert.equal((await send(4 * MIB - overhead)).status, 200);
  assert.match((await send(4 * MIB - 2 * overhead + 1)).json.error, /268435456 bytes \(max-stream-memory/);
  assert.equal((await send(4 * MIB - 2 * overhead)).status, 200);
});

test("a node holds 100,000 streams, and then forgets an empty one", large, async (t) => {
  const node = await gateway(new World(t));
  const socket = await node.socket();
  socket.removeAllListeners("data").resume();
  const request = (streamId) => {
    const body = JSON.stringify({ streamId, messageUuid: "u", message: 1 });
    return `POST ${SEND} HTTP/1.1\r\nHost: localhost\r\nContent-Length: ${body.length}\r\n\r\n${body}`;
  };
  socket.write(numbered("stream", 100_000).map(request).join(""));
  await until("them all", async () => (await node.metric("streams")) === 100_000);
  assert.match((await node.send("another", 1)).json.error, /\b100000 \(max-streams/);
  await node.drain("stream 7");
  assert.equal((await node.send("another", 1)).status, 200);
});

test("the gateways hold 20,000 connections, or 5/8 of the limit on open files", large, async (t) => {
  const limit = Math.min(20_000, 5 * Math.floor(files / 8));
  const node = await gateway(new World(t));
  for (let room = limit - 1 - (await node.metric("connections")); room > 0; room -= 500) {
    await Promise.all(Array.from({ length: Math.min(room, 500) }, () => node.socket(node.bridge)));
  }
  await until("them to be accepted", async () => (await node.metric("connections")) === limit - 1);
  await (await node.frames()).confirm();
  assert.match((await (await node.frames()).next()).message, new RegExp(`\\b${limit} \\(max-connections`));
});

const crowded = { skip: (files < 16_384 && "needs 16,384 open files") || (!SOAK && "it takes half a minute or more; set ALDER_SOAK=1") };

test("the gateways hold 20,000 subscriptions", crowded, async (t) => {
  const node = await gateway(new World(t));
  const registrations = numbered("topic", 100).map((address) => ({ type: "register", address }));
  await Promise.all(registrations.map(async () => (await node.frames()).confirm(...registrations)));
  const streams = await crowd(10_000, () => subscribe(node, "sse", "@open/news"));
  await node.refuses(503, /\b20000 \(max-subscriptions/, topicPath("@open/news", "/events"));
  await node.folder.publish("@open/news", ["for all"]);
  await allHave(streams, 1);
  streams[0].stream.destroy();
  await until("room for one", async () => (await node.metric("subscriptions")) === 19_999);
  await subscribe(node, "sse", "@open/news");
});

test("a receive and a send on the bus wait 30 s", { skip: !SOAK && "it takes 30 s; set ALDER_SOAK=1" }, async (t) => {
  const node = await gateway(new World(t));
  const [handler, sender] = [await node.frames(), await node.frames()];
  await handler.confirm({ type: "register", address: "mute" });
  const ended = [];
  const ask = (name, headers) => sender.write({ type: "send", address: "mute", replyAddress: name, headers });
  const receive = (name, more) => node.call(receivePath("empty", more)).then(() => ended.push(name));
  ask("31", { timeout: 31_000 });
  ask("default", {});
  ask("29", { timeout: 29_000 });
  await Promise.all([receive("31", { timeoutSeconds: 31 }), receive("default", {}), receive("29", { timeoutSeconds: 29 })]);
  const failed = [await sender.next(), await sender.next(), await sender.next()].map(({ address }) => address);
  for (const order of [ended, failed]) assert.deepEqual(order, ["29", "default", "31"]);
});
