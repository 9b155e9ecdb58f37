// The Vert.x event bus: the published npm clients, and the frames themselves.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";
import { World, numbered, until } from "../support/alder.mjs";
import { cluster, endpoint, framed, gateway, websocket } from "./support.mjs";

const require = createRequire(import.meta.url);
const SockJsBus = require("@vertx/eventbus-bridge-client.js");
const TcpBus = require("vertx3-tcp-eventbus-client/lib/tcp-vertx-eventbus.js");

const CLIENTS = {
  SockJS: (node) => new SockJsBus(`http://${node.http}/eventbus`),
  TCP: (node) => new TcpBus(endpoint(node.bridge).host, endpoint(node.bridge).port),
};

async function client(t, node, kind) {
  const bus = CLIENTS[kind](node);
  bus.errors = [];
  bus.onerror = (error) => bus.errors.push(error);
  t.after(() => (kind === "TCP" ? bus.transport.destroy() : bus.close()));
  await new Promise((resolve) => (bus.onopen = resolve));
  return bus;
}

const ask = (bus, address, body, headers = {}) => new Promise((resolve) => bus.send(address, body, headers, (failure, reply) => resolve(failure ?? reply)));

/** Frames take effect in order, so the answer to this one confirms all before it. */
const settled = async (bus) => assert.equal((await ask(bus, "nobody", null)).failureType, "NO_HANDLERS");

test("the npm clients, on two nodes", async (t) => {
  t.mock.method(console, "warn", () => {}); // The TCP client warns of every pong.
  const [one, two] = await cluster(new World(t), 2);

  for (const [handlerKind, senderKind] of [["SockJS", "TCP"], ["TCP", "SockJS"]]) {
    await t.test(`a ${senderKind} client reaches a ${handlerKind} handler`, async (t) => {
      const [handler, sender] = [await client(t, one, handlerKind), await client(t, two, senderKind)];
      const address = `to.${handlerKind}`;
      const heard = [];
      sender.publish(address, "too early");
      await settled(sender);
      const handle = (_, message) => {
        if (!message.replyAddress) heard.push([message.body, message.headers]);
        else if (message.body === "fail") message.reply({ failureCode: 7, message: "no, thanks" });
        else if (message.body === "ask back") message.reply("why?", {}, (_, answer) => answer.reply(`so: ${answer.body}`));
        else if (message.body !== "ignore") message.reply({ twice: message.body * 2 }, { by: "handler" });
      };
      handler.registerHandler(address, handle);
      await settled(handler);

      sender.publish(address, { n: 1 }, { plain: "text", deep: { a: [1, null] } });
      await until("the event", () => heard.length);
      const reply = await ask(sender, address, 21);
      assert.deepEqual([reply.body, reply.headers], [{ twice: 42 }, { by: "handler" }]);
      const question = await ask(sender, address, "ask back");
      assert.equal((await ask(sender, question.replyAddress, "because")).body, "so: because");
      assert.equal((await ask(sender, question.replyAddress, "again")).failureType, "NO_HANDLERS");
      assert.deepEqual(await ask(sender, address, "fail"), { failureCode: 7, failureType: "RECIPIENT_FAILURE", message: "no, thanks" });
      assert.equal((await ask(sender, address, "ignore", { timeout: 100 })).failureType, "TIMEOUT");
      assert.deepEqual(heard, [[{ n: 1 }, { plain: "text", deep: { a: [1, null] } }]]);

      handler.unregisterHandler(address, handle);
      await settled(handler);
      assert.equal((await ask(sender, address, 1)).failureType, "NO_HANDLERS");
      assert.deepEqual([...handler.errors, ...sender.errors], []);
    });
  }

  await t.test("publish reaches every handler, and send each in turn", async (t) => {
    const buses = [await client(t, one, "TCP"), await client(t, two, "SockJS")];
    const heard = [[], []];
    for (const [i, bus] of buses.entries()) {
      bus.registerHandler("shared", (_, message) => (message.replyAddress ? message.reply(i) : heard[i].push(message.body)));
      await settled(bus);
    }
    const texts = numbered("event", 600);
    for (const text of texts) buses[0].publish("shared", text);
    await until("all events", () => heard.every((each) => each.length >= texts.length));
    assert.deepEqual(heard, [texts, texts]);
    await until("the far handler to be found", async () => (await ask(buses[0], "shared", null)).body === 1);
    const turns = [];
    while (turns.length < 6) turns.push((await ask(buses[0], "shared", null)).body);
    assert.deepEqual(turns, [0, 1, 0, 1, 0, 1]);
  });

  await t.test("the command is a client like any other", async (t) => {
    const bus = await client(t, one, "TCP");
    const heard = [];
    bus.registerHandler("mixed", (_, message) => (message.replyAddress ? message.reply(`${message.body}!`) : heard.push(message.body)));
    await settled(bus);
    await two.folder.publish("mixed", ["words", '{"a":1}']);
    await until("both events", () => heard.length === 2);
    bus.publish("mixed", { from: "bus" });
    assert.deepEqual((await two.folder.run(["sub", "mixed", "--count", "3"])).lines, ["words", '{"a":1}', '{"from":"bus"}']);
    assert.deepEqual(heard.slice(0, 2), ["words", { a: 1 }]);
    assert.equal(await two.folder.line("request", "mixed", "hello"), "hello!");
    await two.folder.start(["reply", "shout", "--exec", "tr a-z A-Z"]).waitForNote(/handling/);
    assert.equal((await ask(bus, "shout", "quiet")).body, "QUIET");
  });
});

test("frames", async (t) => {
  const node = await gateway(new World(t), "[gateway]\nmax-frame = 100K\n");

  await t.test("over TCP, each mistake has its word and the connection goes on", async () => {
    const bus = await node.frames();
    const mistakes = [
      [{ type: "shout" }, "unknown_type"],
      [{ type: "send" }, "missing_address"],
      [{ type: "unregister", address: "a" }, "unknown_address"],
      [{ type: "send", address: `alder:reply:${"0".repeat(15)}1${"0".repeat(32)}` }, "unknown_address"],
      [{ type: "register", address: "alder:streams" }, "access_denied"],
      [{ type: "send", address: "alder:streams" }, "access_denied"],
      [{ type: "publish", address: "presence.me" }, "access_denied"],
      ["{nope", "invalid_json"],
      ["", "invalid_json"],
    ];
    bus.write(...mistakes.map(([frame]) => frame));
    for (const [, message] of mistakes) assert.deepEqual(await bus.next(), { type: "err", message });
    for (const byte of framed({ type: "ping" })) await new Promise((resolve) => bus.socket.write(Buffer.of(byte), resolve));
    assert.deepEqual(await bus.next(), { type: "pong" });
  });

  await t.test("deliveries and failures have exactly their members, and numbers keep their digits", async () => {
    const [handler, sender] = [await node.frames(), await node.frames()];
    await handler.confirm({ type: "register", address: "a" }, { type: "register", address: "a" });
    sender.write('{"type":"publish","address":"a","headers":[9007199254740993],"body":18446744073709551615}');
    assert.equal(await handler.nextText(), '{"type":"message","address":"a","headers":[9007199254740993],"body":18446744073709551615,"send":false}');
    sender.write({ type: "send", address: "a", replyAddress: "r" });
    const { replyAddress, ...rest } = await handler.next();
    assert.deepEqual(rest, { type: "message", address: "a", headers: {}, body: null, send: true });
    await handler.confirm({ type: "send", address: replyAddress, failureCode: -3, message: "broken" });
    assert.deepEqual(await sender.next(), { type: "err", address: "r", sourceAddress: "a", failureCode: -3, failureType: "RECIPIENT_FAILURE", message: "broken" });
  });

  await t.test("what a client wrote before it closed takes effect", async () => {
    const bus = await node.frames();
    bus.write(...numbered("parting", 400).map((body, i) => ({ type: "publish", address: i % 100 ? "parting" : "aside", body })));
    bus.socket.end();
    await node.folder.holds("@open/parting", 396);
  });

  await t.test("a handler that stops reading holds nobody up, and later gets everything", async () => {
    const [slow, sender] = [await node.frames(), await node.frames()];
    await slow.confirm({ type: "register", address: "bulk" });
    slow.socket.pause();
    const bodies = numbered("x".repeat(90_000), 60);
    await sender.confirm(...bodies.map((body) => ({ type: "publish", address: "bulk", body })));
    slow.socket.resume();
    for (const body of bodies) assert.ok((await slow.next()).body === body);
  });

  await t.test("a frame at the limit passes, and one past it ends the connection", async (t) => {
    const bus = await node.frames();
    bus.write('{"type":"ping"}'.padEnd(102_400), "{}".padEnd(102_401));
    assert.deepEqual(await bus.next(), { type: "pong" });
    assert.match((await bus.next()).message, /102400 bytes \(max-frame\)/);
    await until("the end", () => bus.socket.readableEnded);
    const socket = await websocket(t, node, "/eventbus/websocket");
    socket.send("{}".padEnd(102_401));
    assert.equal(await socket.closed, 1009);
  });

  await t.test("a bare WebSocket gets rec, errors in body, and no pong", async (t) => {
    const socket = await websocket(t, node, "/eventbus/websocket");
    for (const frame of [{ type: "ping" }, { type: "register", address: "w" }, { type: "send" }]) socket.send(JSON.stringify(frame));
    assert.deepEqual(JSON.parse(await socket.next()), { type: "err", body: "missing_address" });
    socket.send(JSON.stringify({ type: "publish", address: "w", body: "hi" }));
    assert.deepEqual(JSON.parse(await socket.next()), { type: "rec", address: "w", headers: {}, body: "hi", send: false });
    await node.refuses(400, /WebSocket handshake/, "/eventbus/websocket");
  });

  await t.test("SockJS opens with o, wraps in a, and says c when the node stops", async (t) => {
    assert.equal((await node.ok("/eventbus/info")).websocket, true);
    const socket = await websocket(t, node, "/eventbus/000/session/websocket");
    assert.equal(await socket.next(), "o");
    socket.send(JSON.stringify(['{"type":"ping"}', '{"type":"?"}']));
    assert.equal(await socket.next(), `a${JSON.stringify(['{"type":"err","body":"unknown_type"}'])}`);
    assert.equal((await node.process.stop()).code, 0);
    assert.equal(await socket.next(), 'c[3000,"Go away!"]');
  });
});

test("bus events expire as configured", async (t) => {
  const node = await gateway(new World(t), "[gateway]\nbus-ttl = 500ms\n");
  await (await node.frames()).confirm({ type: "publish", address: "brief", body: 1 });
  await until("it to expire", async () => (await node.folder.log("brief")).length === 0);
});
