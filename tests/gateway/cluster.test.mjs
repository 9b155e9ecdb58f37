// The streams API across nodes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { SOAK, World, numbered, sameLog, until } from "../support/alder.mjs";
import { Gateway, SEND, agreed, cluster, compete, gateway, receivePath, streamOn, topicPath } from "./support.mjs";

test("three nodes", async (t) => {
  const world = new World(t);
  const nodes = await cluster(world, 3);
  const [a, b, c] = nodes;
  const curl = async (node, path, body) => {
    const data = body ? ["-H", "Content-Type: application/json", "-d", JSON.stringify(body)] : [];
    const { lines } = await world.run(["curl", "-sS", "--noproxy", "*", "-w", "\n%{http_code}\n", ...data, `http://${node.http}${path}`]);
    return { status: Number(lines[1]), json: JSON.parse(lines[0]) };
  };

  await t.test("curl runs the examples of the API, and meets each status", async () => {
    const welcome = { streamId: "user-notifications", messageUuid: "123e4567-e89b-12d3-a456-426614174000", message: { type: "welcome", userId: 123 }, inMemoryStreamSize: 100 };
    for (const [from, to] of [[a, b], [b, c], [c, a]]) {
      assert.equal((await curl(from, SEND, welcome)).status, 200);
      const { status, json } = await curl(to, receivePath(welcome.streamId, { timeoutSeconds: 30 }));
      assert.deepEqual([status, json.messageUuid, json.message], [200, welcome.messageUuid, welcome.message]);
      assert.match(json.timestamp, /^\d{4}-\d\d-\d\dT[\d:.]+Z$/);
    }
    const hello = { streamId: "chat-messages", messageUuid: "987f6543-e21c-43d5-b789-012345678901", message: { from: "user123", text: "Hello World!" }, writeToDB: true, dbTTLSeconds: 86400 };
    assert.equal((await curl(a, SEND, hello)).status, 200);
    await Promise.all(
      nodes.map(async (node) => {
        const { json } = await curl(node, receivePath(hello.streamId, { readFromDB: true }));
        assert.deepEqual([json.messageUuid, json.message], [hello.messageUuid, hello.message]);
        const refusals = [
          [424, receivePath(hello.streamId, { readFromDB: true, dbResumeToken: json.dbResumeToken, timeoutSeconds: 1 })],
          [424, receivePath(welcome.streamId, { timeoutSeconds: 1 })],
          [424, SEND, { ...welcome, streamId: "nobody", inMemoryStreamSize: 0, blockingSendTimeoutSeconds: 1 }],
          [400, SEND, { ...welcome, streamId: "nobody" }],
          [400, SEND, { message: 1 }],
          [400, "/api/v1/streams/receive"],
          [400, receivePath(hello.streamId, { readFromDB: true, dbResumeToken: "abc123def456" })],
        ];
        for (const [status, path, body] of refusals) {
          const answer = await curl(node, path, body);
          assert.deepEqual([answer.status, typeof answer.json.error], [status, "string"], path);
        }
      }),
    );
  });

  await t.test("a resume token goes on where it was, on nodes that have yet to fetch the topic too", async () => {
    const sent = [1, 2, 3, 4, 5, 6, 7];
    for (const n of sent) await a.send("moving", n, { writeToDB: true });
    let dbResumeToken = "";
    for (const n of sent) {
      const received = await [a, a, b, c][(n - 1) % 4].ok(receivePath("moving", { readFromDB: true, dbResumeToken }));
      assert.equal(received.message, n);
      ({ dbResumeToken } = received);
    }
    for (const node of nodes) await node.refuses(424, /no message/, receivePath("moving", { readFromDB: true, dbResumeToken, timeoutSeconds: 0 }));
  });

  await t.test("a long poll that was abandoned on another node consumes nothing", async () => {
    const id = await streamOn(a);
    const polling = world.start(["curl", "-s", "--noproxy", "*", `http://${b.http}${receivePath(id)}`]);
    await b.parked(1);
    await polling.stop("SIGKILL");
    await c.send(id, "kept");
    assert.equal((await a.ok(receivePath(id))).message, "kept");
  });

  await t.test("competing receivers get each blocking send exactly once", async () => {
    const count = SOAK ? 100_000 : 500;
    for (const size of [0, 10]) assert.deepEqual(await compete(nodes, count, size), new Array(count).fill(1));
  });

  await t.test("a node that stops hands over its queue, and waiting receivers follow", async () => {
    const [queued, awaited] = [await streamOn(c), await streamOn(c)];
    const messages = numbered("x".repeat(100_000), 30);
    for (const message of messages) await a.send(queued, message);
    const receiving = b.ok(receivePath(awaited, { timeoutSeconds: 80 }));
    const own = c.call(receivePath(awaited));
    await Promise.all([b.parked(1), c.parked(1)]);
    await c.process.stop();
    assert.equal(c.process.code, 0);
    assert.deepEqual((await own).json, { error: "the node is stopping" });
    await a.send(awaited, "after");
    assert.equal((await receiving).message, "after");
    for (const message of messages) assert.ok((await b.ok(receivePath(queued))).message === message);
  });

  await t.test("when a stream's node crashes, a blocked sender gets 500 and receivers move on", async () => {
    const [full, awaited] = [await streamOn(b), await streamOn(b)];
    const receiving = a.ok(receivePath(awaited, { timeoutSeconds: 80 }));
    await a.parked(1);
    await b.process.suspend();
    const sending = curl(a, SEND, { streamId: full, messageUuid: "u", message: 1 });
    await a.parked(2);
    await b.process.stop("SIGKILL");
    const { status, json } = await sending;
    assert.equal(status, 500);
    assert.match(json.error, /may or may not/);
    await until("a send to land", async () => (await a.send(awaited, "after")).status === 200);
    assert.equal((await receiving).message, "after");
  });
});

test("nothing is lost or doubled while other gateways come and go", async (t) => {
  const world = new World(t);
  const nodes = await cluster(world, 2);
  const count = SOAK ? 5000 : 150;
  let contesting = true;
  const churn = async () => {
    while (contesting) {
      const passing = await new Gateway(world).start("--peer", nodes[0].folder.address);
      await until("it to hold a stream", async () => !contesting || (await passing.metric("stream_sent_total")) > 0);
      assert.doesNotMatch((await passing.process.stop()).stderr, /lost/);
    }
  };
  const contests = Promise.all([0, 0, 0, 5, 5, 5].map((size) => compete(nodes, count, size, 2))).finally(() => (contesting = false));
  for (const times of (await Promise.all([contests, churn()]))[0]) assert.deepEqual(times, new Array(count).fill(1));
});

test("receivers on a node that crashed consume nothing", async (t) => {
  const [home, front] = await cluster(new World(t), 2);
  const id = await streamOn(home);
  const polls = Promise.allSettled(Array.from({ length: 20 }, () => front.call(receivePath(id, { timeoutSeconds: 600 }))));
  await front.parked(20);
  await front.drain(id); // Its answer comes after the polls have reached the stream.
  await front.process.stop("SIGKILL");
  await polls;
  await home.send(id, "kept");
  assert.equal((await home.ok(receivePath(id, { timeoutSeconds: 60 }))).message, "kept");
});

test("a node that joins is handed the streams that it is closest to, with their order and size", async (t) => {
  const world = new World(t);
  const old = await gateway(world);
  const ids = numbered("stream", 40);
  for (const id of ids) for (const n of [1, 2]) await old.send(id, n, { inMemoryStreamSize: 2 });
  const joined = await new Gateway(world).start("--peer", old.folder.address);
  await agreed([old, joined]);
  await until("the hand-over", async () => {
    const moved = await old.metric("stream_handed_over_total");
    return moved > 0 && moved === (await joined.metric("stream_messages")) && moved + (await old.metric("stream_messages")) === 80;
  });
  for (const id of ids) {
    await joined.send(id, 3);
    assert.deepEqual(await old.drain(id), [2, 3]);
  }
  await old.send("last", 1);
  await joined.process.stop();
  assert.match((await old.process.stop()).stderr, /1 message lost/);
});

test("a resume token skips nothing between nodes that got a topic in different orders", async (t) => {
  const world = new World(t);
  const [a, b] = [await gateway(world), await gateway(world)];
  await a.folder.publish("@open/split", ["a1", "a2", "a3"]);
  for (const text of ["b1", "b2"]) await b.send("split", text, { writeToDB: true });
  await a.ok("/api/v1/peers", { ...a.owner, body: { address: b.folder.address } });
  await sameLog([a.folder, b.folder], "split", 5);
  await a.send("split", "last", { writeToDB: true });
  await sameLog([a.folder, b.folder], "split", 6);
  const read = async (route) => {
    const messages = [];
    for (let dbResumeToken = ""; messages.at(-1) !== "last"; ) {
      assert.ok(messages.length < 12, `no end to ${messages}`);
      const received = await route(messages.length).ok(receivePath("split", { readFromDB: true, dbResumeToken }));
      messages.push(received.message);
      ({ dbResumeToken } = received);
    }
    return messages;
  };
  const all = ["a1", "a2", "a3", "b1", "b2", "last"];
  for (let moved = 1; moved <= 5; moved++) assert.deepEqual([...new Set(await read((i) => (i < moved ? a : b)))].sort(), all);
  assert.deepEqual([...new Set(await read((i) => [a, b][i % 2]))].sort(), all);
});

test("server-sent events resume from Last-Event-ID on another node", async (t) => {
  const [a, b] = await cluster(new World(t), 2);
  await b.folder.run(["topic", "join", "@open/feed"]);
  await a.folder.publish("@open/feed", ["one", "two", "three"]);
  await sameLog([a.folder, b.folder], "feed", 3);
  const path = topicPath("feed", "/events");
  const first = await a.follow(path);
  await first.has(3);
  const resumed = await b.follow(path, { headers: { "last-event-id": first.events[1].id } });
  await a.folder.publish("feed", ["four"]);
  await resumed.has(2);
  assert.deepEqual(resumed.texts(), ["three", "four"]);
});
