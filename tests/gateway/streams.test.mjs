// The streams API on one node.
import assert from "node:assert/strict";
import { test } from "node:test";
import { SANITIZED, World, numbered, until } from "../support/alder.mjs";
import { usage } from "../support/usage.mjs";
import { SEND, gateway, park, receivePath } from "./support.mjs";

const post = (body, more = "") => `POST ${SEND} HTTP/1.1\r\nHost: localhost\r\n${more}Content-Length: ${body.length}\r\n\r\n`;
const bodyOf = (streamId, message) => JSON.stringify({ streamId, messageUuid: "u", message });
const statuses = (socket) => [...socket.received.toString().matchAll(/HTTP\/1\.1 (\d+)/g)].map((match) => Number(match[1]));

test("in-memory streams", async (t) => {
  const node = await gateway(new World(t));

  await t.test("the first send fixes the size, and a full stream drops the oldest", async () => {
    for (const n of [1, 2, 3, 4]) await node.send("ring", n, { inMemoryStreamSize: n === 1 ? 2 : 50 });
    assert.deepEqual(await node.drain("ring"), [3, 4]);
    for (const n of [5, 6, 7]) await node.send("ring", n);
    assert.deepEqual(await node.drain("ring"), [6, 7]);
    for (const text of numbered("m", 101)) await node.send("plain", text);
    assert.deepEqual(await node.drain("plain"), numbered("m", 101).slice(1));
  });

  await t.test("a receive that comes first does not fix the size", async () => {
    const receiving = node.ok(receivePath("early"));
    await node.parked(1);
    for (const n of [1, 2, 3]) await node.send("early", n, { inMemoryStreamSize: 1 });
    assert.equal((await receiving).message, 1);
    assert.deepEqual(await node.drain("early"), [3]);
  });

  await t.test("a blocking send waits for room, and adds nothing if it times out", async () => {
    await node.send("full", 1, { inMemoryStreamSize: 1 });
    assert.equal((await node.send("full", 2, { blockingSendTimeoutSeconds: 1 })).status, 424);
    const sending = node.send("full", 3, { blockingSendTimeoutSeconds: 60 });
    await node.parked(1);
    assert.deepEqual(await node.drain("full"), [1, 3]);
    assert.equal((await sending).status, 200);
  });

  await t.test("size 0 is hand to hand", async () => {
    assert.equal((await node.send("match", 1, { inMemoryStreamSize: 0 })).status, 400);
    const sending = node.send("match", 2, { inMemoryStreamSize: 0, blockingSendTimeoutSeconds: 60 });
    await node.parked(1);
    assert.deepEqual(await node.drain("match"), [2]);
    assert.equal((await sending).status, 200);
    assert.match((await node.send("match", 3)).json.error, /size 0/);
  });

  await t.test("every JSON value comes back equal, from memory and from the database", async () => {
    const values = ["null", "false", "9223372036854775807", "-9223372036854775808", "18446744073709551615", "0.1", "1.0", '""', '"123"', '"a\\u0000b"', '"é😀"', '{"a":[1,{"b":"},:\\""}]}'];
    let token = {};
    for (const [i, value] of values.entries()) {
      for (const writeToDB of [false, true]) {
        await node.ok(SEND, { body: `\ufeff{ "message" : ${value} ,\r\n"streamId":"values","messageUuid":"${i}","writeToDB":${writeToDB}}` });
        const { text, json } = await node.call(receivePath("values", writeToDB ? { readFromDB: true, ...token } : {}));
        assert.ok(text.includes(`"message":${value},`), `${value} came back in ${text}`);
        if (writeToDB) token = { dbResumeToken: json.dbResumeToken };
      }
    }
  });

  await t.test("a bad request names its cause", async () => {
    const good = { streamId: "s", messageUuid: "u", message: 1 };
    const bodies = [
      ["{", /invalid JSON at line 1/],
      ["[]", /JSON object/],
      [{ ...good, streamId: undefined }, /streamId is required/],
      [{ ...good, streamId: "s".repeat(257) }, /streamId is 257 bytes/],
      [{ ...good, messageUuid: 5 }, /messageUuid must be a string/],
      [{ ...good, message: undefined }, /message is required/],
      [{ ...good, inMemoryStreamSize: -1 }, /inMemoryStreamSize/],
      [{ ...good, blockingSendTimeoutSeconds: 1.5 }, /blockingSendTimeoutSeconds/],
      [{ ...good, writeToDB: "yes" }, /writeToDB/],
      [{ ...good, writeToDB: true, streamId: "s".repeat(201) }, /200/],
    ];
    for (const [body, cause] of bodies) await node.refuses(400, cause, SEND, { body });
    await node.refuses(400, /streamId/, receivePath(""));
    await node.refuses(400, /timeoutSeconds/, receivePath("s", { timeoutSeconds: "-1" }));
    await node.refuses(400, /needs readFromDB/, receivePath("s", { dbResumeToken: "ab" }));
    await node.refuses(400, /%00/, receivePath("s\0t"));
    await node.refuses(405, /POST/, SEND);
    await node.refuses(404, /no route/, "/api/v1/streams");
  });

  await t.test("chunked, pipelined and 100-continue requests", async () => {
    const socket = await node.socket();
    const chunks = bodyOf("wire", "chunked").match(/.{1,7}/g).map((part) => `${part.length.toString(16)}\r\n${part}\r\n`);
    const chunked = `POST ${SEND} HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n${chunks.join("")}0\r\n\r\n`;
    const waiting = `GET ${receivePath("nothing", { timeoutSeconds: 1 })} HTTP/1.1\r\nHost: localhost\r\n\r\n`;
    const plain = (message) => post(bodyOf("wire", message)) + bodyOf("wire", message);
    socket.write(plain("first") + chunked + waiting + plain("last"));
    await until("four answers", () => statuses(socket).length === 4);
    socket.write(post(bodyOf("wire", "expected"), "Expect: 100-continue\r\n"));
    await until("leave to continue", () => statuses(socket).length === 5);
    socket.write(bodyOf("wire", "expected"));
    await until("its answer", () => statuses(socket).length === 6);
    assert.deepEqual(statuses(socket), [200, 200, 424, 200, 100, 200]);
    assert.deepEqual(await node.drain("wire"), ["first", "chunked", "last", "expected"]);
  });

  await t.test("a sender that hangs up withdraws its message", async () => {
    const socket = await node.socket();
    const body = JSON.stringify({ streamId: "left", messageUuid: "u", message: 1, inMemoryStreamSize: 0, blockingSendTimeoutSeconds: 60 });
    socket.write(post(body) + body);
    await node.parked(1);
    socket.destroy();
    await node.parked(0);
    assert.deepEqual(await node.drain("left"), []);
  });

  await t.test("parked polls are small, and abandoned ones consume nothing and leave nothing behind", async () => {
    const before = usage(node.process);
    const sockets = await park(node, 500);
    if (!SANITIZED) assert.ok(usage(node.process).heapMib - before.heapMib < (500 / 10_000) * 200);
    await node.send("parked-7", "for you");
    await until("its message", () => sockets[7].received.includes("for you"));
    for (const socket of sockets) socket.destroy();
    await node.send("parked-8", "kept");
    await node.parked(0);
    assert.deepEqual(await node.drain("parked-8"), ["kept"]);
    await until("the sockets to close", () => usage(node.process).descriptors <= before.descriptors + 8);
  });
});

test("streams in the database", async (t) => {
  const node = await gateway(new World(t));
  const read = (more = {}) => node.ok(receivePath("kept", { readFromDB: true, ...more }));

  const first = await node.send("kept", "one", { writeToDB: true });
  assert.deepEqual((await node.send("kept", "one", { writeToDB: true })).json, first.json, "a retry adds nothing");
  assert.deepEqual((await node.folder.log("kept")).map(({ cid, text }) => [cid, text]), [[first.json.cid, "one"]]);
  assert.deepEqual(await node.drain("kept"), []);
  const one = await read({ timeoutSeconds: 0 });
  assert.deepEqual(await read(), one, "reading consumes nothing");
  assert.equal(one.messageUuid, 'id-"one"');

  const tails = Array.from({ length: 20 }, () => read({ dbResumeToken: one.dbResumeToken }));
  await node.parked(20);
  await until("them to share a subscription", async () => (await node.metric("subscriptions")) === 1);
  await node.folder.publish("kept", ["from the command"]);
  const [two, ...same] = await Promise.all(tails);
  assert.equal(two.message, "from the command");
  for (const each of same) assert.deepEqual(each, two);

  await node.send("kept", 3, { writeToDB: true });
  await node.process.stop("SIGKILL");
  await node.start();
  assert.equal((await node.send("kept", "one", { writeToDB: true })).json.cid, first.json.cid);
  const three = await read({ dbResumeToken: two.dbResumeToken });
  assert.equal(three.message, 3);
  await node.refuses(424, /no message/, receivePath("kept", { readFromDB: true, dbResumeToken: three.dbResumeToken, timeoutSeconds: 0 }));

  await node.send("brief", 1, { writeToDB: true, dbTTLSeconds: 1 });
  await until("it to expire", async () => (await node.call(receivePath("brief", { readFromDB: true, timeoutSeconds: 0 }))).status === 424);
});

test("each limit holds on both sides, and its refusal names it", async (t) => {
  const node = await gateway(new World(t), "[gateway]\nmax-body = 1K\nmax-wait = 1m\nmax-streams = 2\nmax-stream-memory = 2K\nmax-subscriptions = 1\nmax-connections = 8\n");
  const padded = (length) => bodyOf("a", 0).padEnd(length);
  await node.ok(SEND, { body: padded(1024) });
  await node.refuses(413, /1024 bytes \(max-body\)/, SEND, { body: padded(1025) });
  await node.refuses(413, /max-body/, SEND, { body: padded(300_000), headers: { "transfer-encoding": "chunked" } });
  const asking = await node.socket();
  asking.write(post(padded(1025), "Expect: 100-continue\r\n"));
  await until("a refusal in place of leave to continue", () => statuses(asking)[0] === 413);

  await node.ok(receivePath("a", { timeoutSeconds: 60 }));
  await node.refuses(400, /0 to 60/, receivePath("a", { timeoutSeconds: 61 }));

  for (const id of ["b", "c"]) assert.equal((await node.send(id, "x".repeat(600))).status, 200, "an empty stream makes way");
  assert.match((await node.send("d", 1)).json.error, /max-streams/);
  assert.match((await node.send("b", "x".repeat(600))).json.error, /max-stream-memory/);
  assert.equal((await node.drain("b")).length, 1);
  assert.equal((await node.send("d", 1)).status, 200);

  await node.follow("/api/v1/topics/news/events");
  await node.refuses(503, /max-subscriptions/, "/api/v1/topics/news/events");

  await node.ok("/health");
  for (let open = await node.metric("connections"); open < 8; open++) await node.socket();
  await until("a full house", async () => (await node.metric("connections")) === 8);
  const extra = await node.socket();
  await until("one too many, which does not affect the others", async () => (await node.metric("connections")) === 9);
  extra.write("GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n");
  await until("a refusal", () => /503.*max-connections/s.test(extra.received.toString()));
  assert.match((await (await node.frames()).next()).message, /max-connections/);
});
