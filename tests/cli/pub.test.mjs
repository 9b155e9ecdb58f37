import assert from "node:assert/strict";
import { test } from "node:test";
import { World, numbered, offlineFolder, until } from "../support/alder.mjs";
import { shell } from "./shell.mjs";

const PAYLOAD_MAX = 8 << 20;
const NEWS = "@open/news";

test("a bare name is the open topic, with a note, unless --strict", async (t) => {
  const folder = offlineFolder(t);
  assert.match((await folder.run(["pub", "news", "hi", "--strict"], { code: 3 })).stderr, /--strict refuses/);
  const first = await folder.run(["pub", "news", "hi"]);
  assert.match(first.stdout, /^bafyrei\w{52}\n$/);
  assert.match(first.stderr, /anyone can read and write it/);
  assert.match(first.stderr, /stored here only/);
  await folder.run(["topic", "create", "news"]);
  await folder.run(["pub", "news", "which?"], { code: 2 });
  assert.match((await folder.run(["log", "nesw"], { code: 1 })).stderr, /did you mean 'news'/);
});

test("an event has the documented members", async (t) => {
  const folder = offlineFolder(t);
  const me = await folder.line("id");
  const [{ cid }] = await folder.json("pub", NEWS, "--subject", "a/b", "--header", "k=v=w", "--", "--hello");
  await folder.run(["pub", NEWS], { input: Buffer.from([0xff, 0, 10]) });
  const [first, second] = await folder.json("log", NEWS);
  const { created, seal, order, cursor, ...rest } = first;
  assert.deepEqual(rest, { cid, topic: NEWS, author: me, publisher: me, parent: null, subject: "a/b", headers: { k: "v=w" }, text: "--hello" });
  assert.equal(new Date(created).toISOString(), created);
  assert.ok(seal !== second.seal && order < second.order && cursor !== second.cursor);
  assert.deepEqual([second.parent, second.base64, second.text], [cid, "/wAK", undefined]);
});

test("--lines keeps every byte but the newline, and prints CIDs in input order", async (t) => {
  const folder = offlineFolder(t);
  const input = Buffer.from(`\xef\xbb\xbfa\r\n\nok\nok\n\0\xff\n${numbered("line", 30_000).join("\n")}`, "latin1");
  const { lines } = await folder.run(["pub", NEWS, "--lines"], { input });
  assert.ok((await folder.run(["log", NEWS])).bytes.equals(Buffer.concat([input, Buffer.from("\n")])));
  assert.deepEqual((await folder.json("log", NEWS)).map(({ cid }) => cid), lines);
});

test("a line is published, and its CID printed, while stdin stays open", async (t) => {
  const pub = offlineFolder(t).start(["pub", NEWS, "--lines"]);
  pub.child.stdin.write("one\ntw");
  await pub.waitForLines(1);
  pub.child.stdin.write("o\n");
  await pub.waitForLines(2);
  assert.equal((await pub.stop("SIGINT")).child.signalCode, "SIGINT");
});

test("--linger puts lines that come apart into one seal, and the end of input cuts it short", async (t) => {
  const folder = offlineFolder(t);
  await shell(folder, `(echo a; sleep 0.2; echo b) | alder --offline pub ${NEWS} --lines --linger 1h`);
  const [a, b] = await folder.json("log", NEWS);
  assert.equal(a.seal, b.seal);
});

test("--jsonl takes a BOM, CRLF and blank lines, and each line's own members", async (t) => {
  const folder = offlineFolder(t);
  const bob = await folder.line("id", "new", "bob");
  const topic = await folder.line("topic", "create", "tree", "--linking", "custom", "--allow", "bob");
  const root = await folder.line("pub", topic, "root");
  const input = `\ufeff{"text":"a\\r\\n","as":"bob","parent":"${root}"}\r\n \r\n\r\n{"base64":"/w==","subject":"own","headers":{"k":"v"}}`;
  await folder.run(["pub", topic, "--jsonl", "--subject", "default"], { input });
  const [, a, b] = await folder.json("log", topic);
  assert.deepEqual([a.text, a.author, a.parent, a.subject], ["a\r\n", bob, root, "default"]);
  assert.deepEqual([b.base64, b.parent, b.subject, b.headers], ["/w==", null, "own", { k: "v" }]);
});

test("a bad line ends the input, and is named", async (t) => {
  const folder = offlineFolder(t);
  const bad = await folder.run(["pub", NEWS, "--jsonl"], { input: '{"text":"a"}\n\n{"text":\n{"text":"b"}\n', code: 2 });
  assert.match(bad.stderr, /nothing after line 1 was published[^]*line 3: not JSON/);
  assert.deepEqual((await folder.json("log", NEWS)).map(({ cid }) => cid), bad.lines);
  assert.equal(bad.lines.length, 1);
  const wide = await folder.run(["pub", NEWS, "--jsonl"], { input: Buffer.from('\ufeff{"text":"a"}\n', "utf16le"), code: 2 });
  assert.match(wide.stderr, /line 1: looks like UTF-16/);
  assert.match((await folder.run(["pub", NEWS, "--jsonl"], { input: '[\n{"text":"a"}\n]', code: 2 })).stderr, /not an array/);
  const stranger = await folder.run(["pub", NEWS, "--jsonl"], { input: '{"text":"a","as":"stranger"}\n', code: 1 });
  assert.match(stranger.stderr, /line 1: .*stranger/);
});

test("no line is published after one that the node refuses", async (t) => {
  const folder = offlineFolder(t);
  await folder.run(["id", "new", "bob"]);
  const topic = await folder.line("topic", "create", "mine");
  const input = '{"text":"a"}\n{"text":"b","as":"bob"}\n{"text":"c"}\n{"text":"d"}\n';
  const { lines, stderr } = await folder.run(["pub", topic, "--jsonl"], { input, code: 3 });
  assert.match(stderr, /nothing after line 2 was published[^]*line 2: /);
  assert.doesNotMatch(stderr, /line [34]/);
  assert.deepEqual((await folder.json("log", topic)).map(({ cid, text }) => [cid, text]), [[lines[0], "a"]]);
});

test("the payload limit holds on both sides, and endless input is refused", async (t) => {
  const folder = offlineFolder(t);
  const cid = (await folder.run(["pub", NEWS, "--lines"], { input: `${"x".repeat(PAYLOAD_MAX)}\n` })).lines[0];
  assert.equal((await folder.run(["get", cid, "--payload"])).bytes.length, PAYLOAD_MAX);
  const over = await folder.run(["pub", NEWS, "--lines"], { input: `${"x".repeat(PAYLOAD_MAX + 1)}\n`, code: 3 });
  assert.match(over.stderr, /line 1: .* limit of 8.0 MiB/);
  for (const form of ["", "--lines", "--jsonl"]) await shell(folder, `alder --offline pub ${NEWS} ${form} < /dev/zero`, { code: 3 });
});

test("the largest payload is copied from a log, however long its escapes are", async (t) => {
  const folder = offlineFolder(t);
  await folder.run(["pub", NEWS], { input: Buffer.alloc(PAYLOAD_MAX) });
  await shell(folder, `alder log ${NEWS} --json | alder --offline pub @open/copy --jsonl`);
  assert.ok((await folder.run(["log", "@open/copy", "--raw"])).bytes.equals(Buffer.alloc(PAYLOAD_MAX)));
});

test("--id makes a retry add nothing, line by line", async (t) => {
  const folder = offlineFolder(t);
  assert.equal(await folder.line("pub", NEWS, "a", "--id", "k"), await folder.line("pub", NEWS, "a", "--id", "k"));
  const first = await folder.publish(NEWS, ["b", "c"], "--id", "batch");
  assert.deepEqual((await folder.publish(NEWS, ["b", "c", "d"], "--id", "batch")).slice(0, 2), first);
  assert.equal((await folder.run(["log", NEWS])).stdout, "a\nb\nc\nd\n");
});

test("--template builds subjects that --where finds", async (t) => {
  const folder = offlineFolder(t);
  const shape = ["--template", "Stores/{state}/{hash}/{order}/{total}", "--hash", "order:80"];
  const orders = ['{"state":"CA","order":5,"total":37.77,"items":[]}', '{"state":"a/b","order":6}'];
  await folder.publish(NEWS, orders, ...shape);
  assert.equal((await folder.json("log", NEWS))[0].subject, "Stores/CA/50/5/37.77");
  assert.deepEqual((await folder.run(["log", NEWS, ...shape, "--where", "order=5"])).lines, [orders[0]]);
  assert.deepEqual((await folder.run(["log", NEWS, ...shape, "--where", "state=a/b"])).lines, [orders[1]]);
  await folder.run(["log", NEWS, ...shape, "--where", "city=x"], { code: 2 });
  assert.match((await folder.run(["pub", NEWS, "plain", ...shape], { code: 2 })).stderr, /--template cannot use the payload/);
  assert.deepEqual((await folder.run(["buckets", "11"])).lines.slice(0, 3), ["00", "10", "20"]);
});

test("the rules refuse with 3; an unanswered request and an unmet --wait exit 4", async (t) => {
  const world = new World(t);
  const [owner, other] = [world.folder(), world.folder()];
  const closed = await owner.line("topic", "create", "closed");
  const asking = await owner.line("topic", "create", "asking", "--requests", "anyone");
  await owner.node();
  other.args = ["--peer", owner.address];
  assert.equal((await other.run(["pub", closed, "no"], { code: 3 })).stdout, "");
  const cid = await other.line("pub", asking, "yes", "--wait", "1", "--timeout", "60");
  assert.equal((await owner.json("log", asking))[0].cid, cid);
  await owner.server.stop();
  assert.match((await other.run(["pub", asking, "later", "--timeout", "2"], { code: 4 })).stderr, /the request is kept/);
  assert.equal((await other.run(["pub", NEWS, "alone", "--wait", "1", "--timeout", "2"], { code: 4 })).lines.length, 1);
});

test("a closed pipe loses no event, and a full disk is an error", async (t) => {
  const folder = offlineFolder(t);
  await shell(folder, `seq 20000 | alder --offline pub ${NEWS} --lines | head -1`);
  assert.equal((await folder.show(NEWS)).events, 20_000);
  assert.equal((await shell(folder, `alder log ${NEWS} --json | head -1`)).stderr, "");
  assert.match((await shell(folder, `alder log ${NEWS} > /dev/full`, { code: 1 })).stderr, /cannot write the output: No space/);
  await shell(folder, `alder --offline pub ${NEWS} hi >&-`, { code: 1 });
  await folder.run(["verify"]);
});

test("--ttl expires an event, and a private topic refuses a stranger with 3", async (t) => {
  const world = new World(t);
  const [owner, stranger] = [await world.node(), world.folder()];
  await owner.run(["pub", NEWS, "never", "--ttl", "0"], { code: 2 });
  await owner.run(["pub", NEWS, "brief", "--ttl", "200ms"]);
  await owner.run(["pub", NEWS, "lasting", "--ttl", "1d"]);
  await until("the expiry", async () => (await owner.run(["log", NEWS])).stdout === "lasting\n");
  const secret = await owner.line("topic", "create", "secret", "--private");
  await owner.publish(secret, ["for me"]);
  assert.equal((await stranger.run(["sub", secret, "--peer", owner.address], { code: 3 })).stdout, "");
});
