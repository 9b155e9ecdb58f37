// Subjects, patterns, partitions and groups, with real processes.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { SANITIZED, SOAK, World, numbered, seeded, until, withClock } from "../support/alder.mjs";

const ORDERS = "@open/orders";
const NEXT_ONE = ["--from", "now", "--count", "1"];
const PARTITIONS = [0, 1, 2, 3];

function partitionOf(key) {
  let hash = 0xcbf29ce484222325n;
  for (const byte of Buffer.from(key)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return Number(hash % 4n);
}

/** Publishes the numbers below `count` under 97 keys, and gives what each partition should get. */
async function publishKeyed(folder, count) {
  const keys = numbered("customer", 97);
  const partitions = keys.map(partitionOf);
  const shares = PARTITIONS.map(() => []);
  const lines = Array.from({ length: count }, (_, i) => {
    shares[partitions[i % 97]].push(`${i}`);
    const key = keys[i % 97];
    return JSON.stringify({ text: `${i}`, ...(i % 2 ? { subject: key } : { subject: `s/${i}`, headers: { key } }) });
  });
  await folder.run(["pub", ORDERS, "--jsonl"], { input: lines.join("\n") });
  return shares;
}

test("four partitions together get each event once, and each key's in order", async (t) => {
  const folder = await new World(t).node();
  const readers = PARTITIONS.map((i) => folder.start(["sub", ORDERS, "--partition", `${i}/4`]));
  const shares = await publishKeyed(folder, SANITIZED ? 10_000 : 100_000);
  for (const i of PARTITIONS) {
    await readers[i].waitForLines(shares[i].length);
    assert.deepEqual((await readers[i].stop()).lines, shares[i]);
  }
});

test("partitions that are killed at random and restarted in a group miss nothing", async (t) => {
  const world = new World(t);
  const folder = await world.node();
  const count = SOAK ? 100_000 : 400;
  const shares = await publishKeyed(folder, count);

  const work = async (i) => {
    const below = seeded(i + 1);
    const path = join(world.path, `handled-${i}`);
    const handled = () => (existsSync(path) ? readFileSync(path, "utf8").split("\n").slice(0, -1) : []);
    const args = ["sub", ORDERS, "--partition", `${i}/4`, "--group", "billing", "--exec", 'read n && echo $n >> "$OUT"'];
    let kills = 0;
    for (let done = 0; done < shares[i].length; kills++) {
      const reader = folder.start(args, { env: { OUT: path } });
      const goal = Math.min(done + 1 + below(count / 16), shares[i].length);
      await reader.waitFor(`${goal} events`, () => (done = new Set(handled()).size) >= goal);
      await reader.stop("SIGKILL");
    }
    assert.deepEqual([...new Set(handled())], shares[i]);
    assert.ok(handled().length <= shares[i].length + kills, "a kill repeats at most the event in hand");
  };
  await Promise.all(PARTITIONS.map(work));
});

test("a waiting reader takes over from one that is killed", async (t) => {
  const folder = await new World(t).node();
  const first = await folder.start(["sub", ORDERS, "--group", "g"]).waitForNote(/following/);
  const second = await folder.start(["sub", ORDERS, "--group", "g"]).waitForNote(/following/);
  await folder.publish(ORDERS, ["one"]);
  await first.waitForLines(1);
  await until("no lag", async () => (await folder.json("group", "list"))[0].lag === 0);
  assert.match((await folder.run(["group", "delete", "g"], { code: 1 })).stderr, /stop it first/);
  await first.stop("SIGKILL");
  await folder.publish(ORDERS, ["two"]);
  assert.deepEqual((await second.waitForLines(1)).lines, ["two"]);
});

test("an event that arrives late reaches a group that had read past its time", async (t) => {
  const world = new World(t);
  const [home, away] = [await world.node(), world.folder()];
  await away.publish(ORDERS, ["early"], "--offline");
  await home.publish(ORDERS, ["later"]);
  const next = () => home.line("sub", ORDERS, "--group", "g", "--count", "1");
  assert.equal(await next(), "later");
  await away.run(["sync", ORDERS, "--peer", home.address, "--timeout", "60"]);
  assert.equal((await home.json("group", "list"))[0].lag, 1);
  assert.equal(await next(), "early");
  assert.deepEqual((await home.run(["log", ORDERS])).lines, ["early", "later"]);
});

test("a pattern gets the first event of topics that another node invents, before or after it", async (t) => {
  const world = new World(t);
  const hub = await world.node();
  const [sensor, watcher] = [await world.node("--peer", hub.address), await world.node("--peer", hub.address)];
  await sensor.publish("@open/sensors.cellar", ["old"]);
  const reader = await watcher.start(["sub", "sensors.*"]).waitForNote(/following/);
  await sensor.publish("@open/sensors.attic.raw", ["too deep"]);
  await sensor.publish("@open/sensors.attic", ["new"]);
  assert.deepEqual((await reader.waitForLines(2)).lines.sort(), ["new", "old"]);
  assert.deepEqual((await watcher.run(["log", "sensors.#"])).lines, ["old", "new"]);
});

test("from now, a node that joins late is spared the past", async (t) => {
  const world = new World(t);
  const home = await world.node();
  await home.publish(ORDERS, numbered("past", 300));
  const reader = world.folder().start(["sub", ORDERS, "--from", "now", "--count", "1", "--peer", home.address]);
  await reader.waitForNote(/following/);
  await home.publish(ORDERS, ["present"]);
  assert.deepEqual((await reader.exited()).lines, ["present"]);
});

test("a group that began from now is still spared the past when it resumes", async (t) => {
  const world = new World(t);
  const [home, late] = [await world.node(), world.folder()];
  await home.publish(ORDERS, ["past"]);
  await late.node(["--peer", home.address]);
  await until("a route", async () => (await late.json("status"))[0].routing_table_size > 0);
  const first = await late.start(["sub", ORDERS, "--from", "now", "--group", "g"]).waitForNote(/following/);
  await first.stop();
  await home.publish(ORDERS, ["present"]);
  const second = await late.run(["sub", ORDERS, "--group", "g", "--count", "1"]);
  assert.deepEqual([...first.lines, ...second.lines], ["present"]);
});

test("from now spares a reader the past of a clock that is far ahead", async (t) => {
  const world = new World(t);
  const home = world.folder();
  await home.node([], withClock("@2099-01-01 00:00:00"));
  await home.publish(ORDERS, ["past"]);
  const published = performance.now();
  await until("it to be older than its time in transit", () => performance.now() - published > 3000);
  const reader = world.folder().start(["sub", ORDERS, ...NEXT_ONE, "--peer", home.address, "--listen", "127.0.0.1:0"]);
  await reader.waitForNote(/following/);
  await home.publish(ORDERS, ["present"]);
  assert.deepEqual((await reader.exited()).lines, ["present"]);
});

test("from now gives an event from a slow clock that comes while the reader catches up", async (t) => {
  const world = new World(t);
  const [mute, home, slow] = [await world.node(), world.folder(), world.folder()];
  await home.node(["--peer", mute.address]);
  await until("a route", async () => (await home.json("status"))[0].routing_table_size > 0);
  await mute.server.suspend(); // The search for members lasts for as long as this peer is waited for.
  const reader = home.start(["sub", ORDERS, ...NEXT_ONE]);
  await until("the reader to join", async () => (await home.run(["topic", "list"])).lines.includes(ORDERS));
  await slow.run(["pub", ORDERS, "live", "--offline"], withClock("-1h"));
  await slow.node(["--peer", home.address]);
  assert.deepEqual((await reader.exited()).lines, ["live"]);
});

test("a star is a wildcard wherever a pattern is taken, and never names a new topic unnoticed", async (t) => {
  const folder = new World(t).folder();
  folder.args = ["--offline"];
  await folder.publish("@open/sensors.attic", ["warm"]);
  assert.deepEqual((await folder.run(["sub", "sensors.at*", "--count", "1"])).lines, ["warm"]);
  for (const args of [["pub", "sensors.*", "x"], ["sync", "sensors.#"], ["topic", "join", "notify.${user}"]]) {
    assert.match((await folder.run(args, { code: 2 })).stderr, /is a pattern/);
  }
  assert.deepEqual((await folder.run(["topic", "list"])).lines, ["@open/sensors.attic"]);
  assert.match((await folder.run(["pub", "@open/sensors.*", "star"])).stderr, /exactly that name/);
  assert.deepEqual((await folder.run(["log", "@open/sensors.*"])).lines, ["star"]);
  assert.deepEqual((await folder.run(["log", "sensors.a*"])).lines, ["warm"]);
});

test("a template builds subjects from payloads, and finds them by slot or bucket", async (t) => {
  const folder = new World(t).folder();
  const template = ["--template", "Stores/{state}/{storeNumber}/Order/{hash}/{orderId}/{action}"];
  const orders = [
    { state: "CA", storeNumber: 42, orderId: 32, action: "created" },
    { state: "*", storeNumber: "4/2", orderId: 1033, action: null },
  ].map((order) => JSON.stringify(order));
  await folder.publish(ORDERS, orders, "--offline", ...template, "--hash", "orderId:1001");
  assert.deepEqual(
    (await folder.json("log", ORDERS)).map((event) => event.subject),
    ["Stores/CA/42/Order/2300/32/created", "Stores/%2A/4%2F2/Order/2300/1033/_"],
  );
  const select = async (...args) => (await folder.run(["log", ORDERS, ...args])).lines;
  assert.deepEqual(await select("--filter", "Stores/*/42/#"), [orders[0]]);
  assert.deepEqual(await select(...template, "--where", "STATE=*"), [orders[1]]);
  assert.deepEqual(await select(...template, "--where", "hash=2300"), orders);
  assert.match((await folder.run(["log", ORDERS, ...template, "--where", "town=x"], { code: 2 })).stderr, /no slot/);
  const huge = ["pub", ORDERS, '{"orderId":1e400}', "--offline", ...template];
  assert.match((await folder.run(huge, { code: 2 })).stderr, /too large; write it as a string/);
  assert.match((await folder.run(["log", ORDERS, "--filter", "#/x"], { code: 2 })).stderr, /last segment/);
});
