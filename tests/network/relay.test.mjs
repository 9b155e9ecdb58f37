// Real relays and ends, against a second implementation of circuits.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { World, until } from "../support/alder.mjs";
import { Circuit } from "../support/circuit.mjs";
import { openTopic } from "../support/forge.mjs";
import { Internet } from "../support/internet.mjs";
import { BULK } from "../support/link.mjs";
import { ACCEPT, ALONE, JOIN, NO_SUMMARY, Peer } from "../support/peer.mjs";

const [NO_SUCH_NODE, NO_RELAY] = [2, 4];
const status = async (node) => (await node.json("status"))[0];

test("a link through a relay carries a topic, and shows in peers, status and metrics", async (t) => {
  const world = new World(t);
  const hub = await world.node("--http", "127.0.0.1:0");
  const member = await world.node("--peer", hub.address);
  await member.publish("@open/news", ["x".repeat(300_000)]);
  await until("the member to link", async () => (await hub.json("peers")).length === 1);

  const client = await Peer.meet(hub.address);
  assert.equal(client.theirHello.relays, true);
  const nowhere = Circuit.open(client, 0, randomBytes(32));
  const target = Buffer.from((await status(member)).node_id, "hex");
  const inner = Object.assign(await Peer.meet(Circuit.open(client, 2, target)), { topic: openTopic("news") });
  assert.deepEqual([inner.link.theirId, nowhere.reason], [target, NO_SUCH_NODE]);
  await inner.send([99, randomBytes(100_000)], BULK);
  await inner.tell([JOIN, ALONE, ...NO_SUMMARY]);
  await inner.take(ACCEPT);
  assert.equal((await inner.fetch()).length, 1);

  assert.deepEqual((await member.json("peers")).map(({ path, address }) => [path, address]), [["direct", hub.address], ["relayed", hub.address]]);
  const { relay, relay_rate, relay_circuits, topics, counters } = await status(hub);
  assert.deepEqual([relay, relay_rate, relay_circuits, topics, counters.relay_refusals], [true, 1 << 20, 1, 0, 1]);
  assert.ok(counters.relay_bytes > 400_000);
  assert.match((await hub.run(["status"])).stdout, /relay +1 circuit, within 1(\.0+)? MiB\/s/);
  const headers = { "alder-session": hub.ready.web.split("#key=")[1] };
  const metrics = await (await fetch(`http://${hub.ready.http}/metrics`, { headers })).text();
  for (const line of [/^alder_relay_circuits 1$/m, /^alder_relay_refusals_total 1$/m, /^alder_relay_bytes_total \d{6}$/m]) assert.match(metrics, line);

  client.close();
  await until("the relayed link to end", async () => (await member.json("peers")).length === 1);
});

test("--relay and alder.ini set the rate, lift it, or turn relaying off", async (t) => {
  const world = new World(t);
  for (const [value, shown] of [["300K/s", [true, 300 << 10]], ["unlimited", [true, undefined]], ["0", [false, undefined]]]) {
    const { relay, relay_rate } = await status(await world.node("--relay", value));
    assert.deepEqual([relay, relay_rate], shown, value);
  }
  assert.match((await world.folder().run(["node", "--relay", "fast"], { code: 2 })).stderr, /'fast' is not a rate/);
  assert.match((await world.folder().run(["node", "--relay", "5"], { code: 2 })).stderr, /at least 1024/);

  const closed = world.folder();
  mkdirSync(closed.path, { recursive: true, mode: 0o700 });
  writeFileSync(join(closed.path, "alder.ini"), "relay = 512\n");
  assert.match((await closed.run(["id"], { code: 2 })).stderr, /line 1: relay: '512' is too little/);
  writeFileSync(join(closed.path, "alder.ini"), "relay = off\n");
  await closed.node();
  const [one, other] = [await Peer.meet(closed.address), await Peer.meet(closed.address)];
  const circuit = Circuit.open(one, 0, other.link.id);
  await until("a refusal", () => circuit.destroyed);
  assert.deepEqual([one.theirHello.relays, circuit.reason], [undefined, NO_RELAY]);
});

test("a command that exits waits for the relay to take its last message", async (t) => {
  const internet = Internet.open(t);
  if (!internet) return;
  const hub = internet.host();
  await hub.node(["--listen", ":4817", "--relay", "128K"]);
  const [owner, guest] = [0, 1].map(() => Object.assign(internet.router({ ports: "random" }).host(), { args: ["--peer", hub.ip] }));
  await owner.node();
  const topic = await owner.line("topic", "create", "live", "--ephemeral", "--allow", "anyone");
  const sub = await owner.start(["sub", topic]).waitForNote(/following/);
  await guest.publish(topic, ["x".repeat(40_000)]);
  assert.equal((await sub.waitForLines(1)).lines[0].length, 40_000);
});

test("a hub raises its limit on open files, and keeps more than 256 callers", async (t) => {
  const hub = new World(t).folder();
  await hub.node([], { prefix: ["prlimit", "--nofile=256:1024"] });
  for (let batch = 0; batch < 6; batch++) await Promise.all(Array.from({ length: 50 }, () => Peer.meet(hub.address)));
  assert.equal((await hub.json("peers")).length, 300);
});
