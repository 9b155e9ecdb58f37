// Input that people give in good faith does what they mean, or they are told what to write.
import assert from "node:assert/strict";
import { test } from "node:test";
import { gateway, topicPath } from "../gateway/support.mjs";
import { World, numbered, offlineFolder } from "../support/alder.mjs";
import { shell } from "./shell.mjs";

const NEWS = "@open/news";
const content = (events) => events.map(({ text, base64, subject, headers }) => ({ text, base64, subject, headers }));
const jsonl = (objects) => objects.map((each) => `${JSON.stringify(each)}\n`).join("");

test("a printed log can be published again", async (t) => {
  const folder = offlineFolder(t);
  await folder.publish(NEWS, numbered("line\r", 600), "--subject", "a/b", "--header", "k=v");
  const binary = (await folder.run(["pub", NEWS], { input: Buffer.from([0xff, 0, 10]) })).lines[0];
  const original = await folder.json("log", NEWS);
  const notices = [{ withdrawn: binary, topic: NEWS }, { fork: binary, topic: NEWS }, { gap: "2026-12-25T08:00:00.000Z", topic: NEWS }];
  const copied = await folder.run(["pub", "@open/copy", "--jsonl"], { input: jsonl([...notices, ...original]) });
  assert.equal(copied.lines.length, 601);
  assert.deepEqual(content(await folder.json("log", "copy")), content(original));
  const explicit = await folder.run(["pub", NEWS, "--jsonl"], { input: jsonl([{ text: "a", parent: binary }]), code: 3 });
  assert.match(explicit.stderr, /takes no parent/);
});

test("copies under custom linking keep the shape of the threads", async (t) => {
  const folder = offlineFolder(t);
  for (const name of ["tree", "copy", "part"]) await folder.run(["topic", "create", name, "--linking", "custom"]);
  const root = await folder.line("pub", "tree", "root");
  const child = await folder.line("pub", "tree", "child", "--parent", root);
  await folder.run(["pub", "tree", "grandchild", "--parent", child]);
  await folder.run(["pub", "tree", "sibling", "--parent", root]);
  const shape = async (topic) => {
    const events = await folder.json("log", topic);
    return events.map(({ text, parent }) => [text, parent && events.find(({ cid }) => cid === parent).text]);
  };
  const original = await folder.json("log", "tree");
  await folder.run(["pub", "copy", "--jsonl"], { input: jsonl(original) });
  assert.deepEqual(await shape("copy"), await shape("tree"));
  assert.match((await folder.run(["pub", "part", "--jsonl"], { input: jsonl(original.slice(1)) })).stderr, /published with none/);
  assert.deepEqual(await shape("part"), [["child", null], ["grandchild", "child"], ["sibling", null]]);
});

test("--lines with --template passes over blank lines, and keeps the others byte for byte", async (t) => {
  const folder = offlineFolder(t);
  const lines = ['\ufeff{"a":1}\r', '{"a":2}'];
  await folder.run(["pub", NEWS, "--lines", "--template", "x/{a}"], { input: `${lines[0]}\n\r\n \n${lines[1]}\n\n` });
  assert.deepEqual((await folder.json("log", NEWS)).map(({ subject, text }) => [subject, text]), [["x/1", lines[0]], ["x/2", lines[1]]]);
});

test("--since takes what date prints, in any zone", async (t) => {
  const folder = offlineFolder(t);
  await folder.run(["pub", NEWS, "hi"]);
  for (const zone of ["UTC0", "CET-1CEST,M3.5.0,M10.5.0/3", "AEST-10AEDT,M10.1.0,M4.1.0/3", "<-03>3", "IST-5:30"]) {
    const since = (shift) => `alder log ${NEWS} --since "$(date -d '${shift} 20 minutes')"`;
    assert.equal((await shell(folder, `export LC_ALL=C TZ='${zone}'; ${since("-")}; ${since("+")}`)).stdout, "hi\n", zone);
  }
});

test("several filters select what any of them matches, and one that matches nothing says so", async (t) => {
  const folder = offlineFolder(t);
  const subjects = ["plant/1/temp", "plant/+/temp", "plant/1/flow", "yard/gate"];
  await folder.run(["pub", NEWS, "--jsonl"], { input: jsonl(subjects.map((subject) => ({ subject, text: subject }))) });
  const filters = ["--filter", "plant/*/temp", "--filter", "yard/#", "--filter", "plant/1/temp"];
  const wanted = ["plant/1/temp", "plant/+/temp", "yard/gate"];
  assert.deepEqual((await folder.run(["log", NEWS, ...filters])).lines, wanted);
  assert.deepEqual((await folder.run(["sub", NEWS, "--count", "3", ...filters])).lines, wanted);

  for (const command of [["log"], ["sub", "--count", "1"]]) {
    const plus = await folder.run([...command, NEWS, "--filter", "plant/+/temp"]);
    assert.deepEqual(plus.lines, ["plant/+/temp"]);
    assert.match(plus.stderr, /for any one level, write \*/);
  }
  assert.match((await folder.run(["log", NEWS, "--filter", "plant/>"])).stderr, /write #/);
  assert.match((await folder.run(["log", "news.+"], { code: 1 })).stderr, /write \*/);
  assert.match((await folder.run(["log", "news/*"])).stderr, /no topic held here matches/);
  for (const slip of ["Yard/gate", "/yard/gate", "yard.*", "yard"])
    assert.match((await folder.run(["log", NEWS, "--filter", slip])).stderr, /no subject matches; the latest is 'yard\/gate'/);
  assert.equal((await folder.run(["log", NEWS, "--filter", "yard/*"])).stderr, "");
});

test("the gateway refuses a filter that it would misread", async (t) => {
  const node = await gateway(new World(t));
  await node.folder.run(["pub", NEWS, "sum", "--subject", "op/+"]);
  for (const rest of ["/events", "/history"]) {
    await node.refuses(400, /write \*/, topicPath(NEWS, `${rest}?filter=plant/+/temp`));
    await node.refuses(400, /given twice/, topicPath(NEWS, `${rest}?filter=a&filter=b`));
  }
  await (await node.follow(topicPath(NEWS, "/events?filter=op/%2B"))).has(1);
});

test("--where refuses a slot that it cannot tell from its neighbour", async (t) => {
  const folder = offlineFolder(t);
  const shape = ["--template", "{site}/{row}{seat}"];
  await folder.publish(NEWS, ['{"site":"a","row":1,"seat":23}', '{"site":"a","row":12,"seat":3}'], ...shape);
  for (const where of ["row=1", "seat=3"])
    assert.match((await folder.run(["log", NEWS, ...shape, "--where", where], { code: 2 })).stderr, /touches another/);
  assert.equal((await folder.run(["log", NEWS, ...shape, "--where", "site=a"])).lines.length, 2);
});

test("headers too long for the environment still reach --exec, and no handler answers without them", async (t) => {
  const folder = await new World(t).node();
  const limit = 120 << 10;
  // A quote takes two bytes in JSON.
  const header = (bytes) => `h=${'"'.repeat((bytes - 8) >> 1)}${"x".repeat(bytes & 1)}`;
  for (const bytes of [limit, limit + 1]) await folder.run(["pub", NEWS, "hi", "--header", header(bytes)]);
  const report = 'printf %s "$ALDER_HEADERS" | wc -c; wc -c < "$ALDER_HEADERS_FILE"; cat; echo $#';
  const sub = await folder.run(["sub", NEWS, "--count", "2", "--exec", report], { env: { ALDER_HEADERS: "outer" } });
  assert.deepEqual(sub.lines, [limit, limit, "hi", 0, limit + 1, limit + 1, "hi", 0].map(String));
  assert.match(sub.stderr, /ALDER_HEADERS_FILE/);

  await folder.start(["reply", "size", "--exec", "printenv ALDER_HEADERS | wc -c"]).waitForNote(/handling/);
  assert.equal(await folder.line("request", "size", "hi", "--header", header(limit)), `${limit + 1}`);
  assert.match((await folder.run(["request", "size", "hi", "--header", header(limit + 1)], { code: 1 })).stderr, /over the limit of 122880/);
});

test("--jsonl passes over notices however they are spelled, and nothing that only starts like one", async (t) => {
  const folder = offlineFolder(t);
  const respelled = `{ "topic": "${NEWS}", "gap": "2026-12-25T08:00:00.000Z" }\n`;
  await folder.run(["pub", NEWS, "--jsonl"], { input: respelled + jsonl([{ text: "a" }]) });
  for (const line of [{ gap: "3mm" }, { fork: "bent", topic: NEWS, text: "b" }])
    assert.match((await folder.run(["pub", NEWS, "--jsonl"], { input: jsonl([line]), code: 2 })).stderr, /line 1/);
  assert.deepEqual(content(await folder.json("log", NEWS)).map(({ text }) => text), ["a"]);
});

test("a command that cannot be started is not quoted to the sender", async (t) => {
  const folder = await new World(t).node();
  const limited = { prefix: ["prlimit", "--fsize=1000000"] };
  await folder.start(["reply", "shout", "--exec", "TOKEN=hunter2 cat"], limited).waitForNote(/handling/);
  const { stderr } = await folder.run(["request", "shout"], { input: "x".repeat(2_000_000), code: 1 });
  assert.match(stderr, /cannot run/);
  assert.doesNotMatch(stderr, /hunter2/);
});

test("--fanout-on-write-limit 0 is not taken for the default", async (t) => {
  const folder = await new World(t).node("--fanout-on-write-limit", "0");
  await folder.run(["pub", NEWS, "hi", "--fanout-on-write-limit", "0"]);
  await folder.run(["pub", NEWS, "hi", "--fanout-on-write-limit", "64"], { code: 2 });
});

test("a copy expires as its original does", async (t) => {
  const folder = offlineFolder(t);
  for (const ttl of [["--ttl", "1h"], [], ["--ttl", "600.25"]]) await folder.run(["pub", NEWS, "hi", ...ttl]);
  await shell(folder, `alder log ${NEWS} --json | alder --offline pub @open/copy --jsonl`);
  assert.deepEqual((await folder.json("log", "copy")).map(({ ttl }) => ttl), [3600, undefined, 600.25]);
});

test("a retry with another ttl is told that the first one holds", async (t) => {
  const folder = offlineFolder(t);
  const pub = (id, ...ttl) => folder.run(["pub", NEWS, "hi", "--id", id, ...ttl]);
  const runs = [await pub("a", "--ttl", "1h"), await pub("a", "--ttl", "1h"), await pub("b"), await pub("c", "--ttl", "1ms")];
  for (const { stderr } of runs) assert.doesNotMatch(stderr, /used before/);
  const again = await pub("a");
  assert.deepEqual(again.lines, runs[0].lines);
  assert.match(again.stderr, /a ttl of 1 h/);
  assert.match((await pub("b", "--ttl", "1h")).stderr, /with no ttl/);
  await folder.holds(NEWS, 2);
  assert.match((await pub("c")).stderr, /has expired/);
});
