// JSON of many tiny values takes no more than a few times its size, wherever it is read.
import assert from "node:assert/strict";
import { test } from "node:test";
import { SANITIZED, World } from "../support/alder.mjs";
import { usage } from "../support/usage.mjs";
import { SEND, gateway, receivePath, topicPath, websocket } from "../gateway/support.mjs";

const MIB = 1 << 20;
const TIMES_MAX = 10;
const measured = { skip: SANITIZED && "a sanitizer multiplies the memory that it takes" };

const tiny = (/** @type {number} */ bytes) => `[${"{},".repeat(bytes / 3)}{}]`;
const keys = (/** @type {number} */ bytes) => Array.from({ length: bytes / 10 }, (_, i) => `"${i.toString(36)}":""`).join(",");

/** Checks how far the work raises the process's peak memory. */
async function staysSmall(t, running, /** @type {number} */ inputBytes, work) {
  const before = usage(running).peakMib;
  await work();
  const grownMib = usage(running).peakMib - before;
  t.diagnostic(`${grownMib.toFixed(0)} MiB for ${(inputBytes / MIB).toFixed(1)} MiB`);
  assert.ok(grownMib * MIB < TIMES_MAX * inputBytes, `it grew by ${grownMib} MiB`);
}

const SIZE = 3_900_000;
const array = tiny(SIZE);
const overBus = (type) => async (node) => {
  const bus = await node.frames();
  await bus.confirm({ type: "register", address: "a" });
  bus.write(`{"type":"${type}","address":"a","body":${array}}`);
  assert.ok((await bus.nextText()).includes(array));
};
const overStreams = (inDatabase) => async (node) => {
  await node.ok(SEND, { body: `{"streamId":"s","messageUuid":"u","writeToDB":${inDatabase},"message":${array}}` });
  assert.ok((await node.call(receivePath("s", { readFromDB: inDatabase }))).text.includes(array));
};

const PATHS = {
  "a stream in memory": overStreams(false),
  "a stream in the database": overStreams(true),
  "a send on the bus": overBus("send"),
  "a publish on the bus": overBus("publish"),
  "a string that holds JSON": (node) => node.ok(SEND, { body: { streamId: "s", messageUuid: "u", writeToDB: true, message: array } }),
  "an event's ignored member": (node) => node.ok(topicPath("t", "/events"), { body: `{"text":"","seal":${array}}` }),
  "an event's headers": (node) => node.refuses(413, /headers.*limit/, topicPath("t", "/events"), { body: `{"text":"","headers":{${keys(SIZE)}}}` }),
  "a new topic's readers": (node) => node.refuses(400, /array of strings/, "/api/v1/topics", { ...node.owner, body: `{"name":"t","readers":${array}}` }),
  "a frame's headers": async (node) => {
    const bus = await node.frames();
    bus.write(`{"type":"send","address":"a","headers":{${keys(SIZE)}}}`);
    assert.match((await bus.next()).message, /headers.*limit/);
  },
  "a SockJS message": async (node, t) => {
    const socket = await websocket(t, node, "/eventbus/000/session/websocket");
    socket.send(array);
    await socket.closed;
    assert.match(socket.messages[1], /array of strings/);
  },
};

for (const [path, work] of Object.entries(PATHS)) {
  test(path, measured, async (t) => {
    const node = await gateway(new World(t));
    await staysSmall(t, node.process, SIZE, () => work(node, t));
  });
}

const LINES = {
  "pub --jsonl": [["--jsonl"], '{"text":""}', `{"text":"","seal":${tiny(15e6)}}`],
  "pub --template, with a large field": [["--lines", "--template", "{id}"], '{"id":1}', `{"id":1,"rest":${tiny(7.8e6)}}`],
  "pub --template, with many fields": [["--lines", "--template", "{_id}"], '{"_id":1}', `{"_id":1,${keys(7.8e6)}}`],
};

for (const [path, [args, small, large]] of Object.entries(LINES)) {
  test(path, measured, async (t) => {
    const pub = new World(t).folder().start(["pub", "t", "--offline", ...args]);
    pub.child.stdin.write(`${small}\n`);
    await pub.waitForLines(1);
    pub.child.stdin.write(`${large}\n`);
    await staysSmall(t, pub, large.length, () => pub.waitForLines(2));
  });
}
