// The commands that need a running node or a second one.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { World, until } from "../support/alder.mjs";
import { onTerminal } from "./shell.mjs";

test("node says where it listens, allows no second one, and ends with 0", async (t) => {
  const folder = await new World(t).node();
  assert.deepEqual(Object.keys(folder.ready), ["listen"]);
  await folder.run(["node"], { code: 1 });
  await folder.run(["pub", "@open/news", "hi", "--listen", "127.0.0.2:1"], { code: 2 });
  const [status] = await folder.json("status");
  assert.deepEqual([status.running, status.serving, status.listen], [true, true, folder.address]);
  assert.equal((await folder.server.stop("SIGINT")).code, 0);
  assert.match((await folder.run(["status"])).stdout, /not running/);
});

test("an invite is enough to sync, and its peer is listed, remembered and forgotten", async (t) => {
  const world = new World(t);
  const [a, b] = [await world.node(), world.folder()];
  const topic = await a.line("topic", "create", "news");
  await a.publish(topic, ["hello"]);
  assert.deepEqual(await b.json("sync", await a.line("topic", "invite", "news")), [{ topic, events: 1, agreed: 1 }]);
  await b.run(["sync", "news", "--wait", "2", "--timeout", "0.5"], { code: 4 });
  await b.node();
  await until("a link", async () => (await b.json("peers")).some(({ address }) => address === a.address));
  assert.deepEqual((await b.json("status"))[0].remembered_peers, [a.address]);
  await until("a contact", async () => (await b.json("status"))[0].routing_table.some((each) => each.includes(a.address)));
  await b.run(["peers", "forget", a.address]);
  await b.run(["peers", "forget", a.address], { code: 1 });
});

test("progress shows on a terminal only", async (t) => {
  const folder = new World(t).folder();
  const piped = await folder.run(["sync", "@open/news", "--timeout", "1"], { code: 4 });
  assert.match(piped.stderr, /no other member .* --peer/);
  assert.doesNotMatch(piped.stderr, /looking for members/);
  assert.match((await onTerminal(folder, "alder sync news --timeout 3", { code: 4 })).stdout, /looking for members\.\.\.\r/);
});

test("alder.ini sets the node's options, and its notices reach stderr", async (t) => {
  const world = new World(t);
  const [folder, gone] = [world.folder(), await world.node()];
  await gone.server.stop();
  mkdirSync(folder.path);
  writeFileSync(join(folder.path, "cluster.key"), await folder.line("network-key"), { mode: 0o600 });
  const config = join(folder.path, "alder.ini");
  writeFileSync(config, `\ufefflisten = 127.0.0.2:1\r\nnetwork_key = cluster.key\r\nkeep = 1 MiB\r\npeer = ${gone.address}\r\n`);
  await folder.node();
  const [status] = await folder.json("status");
  assert.deepEqual([status.closed_network, status.keep_bytes], [true, 1 << 20]);
  await folder.run(["pub", "@open/news", "the node's own --listen won, and that is no conflict"]);
  await folder.server.waitForNote(new RegExp(`^alder: .*${gone.address}`, "m"));
  assert.ok((await folder.json("status"))[0].unreachable_peers[0].includes(gone.address));
  writeFileSync(config, "\nkeep = lots\n");
  assert.match((await folder.run(["node"], { code: 2 })).stderr, /alder\.ini, line 2: keep: 'lots' is not a size/);
});

test("--topic-quota refuses what would pass it", async (t) => {
  const folder = await new World(t).node("--topic-quota", "100K");
  await folder.run(["pub", "@open/news", "small"]);
  assert.match((await folder.run(["pub", "@open/news"], { input: "x".repeat(200_000), code: 3 })).stderr, /quota/);
});

test("--approve vets requests, and its reason reaches the author", async (t) => {
  const world = new World(t);
  const [owner, author] = [world.folder(), world.folder()];
  const topic = await owner.line("topic", "create", "board", "--requests", "anyone");
  await owner.node(["--approve", `grep -qv spam || { printf 'no spam, %s\\302\\233\\n' "$ALDER_AUTHOR"; exit 1; }`]);
  author.args = ["--peer", owner.address, "--timeout", "60"];
  await author.run(["pub", topic, "news"]);
  const refused = await author.run(["pub", topic, "spam"], { code: 3 });
  assert.ok(refused.stderr.includes(`no spam, ${await author.line("id")}`), refused.stderr);
  assert.ok(!refused.stderr.includes("\u009b"));
  assert.deepEqual((await owner.run(["log", topic])).lines, ["news"]);
});

test("with approve in alder.ini, requests wait for the node, also before its first run", async (t) => {
  const world = new World(t);
  const [owner, author] = [world.folder(), world.folder()];
  const topic = await owner.line("topic", "create", "board", "--requests", "anyone");
  writeFileSync(join(owner.path, "alder.ini"), "approve = grep -qv spam\n");
  await owner.start(["sub", topic, "--listen", "127.0.0.1:0"]).waitForNote(/following/);
  const [{ listen }] = await owner.json("status");
  author.args = ["--peer", listen];
  await author.run(["sync", topic]);
  assert.match((await author.run(["pub", topic, "spam", "--timeout", "2"], { code: 4 })).stderr, /request is kept/);
  assert.deepEqual((await owner.run(["log", topic])).lines, []);
});

test("approve that is added to alder.ini shuts no command out of a node that runs already", async (t) => {
  const folder = await new World(t).node();
  writeFileSync(join(folder.path, "alder.ini"), "approve = false\n");
  await folder.run(["pub", "@open/news", "hi"]);
});

test("request gets a handler's answer or failure, on another node", async (t) => {
  const world = new World(t);
  const [a, b] = [await world.node(), world.folder()];
  b.args = ["--peer", a.address];
  assert.match((await b.run(["request", "shout", "hi"], { code: 1 })).stderr, /no handler/);
  const script = 'read -r word; case $word in fail) echo "not that"; exit 7;; slow) exec sleep 600;; esac; echo "$word $ALDER_HEADERS"';
  const handler = await a.start(["reply", "shout", "--exec", script]).waitForNote(/handling shout/);
  assert.equal((await b.run(["request", "shout", "hi", "--header", "k=v"])).stdout, 'hi {"k":"v"}\n');
  assert.match((await b.run(["request", "shout"], { input: "fail", code: 1 })).stderr, /code 7: not that/);
  await a.run(["request", "shout", "slow", "--timeout", "0.5"], { code: 4 });
  assert.equal((await handler.stop()).code, 0);

  const echo = await b.start(["reply", "echo", "--count", "1"]).waitForNote(/handling/);
  assert.deepEqual(await a.json("request", "echo", "ping"), [{ text: "ping" }]);
  assert.deepEqual((await echo.exited()).lines, ["ping"]);

  // An answer that no socket takes at once must leave before its node does.
  const last = await b.start(["reply", "last", "--count", "1", "--exec", "head -c 4000000 /dev/zero"]).waitForNote(/handling/);
  assert.equal((await a.run(["request", "last", "ping"])).bytes.lastIndexOf(0), 3_999_999);
  await last.exited();
});

test("a change of rules reaches a member before the command exits", async (t) => {
  const world = new World(t);
  const [owner, member] = [world.folder(), await world.node()];
  const topic = await owner.line("topic", "create", "news");
  assert.match((await owner.run(["topic", "update", topic, "--allow", "anyone"])).stderr, /rules are stored here only/);
  await member.run(["topic", "join", topic]);
  assert.equal((await owner.run(["topic", "update", topic, "--allow", "none", "--peer", member.address])).stderr, "");
  assert.equal((await member.show(topic)).descriptor_cid, (await owner.show(topic)).descriptor_cid);
});

test("sub --json reports a withdrawal, and log --withdrawn shows the event", async (t) => {
  const world = new World(t);
  const [owner, writer] = [await world.node(), world.folder()];
  const id = await writer.line("id");
  const topic = await owner.line("topic", "create", "news", "--allow", id);
  await writer.run(["sync", topic, "--peer", owner.address]);
  await owner.run(["topic", "update", topic, "--remove", id]);
  await writer.node(["--offline"]);
  const cid = await writer.line("pub", topic, "unheard");
  const sub = await writer.start(["sub", topic, "--json"]).waitForLines(1);
  await writer.server.stop();
  await writer.node();
  await sub.waitFor("the notice", () => sub.json.some((line) => line.withdrawn));
  assert.deepEqual(sub.json.find((line) => line.withdrawn), { withdrawn: cid, topic });
  assert.deepEqual((await writer.run(["log", topic, "--withdrawn"])).lines, ["unheard"]);
  assert.deepEqual((await writer.run(["log", topic])).lines, []);
});
