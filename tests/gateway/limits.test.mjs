// The gateways' fixed limits and the ranges of their settings, on both sides.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { SANITIZED, SOAK, World, caps, numbered, until } from "../support/alder.mjs";
import { Gateway, SEND, endpoint, gateway, receivePath, topicPath } from "./support.mjs";

const MIB = 1 << 20;
const large = { skip: SANITIZED && "a sanitizer multiplies the memory that it takes" };
const x = (/** @type {number} */ length) => "x".repeat(length);

/** Waits until the kernel holds no bytes on their way to or from the address. */
function allRead(/** @type {string} */ address) {
  const port = endpoint(address).port.toString(16).padStart(4, "0");
  const queued = new RegExp(`:${port}( \\w+:\\w+)? 01 (?!0{8}:0{8})`, "i");
  return until("the gateway to read", () => !queued.test(readFileSync("/proc/net/tcp", "utf8")));
}

test("the fixed limits and the defaults", async (t) => {
  const node = await gateway(new World(t));
  const sending = (more) => ({ body: { streamId: "s", messageUuid: "u", message: 1, ...more } });
  await node.folder.publish("@open/long", numbered("line", 1001));

  const requests = {
    "a streamId to send to": [256, 400, (n) => node.call(SEND, sending({ streamId: x(n) }))],
    "a streamId to receive from": [256, 400, (n) => node.call(receivePath(x(n)))],
    "a messageUuid": [256, 400, (n) => node.call(SEND, sending({ messageUuid: x(n) }))],
    "a stream in the database": [200, 400, (n) => node.call(SEND, sending({ streamId: x(n), writeToDB: true }))],
    "a wait": [3600, 400, (n) => node.call(SEND, sending({ blockingSendTimeoutSeconds: n }))],
    "a page of history": [1000, 400, (n) => node.call(topicPath("long", `/history?limit=${n}`))],
    "a body": [12 * MIB, 413, (n) => node.call(SEND, { body: JSON.stringify(sending().body).padEnd(n) })],
  };
  for (const [what, [limit, refusal, call]] of Object.entries(requests)) {
    await t.test(what, async () => {
      assert.equal((await call(limit)).status, 200);
      const over = await call(limit + 1);
      assert.equal(over.status, refusal);
      assert.match(over.json.error, new RegExp(`\\b${limit}\\b`));
    });
  }

  await t.test("a page ends once it has 4 MiB", async () => {
    await node.folder.publish("@open/large", [x(2 * MIB), x(2 * MIB - 4096), x(4096), "next page"]);
    const { events, more } = await node.ok(topicPath("large", "/history?after=start"));
    assert.deepEqual([events.length, more], [3, true]);
  });

  await t.test("a request's headers", async () => {
    await node.ok("/health", { headers: { padding: x(10 << 10) } });
    assert.equal((await node.call("/health", { headers: { padding: x(12 << 10) } })).status, 431);
  });

  await t.test("a frame", async () => {
    const bus = await node.frames();
    await bus.confirm('{"type":"register","address":"a"}'.padEnd(12 * MIB));
    bus.write("{}".padEnd(12 * MIB + 1));
    assert.match((await bus.next()).message, /12582912 bytes \(max-frame\)/);
  });

  await t.test("a bus address and a reply address", async () => {
    const bus = await node.frames();
    for (const [member, limit] of [["address", 500], ["replyAddress", 512]]) {
      const frame = (n) => ({ type: "send", address: "nobody", replyAddress: "r", [member]: x(n) });
      bus.write(frame(limit));
      assert.equal((await bus.next()).failureType, "NO_HANDLERS");
      bus.write(frame(limit + 1));
      assert.match((await bus.next()).message, new RegExp(`\\b${limit}\\b`));
    }
  });

  await t.test("a connection's unanswered sends", async () => {
    const [handler, sender] = [await node.frames(), await node.frames()];
    await handler.confirm({ type: "register", address: "mute" });
    const question = { type: "send", address: "mute", replyAddress: "r", headers: { timeout: 600_000 } };
    await sender.confirm(...Array(10_000).fill(question));
    sender.write(question);
    assert.match((await sender.next()).message, /limit of 10000 unanswered/);
    handler.write({ type: "send", address: (await handler.next()).replyAddress, body: "at last" });
    assert.equal((await sender.next()).body, "at last");
    await sender.confirm(question);
  });
});

test("the streams' memory is filled to the byte", async (t) => {
  const node = await gateway(new World(t), "[gateway]\nmax-stream-memory = 2K\n");
  const send = (length) => node.send("s", x(length), { messageUuid: "u" });
  await send(0);
  const room = 2048 - 2 * (await node.metric("stream_bytes"));
  assert.equal((await send(room + 1)).status, 503);
  assert.equal((await send(room)).status, 200);
  assert.equal(await node.metric("stream_bytes"), 2048);
});

test("max-wait cuts a bus timeout short", async (t) => {
  const node = await gateway(new World(t), "[gateway]\nmax-wait = 1s\n");
  const [handler, sender] = [await node.frames(), await node.frames()];
  await handler.confirm({ type: "register", address: "mute" });
  sender.write({ type: "send", address: "mute", replyAddress: "r", headers: { timeout: 3_600_000 } });
  assert.equal((await sender.next()).failureType, "TIMEOUT");
});

test("an HTTP connection may be idle for 75 s", { skip: !SOAK && "it takes 76 s; set ALDER_SOAK=1" }, async (t) => {
  const node = new Gateway(new World(t));
  node.folder.options = caps();
  await node.start();
  const [early, late] = [await node.socket(), await node.socket()];
  const ask = async (socket) => {
    socket.received = Buffer.alloc(0);
    socket.write("GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n");
    await until("an answer or the end", () => socket.received.length > 0 || socket.destroyed);
    return socket.received.includes("200 OK");
  };
  // The gateway's count starts between the question and the answer. A late wake-up here excuses the first check.
  const asked = performance.now();
  assert.ok((await ask(early)) && (await ask(late)));
  const answered = performance.now();
  await pause(asked + 74_000 - performance.now());
  assert.ok((await ask(early)) || performance.now() >= asked + 75_000, "closed before its time");
  await pause(answered + 76_000 - performance.now());
  await node.ok("/health");
  assert.equal(await ask(late), false);
});

test("all request bodies together hold 256 MiB", large, async (t) => {
  const node = await gateway(new World(t));
  const unfinished = Buffer.alloc(8 * MIB, " ");
  const message = JSON.stringify({ streamId: "s", messageUuid: "u", message: 1 });
  const hold = async (bytes) => {
    const socket = await node.socket();
    socket.write(`POST ${SEND} HTTP/1.1\r\nHost: localhost\r\nContent-Length: ${9 * MIB}\r\n\r\n`);
    await new Promise((resolve) => socket.write(bytes, resolve));
    return socket;
  };
  for (let i = 0; i < 31; i++) await hold(unfinished);
  await hold(unfinished.subarray(1024));
  await allRead(node.http);
  await node.refuses(503, /too many request bodies/, SEND, { body: message.padEnd(1025) });
  await node.ok(SEND, { body: message.padEnd(1024) });
});

test("all bus connections together hold 256 MiB, and small frames still pass", large, async (t) => {
  const node = await gateway(new World(t));
  const unfinished = Buffer.alloc(8 * MIB, " ");
  unfinished.writeUInt32BE(9 * MIB);
  const holders = [];
  const hold = async () => {
    holders.push(await node.socket(node.bridge));
    await new Promise((resolve) => holders.at(-1).write(unfinished, resolve));
  };
  while (holders.length < 31) await hold();
  await allRead(node.bridge);
  await (await node.frames()).confirm();
  assert.ok(holders.every(({ received }) => received.length === 0));
  while (holders.length < 33) await hold();
  await until("a refusal", () => holders.some(({ received }) => received.includes("too many large frames")));
  await (await node.frames()).confirm();
});

test("each setting takes both ends of its range, and nothing beyond", async (t) => {
  const world = new World(t);
  const ranges = {
    "max-body": [0, 1, 12 * MIB, 12 * MIB + 1],
    "max-frame": [0, 1, 12 * MIB, 12 * MIB + 1],
    "max-connections": [0, 1, 1_000_000, 1_000_001],
    "max-subscriptions": [0, 1, 100_000, 100_001],
    "max-streams": [0, 1, 100_000_000, 100_000_001],
    "max-wait": ["999ms", "1s", "1d", "86400001ms"],
  };
  for (const end of [1, 2]) await gateway(world, `[gateway]\n${Object.entries(ranges).map(([key, values]) => `${key} = ${values[end]}\n`).join("")}`);
  for (const [key, [below, , , above]] of Object.entries(ranges)) {
    for (const value of [below, above]) {
      const { folder } = new Gateway(world, `[gateway]\n${key} = ${value}\n`);
      assert.match((await folder.run(["node", "--offline", "--http", "127.0.0.1:0"], { code: 2 })).stderr, new RegExp(`line 2: ${key} goes from`));
    }
  }
});
