// The JSON routes and server-sent events.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { SOURCE, World, numbered, until } from "../support/alder.mjs";
import { gateway, topicPath } from "./support.mjs";

test("routes", async (t) => {
  const world = new World(t);
  const node = await gateway(world);
  const { owner, folder } = node;
  const me = await folder.line("id");
  const post = (path, body) => node.ok(path, { ...owner, body });

  await t.test("the OpenAPI text and the table of routes have the same paths and methods", async () => {
    const paths = (await node.ok("/openapi.yaml")).split("\npaths:\n")[1].split("\ncomponents:")[0];
    const described = paths.split(/^ {2}(?=\/)/m).flatMap((part) => {
      const path = part.split(":\n")[0].replace(/\{\w+\}(\/\{\w+\})*/g, "*");
      return [...part.matchAll(/^ {4}(get|post|delete):/gm)].map(([, method]) => `${method.toUpperCase()} ${path}`);
    });
    const table = readFileSync(join(SOURCE, "src/gateway/api/routes.c"), "utf8");
    const served = [...table.matchAll(/\{"([A-Z]+)", "(.+?)"/g)].map(([, method, path]) => `${method} ${path.replace(/^\/\*$/, "/openapi.yaml")}`);
    assert.deepEqual(described.sort(), served.sort());
  });

  await t.test("health, metrics and built-in files", async () => {
    assert.equal((await node.ok("/health")).status, "healthy");
    for (const line of (await node.ok("/metrics")).trimEnd().split("\n")) assert.match(line, /^(# HELP alder_\w+ .+|# TYPE alder_\w+ (gauge|counter)|alder_\w+ \d+)$/);
    assert.match((await node.call("/openapi.yaml")).headers["content-security-policy"], /^default-src 'none'; script-src 'self';/);
    await node.refuses(404, /no route/, "/../alder.ini");
  });

  await t.test("names and peers", async () => {
    const bob = await world.folder().line("id");
    await post("/api/v1/contacts", { name: "bob", peer: bob });
    const names = [{ name: "bob", peer: bob, own: false }, { name: "me", peer: me, own: true }];
    assert.deepEqual(await node.ok("/api/v1/me", owner), { access: "owner", name: "me", peer: me, admin: true, names });
    assert.deepEqual(await node.ok("/api/v1/me"), { access: "anonymous", name: null, peer: me, admin: false, names: [] });
    const other = await world.node();
    await post("/api/v1/peers", { address: other.address });
    await until("a link", async () => (await node.ok("/api/v1/status", owner)).links.length === 1);
    assert.equal((await post("/api/v1/join", { topic: "chat.direct.bob:me" })).name, `chat.direct.${[bob, me].sort().join(":")}`);
    const far = await other.line("topic", "create", "far");
    assert.equal((await post("/api/v1/join", { topic: await other.line("topic", "invite", far) })).topic, far);
  });

  await t.test("create a topic, reply in it, and look at its objects", async () => {
    const { topic, descriptor } = await post("/api/v1/topics", { name: "a/b c", linking: "custom", allow: ["bob"], private: true });
    assert.deepEqual([topic, descriptor.metadata.eventLinking], [`@${me}/a/b c`, "CUSTOM"]);
    await node.refuses(409, /exists/, "/api/v1/topics", { ...owner, body: { name: "a/b c" } });
    await node.refuses(400, /privat/, "/api/v1/topics", { ...owner, body: { name: "x", privat: true } });
    const root = await post(topicPath(topic, "/events"), { text: "question" });
    const reply = await post(topicPath(topic, "/events"), { text: "answer", parent: root.cid, headers: { k: "v" } });
    const { kind, event } = await node.ok(`/api/v1/objects/${reply.cid}`, owner);
    assert.deepEqual([kind, event.text, event.parent, event.headers], ["event", "answer", root.cid, { k: "v" }]);
    assert.equal((await node.ok(`/api/v1/objects/${event.seal}`, owner)).object.publisher, me);
    const { topics } = await node.ok("/api/v1/topics?last=true", owner);
    assert.deepEqual(topics.find((each) => each.topic === topic).last, event);
    assert.match((await node.ok(topicPath(topic, "/invite"), owner)).invite, /^alder:\/\//);
    await node.ok(topicPath(topic), { ...owner, method: "DELETE" });
    assert.equal((await node.ok(topicPath(topic), owner)).joined, false);
    await node.refuses(404, /unheard/, topicPath("unheard"));
    await node.refuses(400, /text/, topicPath("news", "/events"), { body: {} });
  });

  await t.test("history pages both ways", async () => {
    const texts = numbered("line", 250);
    await folder.publish("long", texts);
    const page = (query) => node.ok(topicPath("long", `/history?${query}`));
    for (const forward of [true, false]) {
      let all = [];
      for (let at = forward ? "after=start" : "", more = true; more; ) {
        const next = await page(at);
        all = forward ? [...all, ...next.events] : [...next.events, ...all];
        [at, more] = [forward ? `after=${all.at(-1).order}` : `before=${all[0].order}`, next.more];
      }
      assert.deepEqual(all.map(({ text }) => text), texts);
    }
    assert.equal((await page("limit=250")).more, false);
    assert.deepEqual(await page("withdrawn=true"), { events: [], more: false });
    await node.refuses(400, /limit/, topicPath("long", "/history?limit=1001"));
  });

  await t.test("server-sent events give the history, then what is live, and resume from Last-Event-ID", async () => {
    await folder.publish("feed", ["one", "two"]);
    const [all, live] = [await node.follow(topicPath("feed", "/events")), await node.follow(topicPath("feed", "/events?from=now"))];
    await node.ok(topicPath("feed", "/events"), { body: { text: "three\n\ndata: forged" } });
    await Promise.all([all.has(3), live.has(1)]);
    assert.deepEqual([all.texts(), live.texts()], [["one", "two", "three\n\ndata: forged"], ["three\n\ndata: forged"]]);
    await until("it to be caught up", () => all.events.some(({ event }) => event === "caught-up"));
    const resumed = await node.follow(topicPath("feed", "/events?from=now"), { headers: { "last-event-id": all.events[0].id } });
    await resumed.has(2);
    assert.deepEqual(resumed.texts(), all.texts().slice(1));
    await node.refuses(400, /cursor/, topicPath("feed", "/events?from=yesterday"));
    for (const { response } of [all, live, resumed]) response.destroy();
    await until("the subscriptions to close", async () => (await node.metric("subscriptions")) === 0);
  });

  await t.test("a pattern follows later topics too, but only those that the caller may read", async () => {
    const [anonymous, signedIn] = [await node.follow("/api/v1/events?from=now"), await node.follow("/api/v1/events?from=now", owner)];
    await folder.publish(await folder.line("topic", "create", "mine"), ["owned"]);
    await folder.publish("later", ["open"]);
    await Promise.all([anonymous.has(1), signedIn.has(2)]);
    assert.deepEqual([anonymous.texts(), signedIn.texts()], [["open"], ["owned", "open"]]);
  });

  await t.test("requests that wait for an absent publisher hold up no other client", async () => {
    const absent = world.folder();
    const topic = await absent.line("topic", "create", "board", "--requests", "anyone");
    const archive = join(world.path, "board.car");
    await absent.run(["export", topic, archive]);
    await folder.run(["import", archive]);
    let answered = 0;
    const asking = numbered("plea", 40).map((text) => node.call(topicPath(topic, "/events"), { ...owner, body: { text } }).finally(() => answered++));
    await until("the requests", async () => (await folder.show(topic)).pending === 40);
    await node.ok(topicPath("feed", "/events"), { body: { text: "meanwhile" } });
    await node.ok(topicPath("feed", "/history"));
    assert.equal(answered, 0);
    await absent.node(["--peer", folder.address]);
    for (const { status } of await Promise.all(asking)) assert.ok(status === 200 || status === 504);
    await folder.holds(topic, 40);
  });

  await t.test("stopping ends the streams of events, saying why, and waits for none that is not read", async () => {
    await folder.publish("bulky", numbered("x".repeat(1 << 20), 12));
    const deaf = await node.socket();
    deaf.write(`GET ${topicPath("bulky", "/events")} HTTP/1.1\r\nHost: localhost\r\n\r\n`);
    await new Promise((resolve) => deaf.once("data", () => resolve(deaf.pause())));
    const feed = await node.follow(topicPath("feed", "/events"));
    await feed.has(4);
    assert.equal((await node.process.stop()).code, 0);
    await feed.ended;
    assert.deepEqual(feed.events.at(-1), { event: "failure", data: { error: "the node is stopping" } });
  });
});
