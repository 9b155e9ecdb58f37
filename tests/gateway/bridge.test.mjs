// What a client of Vert.x's own bridge relies on: order, failures that reach their sender, and any text or address.
import assert from "node:assert/strict";
import { test } from "node:test";
import { World, until } from "../support/alder.mjs";
import { Gateway, bearer, cluster, gateway, topicPath, websocket } from "./support.mjs";

async function answersOn(/** @type {string} */ address, handler, sender) {
  await handler.confirm({ type: "register", address });
  sender.write({ type: "send", address, replyAddress: "r", body: "question" });
  const { body, replyAddress } = await handler.next();
  assert.equal(body, "question");
  handler.write({ type: "send", address: replyAddress, body: "answer" });
  assert.equal((await sender.next()).body, "answer");
}

test("on two nodes", async (t) => {
  const [node, other] = await cluster(new World(t), 2);

  await t.test("a lone surrogate passes, in a body and in headers", async (t) => {
    const [handler, sender] = [await node.frames(), await node.frames()];
    await handler.confirm({ type: "register", address: "cut" });
    const half = "😀".slice(0, 1);
    for (const type of ["publish", "send"]) {
      for (const body of [`hi ${half}`, { [half]: [half] }]) {
        sender.write({ type, address: "cut", headers: { title: half }, body });
        const delivery = await handler.next();
        assert.deepEqual([delivery.body, delivery.headers], [body, { title: half }]);
      }
    }
    const socket = await websocket(t, node, "/eventbus/000/session/websocket");
    socket.send(JSON.stringify([`{"type":"send","address":"cut","body":"${half}"}`]));
    assert.equal((await handler.next()).body, half);
  });

  await t.test("every failure of a send names both of its addresses", async () => {
    const [handler, sender] = [await node.frames(), await node.frames()];
    await handler.confirm({ type: "register", address: "mute" });
    const failures = [
      ["NO_HANDLERS", { address: "nobody" }],
      ["NO_HANDLERS", { address: `alder:reply:${"0".repeat(48)}` }],
      ["TIMEOUT", { address: "mute", headers: { timeout: 1 } }],
      ["ERROR", { address: "x".repeat(501) }],
      ["ERROR", { address: "mute", headers: { large: "x".repeat(70_000) } }],
    ];
    for (const [type, frame] of failures) {
      sender.write({ type: "send", replyAddress: "r", ...frame });
      const { address, sourceAddress, failureType, failureCode } = await sender.next();
      assert.deepEqual([address, sourceAddress, failureType, failureCode], ["r", frame.address, type, -1]);
    }
  });

  await t.test("an address with a reserved prefix takes sends and replies, and a publish is told why not", async () => {
    const [handler, sender] = [await node.frames(), await node.frames()];
    for (const prefix of ["presence.", "system.", "typing.", "chat.inbox.", "chat.direct.", "chat.group."]) {
      const address = `${prefix}updates`;
      await answersOn(address, handler, sender);
      sender.write({ type: "publish", address });
      assert.ok((await sender.next()).message.startsWith(`the prefix "${prefix}" is reserved`));
      await node.refuses(400, /prefix .* is reserved/, topicPath(address, "/events"), { body: { text: "" } });
      await handler.confirm({ type: "unregister", address });
      await node.send(address, "queued");
      assert.deepEqual(await node.drain(address), ["queued"]);
    }
  });

  for (const [where, home] of [["the same node", node], ["another node", other]]) {
    await t.test(`no send overtakes a publish, to a handler on ${where}`, async () => {
      const [handler, sender] = [await home.frames(), await node.frames()];
      const address = `ordered.${where.length}`;
      await handler.confirm({ type: "register", address });
      sender.write({ type: "publish", address, body: "first" });
      await handler.next();
      await until("the handler to be found", async () => {
        sender.write({ type: "send", address, replyAddress: "r", headers: { timeout: 50 } });
        return (await sender.next()).failureType === "TIMEOUT";
      });
      await handler.next();
      const frames = Array.from({ length: 120 }, (_, body) => ({ type: body % 3 ? "publish" : "send", address, body }));
      sender.write(...frames);
      const bodies = [];
      while (bodies.length < frames.length) {
        const { body, headers, send } = await handler.next();
        assert.deepEqual(headers, {});
        assert.ok(!send || body === 0 || bodies.includes(body - 1), `${body} came after ${bodies}`);
        bodies.push(body);
      }
      assert.equal(new Set(bodies).size, frames.length);
    });
  }

  await t.test("no unregister overtakes a publish", async () => {
    const bus = await node.frames();
    for (let body = 0; body < 20; body++) {
      bus.write({ type: "register", address: "own" }, { type: "publish", address: "own", body }, { type: "unregister", address: "own" }, { type: "ping" });
      assert.equal((await bus.next()).body, body);
      assert.equal((await bus.next()).type, "pong");
    }
  });

  await t.test("a send arrives even if the publish before it was not for this handler", async () => {
    const [handler, sender] = [await node.frames(), await node.frames()];
    await sender.confirm({ type: "publish", address: "late", body: "too early" });
    await answersOn("late", handler, sender);
  });

  await t.test("a handler outside the bridge gets a send's own headers and no others", async () => {
    const sender = await node.frames();
    await node.folder.start(["reply", "command", "--exec", "printenv ALDER_HEADERS"]).waitForNote(/handling/);
    sender.write({ type: "publish", address: "command" }, { type: "send", address: "command", replyAddress: "r", headers: { a: "b" } });
    assert.deepEqual((await sender.next()).body, { a: "b" });
  });
});

test("sends after events that their handler is never given are answered before they time out", async (t) => {
  const world = new World(t);
  const node = await gateway(world, "[access]\nallow = read,write #\n");
  const other = await new Gateway(world).start("--peer", node.folder.address);
  await node.folder.run(["topic", "create", "passing", "--ephemeral"]);
  await node.folder.run(["topic", "create", "apart"]); // To the other node, that name means the open topic.
  const token = bearer(await node.folder.line("token", "create"));
  const [near, far, sender] = [await node.frames(), await other.frames(), await node.frames()];
  for (const bus of [near, sender]) await bus.confirm({ type: "ping", ...token }).then(bus.next);
  const answersAll = async (handler, count) => {
    for (let body = 0; body < count; body++) {
      const question = await handler.next();
      handler.write({ type: "send", address: question.replyAddress, body: question.body });
      assert.deepEqual(await sender.next(), { type: "message", address: "r", headers: {}, body, send: true });
    }
  };

  await t.test("an ephemeral event from before it registered", async () => {
    await sender.confirm({ type: "publish", address: "passing" });
    await near.confirm({ type: "register", address: "passing" });
    sender.write({ type: "send", address: "passing", replyAddress: "r", body: 0, headers: { timeout: 2900 } });
    await answersAll(near, 1);
  });

  await t.test("a run of events that do not reach its node", async () => {
    await far.confirm({ type: "register", address: "apart" });
    await until("the handler to be found", async () => {
      sender.write({ type: "send", address: "apart", replyAddress: "r", headers: { timeout: 50 } });
      return (await sender.next()).failureType === "TIMEOUT";
    });
    await far.next();
    for (let body = 0; body < 20; body++) sender.write({ type: "publish", address: "apart" }, { type: "send", address: "apart", replyAddress: "r", body });
    await answersAll(far, 20);
  });
});

test("with tokens, the rules decide on presence.updates, while users' presence and system addresses stay guarded", async (t) => {
  const node = await gateway(new World(t), "[access]\nallow = read,write #\n");
  await node.folder.run(["id", "new", "alice"]);
  const tokens = [await node.folder.line("token", "create", "--as", "alice"), await node.folder.line("token", "create", "--scope", "admin")];
  const [asAlice, asAdmin] = [await node.frames(), await node.frames()];
  await asAlice.confirm({ type: "ping", ...bearer(tokens[0]) }).then(asAlice.next);
  await asAdmin.confirm({ type: "ping", ...bearer(tokens[1]) }).then(asAdmin.next);
  await answersOn("presence.updates", asAdmin, asAlice);
  await answersOn("system.alerts", asAlice, asAdmin);
  for (const [bus, address] of [[asAlice, "system.alerts"], [asAdmin, "presence.alice"]]) {
    bus.write({ type: "send", address });
    assert.equal((await bus.next()).message, "access_denied");
  }
});
