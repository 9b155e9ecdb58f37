// A writeToDB that is repeated on another node is one message.
import assert from "node:assert/strict";
import { test } from "node:test";
import { World, numbered, until } from "../support/alder.mjs";
import { Gateway, SEND, bearer, gateway, receivePath } from "./support.mjs";

const writing = (streamId, messageUuid, message = messageUuid, more = {}) => ({ body: { streamId, messageUuid, message, writeToDB: true, ...more } });

/** Reads to the end, or `count` messages, from the nodes in turn. */
async function read(/** @type {Gateway[]} */ nodes, /** @type {string} */ stream, { token = "", count = Infinity } = {}) {
  const messages = [];
  while (messages.length < count) {
    const node = nodes[messages.length % nodes.length];
    const { status, json, text } = await node.call(receivePath(stream, { readFromDB: true, timeoutSeconds: 0, dbResumeToken: token }), node.client);
    if (status === 424) break;
    assert.equal(status, 200, text);
    messages.push(json.message);
    token = json.dbResumeToken;
  }
  return { messages, token };
}

const link = (one, two) => one.ok("/api/v1/peers", { ...one.owner, body: { address: two.folder.address } });

test("a node that holds a messageUuid from another node adds nothing, and refuses other content", async (t) => {
  const world = new World(t);
  const [one, two] = [await gateway(world), await gateway(world)];
  await link(one, two);
  const { cid } = await one.ok(SEND, writing("s", "u"));
  await two.ok("/api/v1/join", { body: { topic: "s" } });
  await two.folder.holds("s", 1);
  await two.process.stop();
  await two.start();
  assert.deepEqual(await two.ok(SEND, writing("s", "u")), { cid });
  await two.refuses(409, new RegExp(cid), SEND, writing("s", "u", "other"));
  assert.equal((await two.folder.show("s")).events, 1);
  assert.notEqual((await two.ok(SEND, writing("another", "u"))).cid, cid);
});

test("where two nodes stored it, readFromDB gives it once", async (t) => {
  const world = new World(t);
  const [one, two] = [await gateway(world), await gateway(world)];
  const twins = numbered("twin", 6);
  for (const [i, node] of [one, two].entries()) {
    for (const uuid of twins) await node.ok(SEND, writing("s", uuid));
    await node.ok(SEND, writing("clash", "u", `from ${i}`));
  }
  const early = await read([one], "s");
  await link(one, two);
  await one.folder.holds("s", 12);
  await one.ok(SEND, writing("s", "last"));
  await two.folder.holds("s", 13);
  const all = [...twins, "last"];

  await t.test("on each node, and from both in turn", async () => {
    for (const nodes of [[one], [two], [one, two], [two, one]]) assert.deepEqual((await read(nodes, "s")).messages, all);
  });

  await t.test("wherever a reader changes nodes", async () => {
    for (let count = 1; count < all.length; count++) {
      const { token } = await read([one], "s", { count });
      assert.deepEqual((await read([two], "s", { token })).messages, all.slice(count));
    }
  });

  await t.test("but other content under that messageUuid is not hidden", async () => {
    await one.folder.holds("clash", 2);
    assert.deepEqual((await read([one], "clash")).messages, ["from 0", "from 1"]);
    await one.ok(SEND, writing("clash", "u", "from 0"));
  });

  await t.test("to a token from before they met, after a restart", async () => {
    for (const node of [one, two]) {
      await node.process.stop();
      await node.start();
      assert.deepEqual((await read([node], "s", { token: early.token })).messages, ["last"]);
    }
  });
});

test("a reader that has changed nodes is spared a twin that comes later, even after a restart", async (t) => {
  const world = new World(t);
  const [one, two] = [await gateway(world), await gateway(world)];
  for (const uuid of ["twin", "only on one"]) await one.ok(SEND, writing("s", uuid));
  for (const uuid of ["a", "b", "twin"]) await two.ok(SEND, writing("s", uuid));
  let { messages, token } = await read([one], "s");
  await link(one, two);
  await two.folder.holds("s", 5);
  for (const count of [1, 1, Infinity]) {
    const more = await read([two], "s", { token, count });
    [messages, token] = [[...messages, ...more.messages], more.token];
    await two.process.stop();
    await two.start();
  }
  assert.deepEqual(messages, ["twin", "only on one", "a", "b"]);
});

test("a twin is given when the first has expired unread", async (t) => {
  const world = new World(t);
  const [one, two] = [await gateway(world), await gateway(world)];
  await one.ok(SEND, writing("s", "u", "u", { dbTTLSeconds: 1 }));
  await two.ok(SEND, writing("s", "u"));
  await until("it to expire", async () => (await one.folder.log("s")).length === 0);
  await link(one, two);
  await one.folder.holds("s", 1);
  assert.deepEqual((await read([one], "s")).messages, ["u"]);
});

test("the same holds in a private topic", async (t) => {
  const world = new World(t);
  const [one, two] = [0, 1].map(() => new Gateway(world, "[access]\nallow = read,write #\n"));
  for (const node of [one, two]) node.client = bearer(await node.folder.line("token", "create", "--scope", "admin"));
  const topic = await one.folder.line("topic", "create", "secret", "--private", "--allow", await two.folder.line("id"));
  await one.start();
  await two.start("--peer", one.folder.address);
  const write = (node, uuid) => node.ok(SEND, { ...node.client, ...writing(topic, uuid) });
  await two.folder.run(["topic", "join", topic]);
  const first = await write(one, "held");
  await two.folder.holds(topic, 1);
  assert.deepEqual(await write(two, "held"), first);

  await two.process.stop();
  await write(one, "twin");
  await two.start("--offline");
  await write(two, "twin");
  await two.process.stop();
  await two.start("--peer", one.folder.address);
  await one.folder.holds(topic, 3);
  assert.deepEqual((await read([one], topic)).messages, ["held", "twin"]);
});
