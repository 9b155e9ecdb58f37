// sub, log, tree, get and the groups.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { World, numbered } from "../support/alder.mjs";
import { onTerminal, shell } from "./shell.mjs";

const NEWS = "@open/news";

test("sub gives the history, says that it follows, and then gives live events", async (t) => {
  const folder = await new World(t).node();
  await folder.publish(NEWS, ["a", "b"]);
  const all = await folder.start(["sub", "news"]).waitForNote(/^following news$/m);
  const fresh = await folder.start(["sub", NEWS, "--from", "now", "--count", "1"]).waitForNote(/following/);
  await folder.publish(NEWS, ["c"]);
  assert.deepEqual((await fresh.exited()).lines, ["c"]);
  assert.deepEqual((await all.waitForLines(3)).lines, ["a", "b", "c"]);
  assert.equal((await all.stop("SIGINT")).code, 0);

  const [{ cursor }] = await folder.json("sub", NEWS, "--count", "1");
  assert.equal(await folder.line("sub", NEWS, "--from", cursor, "--count", "1"), "b");
  await folder.run(["sub", NEWS, "--from", "yesterday"], { code: 2 });
  assert.match((await folder.run(["sub", NEWS, "--count", "4", "--timeout", "0.5"], { code: 4 })).stderr, /timed out/);
  await folder.run(["sub", NEWS, "--timeout", "3"]);
  assert.equal((await shell(folder, "alder sub news | head -1")).stdout, "a\n");
});

test("sub stops on a signal while its reader is stuck", async (t) => {
  const folder = await new World(t).node();
  await folder.publish(NEWS, numbered("x".repeat(200), 10_000));
  const sub = await folder.start(["sub", NEWS]).waitForLines(1);
  sub.child.stdout.pause();
  const exited = new Promise((resolve) => sub.child.once("exit", resolve));
  sub.child.kill("SIGTERM");
  await exited;
  sub.child.stdout.resume();
  assert.notEqual((await sub.exited(null)).code, 1);
});

test("log selects by tail, time, subject, partition and topic pattern", async (t) => {
  const folder = await new World(t).node();
  const input = numbered("k", 20).map((text, i) => JSON.stringify({ text, subject: `s/${i % 5}/${i}` })).join("\n");
  await folder.run(["pub", "@open/sensors.a", "--jsonl"], { input });
  await folder.publish("@open/sensors.b", ["other"]);
  const log = async (/** @type {string[]} */ ...args) => (await folder.run(["log", "sensors.a", ...args])).lines;
  assert.deepEqual(await log("--tail", "2"), ["k 18", "k 19"]);
  assert.deepEqual(await log("--tail", "0"), []);
  assert.deepEqual(await log("--filter", "s/3/#", "--tail", "2"), ["k 13", "k 18"]);
  assert.equal((await log("--since", "1 day ago")).length, 20);
  assert.deepEqual(await log("--since", "2999-01-01"), []);
  assert.deepEqual([...(await log("--partition", "0/2")), ...(await log("--partition", "1/2"))].sort(), numbered("k", 20).sort());
  assert.equal((await folder.run(["log", "sensors.*"])).lines.length, 21);
  assert.equal((await folder.run(["log", "sensors.b", "--raw"])).stdout, "other");
  assert.match((await folder.run(["log", "sensors.a", "--partition", "2/2"], { code: 2 })).stderr, /the last of 2 is 1\/2/);
  await folder.run(["log", "sensors.a", "--filter", "#/x"], { code: 2 });
});

test("a group resumes, shows its lag, and can be reset and deleted", async (t) => {
  const folder = await new World(t).node();
  await folder.publish(NEWS, ["a", "b", "c"]);
  const next = () => folder.line("sub", NEWS, "--group", "g", "--count", "1");
  assert.deepEqual([await next(), await next()], ["a", "b"]);
  assert.deepEqual(await folder.json("group", "list"), [{ group: "g", topic: NEWS, partition: null, lag: 1, active: false }]);
  await shell(folder, "alder sub news --group g --count 1 > /dev/full", { code: 1 });
  assert.equal(await next(), "c");
  await folder.run(["group", "reset", "g"]);
  assert.equal(await next(), "a");
  await folder.run(["group", "reset", "g", "news", "--to", "now"]);
  assert.match(await folder.line("group", "list"), /lag 0/);
  await folder.run(["group", "delete", "g"]);
  await folder.run(["group", "delete", "g"], { code: 1 });
});

test("--exec gets an event as data only, and a failure holds the group back", async (t) => {
  const world = new World(t);
  const folder = await world.node();
  const [trap, out] = [join(world.path, "trap"), join(world.path, "out")];
  const words = `$(touch ${trap}); '"\``;
  const cid = await folder.line("pub", NEWS, words, "--subject", words, "--header", `k=${words}`);
  await folder.publish(NEWS, ["bad"]);
  const record = `test -n "$ALDER_SUBJECT" && { cat; printf '%s\\n' "$ALDER_CID" "$ALDER_SUBJECT" "$ALDER_HEADERS"; } > ${out}`;
  const failed = await folder.run(["sub", NEWS, "--group", "g", "--exec", record], { code: 1, env: { ALDER_SUBJECT: "outer" } });
  assert.match(failed.stderr, /exited with 1 on event bafy.*will get that event again/);
  assert.deepEqual(readFileSync(out, "utf8").split("\n"), [words, cid, words, JSON.stringify({ k: words }), ""]);
  assert.ok(!existsSync(trap));

  for (const command of ["cat; exec sleep 600", "trap 'exit 0' TERM; cat; while :; do sleep 0.1; done"]) {
    const stuck = await folder.start(["sub", NEWS, "--group", "g", "--exec", command]).waitForLines(1);
    assert.equal((await stuck.stop()).code, 0);
    assert.equal((await folder.json("group", "list"))[0].lag, 1);
  }
  assert.equal((await folder.json("sub", NEWS, "--group", "g", "--count", "1", "--exec", "cat"))[0].text, "bad");
});

test("nothing that a peer chose reaches a terminal raw", async (t) => {
  const folder = await new World(t).node();
  const words = "\x1b]0;x\x07\u009b\u202e\r";
  const cid = await folder.line("pub", `@open/t.${words}`, `${words}\n`, "--subject", words);
  const env = { TOPIC: `@open/t.${words}` };
  const lines = ["log 't.*'", 'log "$TOPIC" --json', 'sub "$TOPIC" --count 1', 'tree "$TOPIC"', 'tree "$TOPIC" --dot', "topic list",
    'topic show "$TOPIC"', `get ${cid}`, `get ${cid} --raw`, `get ${cid} --payload`, 'log "x$TOPIC"'];
  for (const line of lines) {
    const shown = (await onTerminal(folder, `alder ${line}`, { env, code: null })).stdout.replaceAll("\r\n", "");
    assert.match(shown, /\\(x|u00)1b\]0;x/, line);
    assert.doesNotMatch(shown, /[\p{Cc}\u202e]/u, line);
  }
  assert.match((await onTerminal(folder, 'alder log "$TOPIC"', { env })).stdout, /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d {2}me {2}\[/);
});

test("tree keeps the longest thread in one column", async (t) => {
  const folder = await new World(t).node();
  const topic = await folder.line("topic", "create", "talk", "--linking", "custom");
  const cids = new Map();
  for (const [text, parent] of ["a", "ba", "ca", "db", "ec", "fc", "gd", "hg", "ia", "z"]) {
    cids.set(text, await folder.line("pub", topic, text, ...(parent ? ["--parent", cids.get(parent)] : [])));
  }
  const drawing = (await folder.run(["tree", topic])).stdout.replaceAll(/~\w{8}: /g, "");
  assert.equal(drawing, ["* a", "|-* c", "| |-* e", "| * f", "|-* i", "* b", "* d", "* g", "* h", "", "* z", ""].join("\n"));
  assert.equal((await folder.json("tree", topic)).map(({ text }) => text).join(""), "acefibdghz");
  assert.ok((await folder.run(["tree", topic, "--dot"])).stdout.includes(`"${cids.get("a")}" -> "${cids.get("b")}";`));

  await folder.publish(NEWS, numbered("n", 50_000));
  const chain = (await shell(folder, "ulimit -s 512; alder tree news")).lines;
  assert.equal(chain.filter((line) => line.startsWith("* ")).length, 50_000);
});

test("get gives an object, its bytes or its payload", async (t) => {
  const folder = await new World(t).node();
  const cid = await folder.line("pub", NEWS, "hello");
  const [{ seal, author }] = await folder.json("log", NEWS);
  assert.equal(JSON.parse(await folder.line("get", cid)).metadata.author, author);
  assert.deepEqual((await folder.json("get", seal))[0].events, [cid]);
  assert.ok((await folder.run(["get", cid, "--raw"])).bytes.includes("hello"));
  assert.equal((await folder.run(["get", cid, "--payload"])).stdout, "hello");
  assert.match((await folder.run(["get", seal, "--payload"], { code: 1 })).stderr, /not an event/);
  await folder.run(["get", cid.slice(0, 20)], { code: 2 });
  await folder.world.folder().run(["get", cid], { code: 1 });
});

test("tree keeps no plain text in its temporary file", async (t) => {
  const folder = new World(t).folder();
  await folder.run(["--offline", "topic", "create", "diary", "--private"]);
  await folder.publish("diary", numbered("my secret ".repeat(5), 5000), "--offline");
  // Having printed one line, it is held up by the full pipe with the file still open.
  const { lines } = await shell(folder, `mkfifo out; alder tree diary > out & pid=$!
    exec < out; read -r first; echo "$first"
    for fd in /proc/$pid/fd/*; do [[ $(readlink $fd) != *deleted* ]] || grep -ac secret $fd || true; done
    tail -1; wait $pid`);
  assert.deepEqual(lines.map((line) => line.includes("my secret") || line), [true, "0", true]);
});
