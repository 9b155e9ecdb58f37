// An EventSource that loses its connection, or is turned away for now, misses nothing.
import assert from "node:assert/strict";
import { test } from "node:test";
import { World, until, withPreload } from "../support/alder.mjs";
import { Gateway, cluster, gateway, streamOn, topicPath } from "./support.mjs";

const ACCEPT = { accept: "text/event-stream" };
const PATHS = { "one topic": `${topicPath("news", "/events")}?`, "a pattern": "/api/v1/events?pattern=news.%23&" };
const publish = (node, /** @type {string} */ text) => node.ok(topicPath("news", "/events"), { body: { text } });
const idIn = (/** @type {string} */ text) => text.match(/^id: (.+)$/m)?.[1];

/** Hangs up after the first block of a stream, and gives its id. */
async function firstId(node, /** @type {string} */ path, headers = {}) {
  let text = "";
  for await (const chunk of await node.open(path, { headers: { ...ACCEPT, ...headers } })) if ((text += chunk).includes("\n\n")) break;
  const id = idIn(text.split("\n\n")[0]);
  assert.ok(id, `no id in ${JSON.stringify(text)}`);
  return id;
}

/** What a reconnect with that id is given before it has caught up. */
async function resumed(node, /** @type {string} */ path, /** @type {string} */ id) {
  const feed = await node.follow(path, { headers: { ...ACCEPT, "last-event-id": id } });
  await until("it to catch up", () => feed.events.some(({ event }) => event === "caught-up"));
  feed.response.destroy();
  return feed.texts();
}

for (const [what, start] of Object.entries(PATHS)) {
  const path = `${start}from=now`;

  test(`a stream of ${what} has an id before its first event`, async (t) => {
    const node = await gateway(new World(t));
    const onEmpty = await firstId(node, path);
    await publish(node, "old");
    const [fromStart, fromNow] = [await firstId(node, start), await firstId(node, path)];
    await publish(node, "missed");
    assert.equal(await firstId(node, path, { "last-event-id": fromNow }), fromNow);
    assert.deepEqual(await resumed(node, path, fromNow), ["missed"]);
    await node.process.stop();
    await node.start();
    assert.deepEqual(await resumed(node, path, fromNow), ["missed"]);
    for (const id of [onEmpty, fromStart]) assert.deepEqual(await resumed(node, path, id), ["old", "missed"]);
  });

  for (const limit of ["max-subscriptions", "max-connections"]) {
    test(`past ${limit}, an EventSource of ${what} is told to come back, and from where`, async (t) => {
      const node = await gateway(new World(t), `[gateway]\n${limit} = 1\norigin = https://app.example\n`);
      await node.folder.publish("@open/news", ["old"]);
      const holder = await node.follow(path);
      await node.refuses(503, new RegExp(limit), path);
      const { status, headers, text } = await node.call(path, { headers: { ...ACCEPT, origin: "https://app.example" } });
      assert.deepEqual([status, headers["content-type"], headers["access-control-allow-origin"]], [200, "text/event-stream", "https://app.example"]);
      assert.match(text, new RegExp(`^event: failure\ndata: .*${limit}`, "m"));
      await node.folder.publish("@open/news", ["missed"]);
      holder.response.destroy();
      const texts = await until("room", async () => {
        const feed = await node.follow(path, { headers: { ...ACCEPT, "last-event-id": idIn(text) } });
        await until("a notice", () => feed.events.some(({ event }) => event));
        return feed.texts().length > 0 && feed.texts();
      });
      assert.deepEqual(texts, ["missed"]);
    });
  }
}

test("the first id of one topic's stream holds on another node", async (t) => {
  const [one, two] = await cluster(new World(t), 2);
  const path = `${PATHS["one topic"]}from=now`;
  await two.ok("/api/v1/join", { body: { topic: "news" } });
  await publish(one, "old");
  const id = await firstId(one, path);
  await publish(one, "missed");
  await two.folder.holds("news", 2);
  assert.deepEqual(await resumed(two, path, id), ["missed"]);
});

test("a stopping node tells an EventSource to come back, and a mistake still ends one", async (t) => {
  const [node, heir] = await cluster(new World(t), 2);
  await node.refuses(400, /cursor/, `${PATHS["one topic"]}from=a%0Aid:b`, { headers: ACCEPT });
  await node.send(await streamOn(node), "to hand over");
  const [socket, feed] = [await node.socket(), await node.follow(PATHS["one topic"])];
  await heir.process.suspend(); // The node now takes its time to stop.
  node.process.child.kill("SIGTERM");
  await feed.ended;
  socket.write(`GET ${PATHS["one topic"]} HTTP/1.1\r\nHost: localhost\r\nAccept: text/event-stream\r\n\r\n`);
  await until("the answer", () => socket.received.includes("the node is stopping"));
  assert.match(socket.received.toString(), /^HTTP\/1.1 200 [^]*text\/event-stream/);
  heir.process.child.kill("SIGCONT");
  await node.process.exited();
});

test("a subscription's descriptor is not closed while it is watched", async (t) => {
  const node = new Gateway(new World(t));
  node.folder.options = withPreload("closed_watch");
  await node.start();
  (await node.follow(PATHS["one topic"])).response.destroy();
  await until("the subscription to end", async () => (await node.metric("subscriptions")) === 0);
});
