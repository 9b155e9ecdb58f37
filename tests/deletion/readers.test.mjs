// What subscribers are told of events that are deleted or expire.
import assert from "node:assert/strict";
import { test } from "node:test";
import { bearer, Gateway, receivePath, topicPath } from "../gateway/support.mjs";
import { carry, texts } from "../history/support.mjs";
import { offlineFolder, until, World } from "../support/alder.mjs";

const TOPIC = "@open/news";
const briefly = (lines) => lines.map((line) => line.text ?? (line.deleted ? `deleted ${line.deleted}` : `expired ${line.expired}`));

test("live subscribers on another node are told, whatever they select", async (t) => {
  const world = new World(t);
  const alice = await world.node();
  const bob = await world.node("--peer", alice.address);
  const [old] = await alice.publish(TOPIC, ["old"], "--subject", "a");
  await bob.run(["sync", TOPIC]);
  const follow = (...args) => bob.start(args).waitForNote(/following/);
  const [all, pattern, filtered, fresh, plain, run] = await Promise.all([
    follow("--json", "sub", TOPIC),
    follow("--json", "sub", "#"),
    follow("--json", "sub", TOPIC, "--filter", "a"),
    follow("--json", "sub", TOPIC, "--from", "now"),
    follow("sub", TOPIC, "--count", "3"),
    follow("--json", "sub", TOPIC, "--exec", "cat", "--count", "3"),
  ]);
  await alice.run(["delete", TOPIC, old, "--wait", "1"]);
  const [brief] = await alice.publish(TOPIC, ["brief"], "--subject", "a", "--ttl", "3");
  await all.waitForLines(4);
  await alice.publish(TOPIC, ["last"], "--subject", "a", "--ttl", "1h");

  const expected = ["old", `deleted ${old}`, "brief", `expired ${brief}`, "last"];
  for (const sub of [all, pattern, filtered]) assert.deepEqual(briefly((await sub.waitForLines(5)).json), expected);
  assert.deepEqual(briefly((await fresh.waitForLines(4)).json), expected.slice(1));
  assert.deepEqual([all.json[1], all.json[3]], [{ deleted: old, topic: TOPIC }, { expired: brief, topic: TOPIC }]);
  assert.deepEqual((await plain.exited()).lines, ["old", "brief", "last"]);
  assert.deepEqual(briefly((await run.exited()).json), ["old", "brief", "last"]);
  for (const { stderr } of [plain, run]) assert.match(stderr, new RegExp(`${old} was deleted[^]*${brief} has expired`));
  assert.match((await bob.run(["get", brief], { code: 1 })).stderr, /has expired/);

  const [later] = await bob.json("log", TOPIC);
  assert.ok(!("expires_in_ms" in all.json[0]));
  assert.ok(0 < later.expires_in_ms && later.expires_in_ms < all.json[4].expires_in_ms && all.json[4].expires_in_ms <= 3_600_000);

  await bob.run(["pub", "@open/copy", "--jsonl"], { input: `${[0, 1, 3, 4].map((i) => all.lines[i]).join("\n")}\n` });
  assert.deepEqual(await texts(bob, "@open/copy"), ["old", "last"]);
});

test("a group that was away is told once, and keeps its place", async (t) => {
  const folder = offlineFolder(t);
  const group = async (count, ...args) => briefly(await folder.json("sub", TOPIC, "--group", "g", "--count", `${count}`, ...args));
  const [a, b, c] = await folder.publish(TOPIC, ["a", "b", "c", "d"]);
  assert.deepEqual(await group(2), ["a", "b"]);
  for (const cid of [a, b, c]) await folder.run(["delete", TOPIC, cid]);
  await folder.publish(TOPIC, ["e", "f"]);
  assert.equal((await folder.json("group", "list"))[0].lag, 3);
  assert.deepEqual((await group(2)).filter((line) => !line.endsWith(c)), ["d", `deleted ${a}`, `deleted ${b}`, "e"]);
  assert.deepEqual(await group(1), ["f"]);
  assert.deepEqual(briefly(await folder.json("sub", TOPIC, "--count", "3")), ["d", "e", "f"]);
});

test("over HTTP", async (t) => {
  const node = new Gateway(new World(t), "[access]\nallow = read #\nallow = write news\n");
  const { folder } = node;
  for (const name of ["ann", "bob"]) await folder.run(["id", "new", name]);
  const [ann, bob] = [bearer(await folder.line("token", "create", "--as", "ann")), bearer(await folder.line("token", "create", "--as", "bob"))];
  await node.start();
  const removal = (topic, cid, caller, query = "") => [topicPath(topic, `/events/${cid}${query}`), { ...caller, method: "DELETE" }];

  await t.test("deleting needs write access and the right identity, and followers are told", async () => {
    const large = "x".repeat(100_000);
    const [cid, other] = await folder.publish(TOPIC, [large, "other", "kept"], "--as", "ann");
    const [closed] = await folder.publish("@open/closed", ["closed"], "--as", "ann");
    const stream = await node.follow(topicPath(TOPIC, "/events"), bob);
    await stream.has(3);
    await node.refuses(401, /token/, ...removal(TOPIC, cid, {}));
    await node.refuses(403, /author/, ...removal(TOPIC, cid, bob));
    await node.refuses(403, /only the signed-in owner/, ...removal(TOPIC, cid, bob, "?as=ann"));
    await node.refuses(403, /denied/, ...removal("@open/closed", closed, ann));
    await node.refuses(404, /./, ...removal(TOPIC, closed, ann));
    for (const bad of ["nonsense", ""]) await node.refuses(400, /CID|cid/, ...removal(TOPIC, bad, node.owner));
    await node.refuses(405, /DELETE/, topicPath(TOPIC, `/events/${cid}`), ann);

    for (const query of ["", "?wait=false"]) assert.deepEqual(await node.ok(...removal(TOPIC, cid, ann, query)), { deleted: cid });
    await node.ok(...removal(TOPIC, other, node.owner, "?as=ann"));
    const notices = () => stream.events.filter(({ event }) => event === "deleted").map(({ data }) => data);
    await until("the notices", () => notices().length === 2);
    assert.deepEqual(notices(), [{ deleted: cid, topic: TOPIC }, { deleted: other, topic: TOPIC }]);

    const late = await node.follow(topicPath(TOPIC, "/events"), bob);
    await late.has(1);
    assert.deepEqual(late.texts(), ["kept"]);
    assert.equal((await node.ok(receivePath("news", { readFromDB: true }), bob)).message, "kept");
    await node.refuses(404, /was deleted/, `/api/v1/objects/${cid}`, bob);
    assert.deepEqual(await texts(folder, "@open/closed"), ["closed"]);
  });

  await t.test("a request that waits is taken back by the id in its answer", async () => {
    const owner = Object.assign(folder.world.folder(), { args: ["--offline"] });
    const topic = await owner.line("topic", "create", "desk", "--requests", "anyone");
    await carry(topic, owner, folder);
    const ask = async (text) => (await node.call(topicPath(topic, "/events?wait=false"), { ...node.owner, body: { text } })).json;
    const { request } = await ask("hasty");
    await ask("considered");
    assert.equal((await node.call(...removal(topic, request, node.owner, "?wait=false"))).status, 202);
    owner.args = [];
    await owner.node(["--peer", folder.address]);
    await until("the requests to be answered", async () => (await folder.show(topic)).pending === 0);
    assert.deepEqual(await texts(owner, topic), ["considered"]);
  });

  await t.test("an expiry is told, but not that of a private topic to an outsider", async () => {
    const secret = await folder.line("topic", "create", "secret", "--private");
    const stream = await node.follow("/api/v1/events?from=now", bob);
    const insider = await node.follow("/api/v1/events?from=now", node.owner);
    const has = ({ events }, cid) => events.some(({ event, data }) => event === "expired" && data.expired === cid);
    for (const [topic, told] of [[secret, insider], [TOPIC, stream]]) {
      const [cid] = await folder.publish(topic, ["brief"], "--ttl", "0.5");
      await until("the expiry", () => has(told, cid));
    }
    assert.deepEqual(stream.events.filter(({ data }) => data.topic === secret), []);
  });
});
