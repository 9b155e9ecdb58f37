// An id stands for one content: the same again gives the first CID, and anything else is refused.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Gateway, topicPath } from "../gateway/support.mjs";
import { World, numbered, until } from "../support/alder.mjs";
import { carry, earlier, offline, readCar, texts } from "./support.mjs";

const SALES = "@open/sales";

async function conflicts(folder, args, input = "") {
  const refused = await folder.run(["pub", ...args], { code: 3, input });
  assert.match(refused.stderr, /the id is taken/);
  return refused;
}

for (const kind of ["public", "private"]) {
  test(`another payload, subject, header or parent under a used id is refused in a ${kind} topic`, async (t) => {
    const folder = offline(new World(t));
    const topic = await folder.line("topic", "create", "t", "--linking", "custom", ...(kind === "private" ? ["--private"] : []));
    const parent = await folder.line("pub", topic, "root");
    const parts = [["ab"], ["--subject", "c"], ["--header", "x=1", "--header", "y=2"], ["--parent", parent]];
    const send = (changes) => [topic, ...Object.assign([...parts], changes).flat(), "--id", "k"];
    const first = await folder.line("pub", ...send({}));
    const others = [{ 0: ["ba"] }, { 1: [] }, { 0: ["b"], 1: ["--subject", "ca"] }, { 2: ["--header", "x=1"] }, { 3: [] }, { 3: ["--parent", first] }];
    for (const changes of others) assert.ok((await conflicts(folder, send(changes))).stderr.includes(first));
    assert.equal(await folder.line("pub", ...send({ 2: ["--header", "y=2", "--header", "x=1"] }), "--ttl", "60"), first);
    assert.deepEqual(await texts(folder, topic), ["root", "ab"]);
  });
}

test("lines and objects under used ids are refused by line, and get no CID", async (t) => {
  const folder = offline(new World(t));
  const monday = await folder.publish(SALES, ["mon1", "mon2"], "--id", "sales");
  const tuesday = await conflicts(folder, [SALES, "--lines", "--id", "sales"], "mon1\ntue2\n");
  assert.match(tuesday.stderr, /line 2: /);
  assert.deepEqual(tuesday.lines, [monday[0]]);

  const { lines, stderr } = await conflicts(folder, [SALES, "--jsonl"], ["a", "a", "b"].map((text) => JSON.stringify({ text, id: "j" })).join("\n"));
  assert.match(stderr, /line 3: /);
  assert.deepEqual(lines, [lines[0], lines[0]]);
  assert.deepEqual(await texts(folder, SALES), ["mon1", "mon2", "a"]);
});

test("no line is published after one whose id is taken, by a publisher or by one who asks", async (t) => {
  const folder = offline(new World(t));
  await folder.run(["id", "new", "guest"]);
  const desk = await folder.line("topic", "create", "desk", "--requests", "anyone");
  for (const [topic, ...options] of [[SALES], [desk, "--as", "guest"]]) {
    const [header] = await folder.publish(topic, ["header", "mon"], "--id", "sales", ...options);
    // More lines than the pipeline holds, so that some reach the node only after the conflict.
    const input = ["header", ...numbered("tue", 50_000)].join("\n");
    const { lines, stderr } = await conflicts(folder, [topic, "--lines", "--id", "sales", ...options], input);
    assert.deepEqual(lines, [header]);
    assert.match(stderr, /nothing after line 2 was published/);
    assert.deepEqual(await texts(folder, topic), ["header", "mon"]);
    assert.equal((await folder.show(topic)).pending, 0);
  }
});

test("an id still tells contents apart after its event has expired", async (t) => {
  const folder = offline(new World(t));
  const first = await folder.line("pub", SALES, "brief", "--ttl", "0.001", "--id", "k");
  await until("the event to expire", async () => (await texts(folder, SALES)).length === 0);
  await conflicts(folder, [SALES, "other", "--id", "k"]);
  assert.equal(await folder.line("pub", SALES, "brief", "--id", "k"), first);
});

test("a request's id holds while it waits, once it is sealed, and when its author becomes a publisher", async (t) => {
  const folder = offline(new World(t));
  const asker = offline(folder.world);
  const topic = await folder.line("topic", "create", "desk", "--requests", await asker.line("id"), "--private");
  await carry(topic, folder, asker);
  await asker.run(["pub", topic, "please", "--id", "k", "--timeout", "1"], { code: 4 });
  await conflicts(asker, [topic, "other", "--id", "k"]);

  folder.args = asker.args = [];
  await folder.node();
  await asker.node(["--peer", folder.address]);
  const first = await asker.line("pub", topic, "please", "--id", "k", "--timeout", "60");
  await conflicts(asker, [topic, "other", "--id", "k"]);

  await folder.run(["topic", "update", topic, "--allow", await asker.line("id")]);
  await asker.run(["sync", topic]);
  const input = '{"text":"new","id":"n"}\n{"text":"please","id":"k"}\n';
  assert.equal((await asker.run(["pub", topic, "--jsonl"], { input })).lines[1], first);
  await conflicts(asker, [topic, "other", "--id", "k"]);
  assert.deepEqual(await texts(asker, topic), ["please", "new"]);
});

test("a publisher's id holds when it may only ask", async (t) => {
  const folder = offline(new World(t));
  const editor = await folder.line("id", "new", "editor");
  const topic = await folder.line("topic", "create", "desk", "--allow", editor, "--requests", "anyone");
  const first = await folder.line("pub", topic, "once", "--id", "k", "--as", "editor");
  await folder.run(["topic", "update", topic, "--remove", editor]);
  assert.equal(await folder.line("pub", topic, "once", "--id", "k", "--as", "editor"), first);
  await conflicts(folder, [topic, "other", "--id", "k", "--as", "editor"]);
});

test("the gateway answers 409", async (t) => {
  const gateway = await new Gateway(new World(t)).start();
  const post = (text) => [topicPath(SALES, "/events"), { ...gateway.owner, body: { text, id: "k" } }];
  const first = await gateway.ok(...post("one"));
  await gateway.refuses(409, /the id is taken/, ...post("two"));
  assert.deepEqual(await gateway.ok(...post("one")), first);
});

test("ids that release 0.1.0 stored are compared with their event or request", async (t) => {
  const folder = await earlier(new World(t));
  const [hidden] = await folder.json("log", "secret");
  assert.equal(await folder.line("pub", "secret", "hidden", "--subject", "s", "--id", "k"), hidden.cid);
  await conflicts(folder, ["secret", "hidden", "--id", "k"]);
  await conflicts(folder, ["secret", "other", "--subject", "s", "--id", "k"]);
  await conflicts(folder, ["desk", "other", "--id", "k"]);
  await folder.run(["pub", "desk", "please", "--id", "k", "--timeout", "0.2"], { code: 4 });
  assert.equal((await folder.show("desk")).pending, 1);
});

test("a retry under an id that release 0.1.0 stored gives the first CID after its event has expired", async (t) => {
  const folder = await earlier(new World(t));
  await until("the event to expire", async () => (await texts(folder, "brief")).length === 0);
  const cid = await folder.line("pub", "brief", "gone", "--id", "k");
  const { blocks } = readCar((await folder.run(["export", "brief", "-"])).bytes);
  assert.deepEqual(blocks.flatMap(({ value }) => value.events ?? []).map(String), [cid]);
});
