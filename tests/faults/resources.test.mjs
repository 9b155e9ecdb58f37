// Descriptors and memory: running out of them, and giving them back.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { test } from "node:test";
import { SANITIZED, SOAK, World, numbered, sameLog, seeded, until } from "../support/alder.mjs";
import { usage } from "../support/usage.mjs";

const TOPIC = "@open/busy";
const visit = (folder, node) => folder.run(["sync", TOPIC, "--peer", node.address, "--listen", "127.0.0.1:0", "--timeout", "60"]);

test("a node that runs out of descriptors says so, and serves again when they are back", async (t) => {
  const world = new World(t);
  const node = world.folder();
  await node.node([], { prefix: ["prlimit", "--nofile=48:48"] });
  await node.publish(TOPIC, ["before"]);
  const [host, port] = node.address.split(":");
  const crowd = Array.from({ length: 80 }, () => connect(Number(port), host).on("error", () => {}));
  world.onClose(() => crowd.forEach((socket) => socket.destroy()));
  await node.server.waitForNote(/descriptors|open files/i);
  for (const socket of crowd) socket.destroy();

  const visitor = world.folder();
  await visit(visitor, node);
  await node.publish(TOPIC, ["after"]);
  await visit(visitor, node);
  await sameLog([node, visitor], TOPIC, 2);
});

test("a command with too few descriptors to host says so, whichever is the first that it lacks", { skip: SANITIZED }, async (t) => {
  const folder = new World(t).folder();
  for (let files = 5; files <= 16; files++) {
    const pub = await folder.run(["--offline", "pub", TOPIC, "hi"], { prefix: ["prlimit", `--nofile=${files}:${files}`], code: 1 });
    assert.match(pub.stderr, /Too many open files/);
  }
});

/** Lowers or raises a running node's soft limit. */
const limit = (node, setting) => execFileSync("prlimit", [`--pid=${node.server.child.pid}`, `${setting}:`]);

test("a node turns away the processes that it has no descriptors for, and goes on serving the rest and its peers", async (t) => {
  const [files, processes] = SOAK ? [1024, 1000] : [64, 48];
  const world = new World(t);
  const node = world.folder();
  await node.node([], { prefix: ["prlimit", `--nofile=${files}:${files}`] });
  await node.publish(TOPIC, ["before"]);
  const crowd = Array.from({ length: processes }, () => node.start(["sub", TOPIC]));
  await until("each to be served or to end", () => crowd.every((sub) => sub.ended || sub.lines.length > 0));
  const [refused, served] = [crowd.filter((sub) => sub.ended), crowd.filter((sub) => !sub.ended)];
  t.diagnostic(`${served.length} served, ${refused.length} turned away`);
  assert.ok(refused.length > 0 && served.length >= files / 4);
  for (const sub of refused) assert.ok(sub.code > 0 && /takes no more processes.*ulimit -n/.test(sub.stderr), `${sub}`);
  await node.server.waitForNote(/a process was turned away.*descriptors/);

  const visitor = world.folder();
  await visitor.publish(TOPIC, ["from a peer"], "--offline");
  await visit(visitor, node);
  for (const sub of served) await sub.waitForLines(2);
  await Promise.all(served.map((sub) => sub.stop()));
  await node.publish(TOPIC, ["after"]);
});

test("a node with no descriptor at all still tells a newcomer why", async (t) => {
  const node = await new World(t).node();
  await node.publish(TOPIC, ["before"]);
  const attached = await node.start(["sub", TOPIC]).waitForLines(1);
  const { descriptors } = usage(node.server);
  limit(node, `--nofile=${descriptors}`);
  const newcomer = await node.start(["pub", TOPIC, "lost"]).exited(null);
  assert.match(newcomer.stderr, /takes no more processes/);
  limit(node, `--nofile=${4 * descriptors}`);
  await node.publish(TOPIC, ["after"]);
  await attached.waitForLines(2);
});

test("a node with no memory for an event refuses it aloud, and goes on serving", { skip: SANITIZED }, async (t) => {
  const node = await new World(t).node();
  await node.publish(TOPIC, ["before"]);
  const attached = await node.start(["sub", TOPIC]).waitForLines(1);
  const usedKib = Number(readFileSync(`/proc/${node.server.child.pid}/status`, "utf8").match(/VmData:\s+(\d+)/)?.[1]);
  limit(node, `--data=${(usedKib + 4096) << 10}`);
  const large = await node.start(["pub", TOPIC], { input: "x".repeat(8 << 20) }).exited(null);
  assert.ok(large.code > 0 && /out of memory/.test(large.stderr), `${large}`);
  await node.server.waitForNote(/turned away.*out of memory/);
  await node.publish(TOPIC, ["after"]);
  await attached.waitForLines(2);
});

test("short-lived peers leave no memory or descriptors behind", async (t) => {
  const world = new World(t);
  const node = await world.node();
  await node.publish(TOPIC, ["hello"]);
  const visitors = Array.from({ length: 4 }, () => world.folder());
  const idle = usage(node.server).descriptors;
  const afterVisits = async (count) => {
    for (let done = 0; done < count; done += visitors.length) await Promise.all(visitors.map((each) => visit(each, node)));
    await until("the descriptors to be closed", () => usage(node.server).descriptors <= idle);
    return usage(node.server).heapMib;
  };
  const [warm, after] = [await afterVisits(20), await afterVisits(SOAK ? 1000 : 60)];
  t.diagnostic(`heap: ${warm.toFixed(2)} MiB, then ${after.toFixed(2)} MiB`);
  if (!SANITIZED) assert.ok(after - warm < 0.5); // A sanitizer holds freed memory back, and finds leaks itself.
});

test("steady traffic with churn keeps memory and descriptors flat", async (t) => {
  const minutes = Number(process.env.ALDER_SOAK_MINUTES ?? (SOAK ? 20 : 0));
  const below = seeded(7);
  const world = new World(t);
  const steady = await world.node();
  const churning = await Promise.all(Array.from({ length: 4 }, () => world.node("--peer", steady.address)));
  const nodes = [steady, ...churning];
  const topic = await steady.line("topic", "create", "soak", "--allow", "anyone");
  for (const node of churning) await node.run(["sync", topic]);

  const samples = [];
  let published = 0;
  for (const end = performance.now() + minutes * 60_000; samples.length < 12 || performance.now() < end; ) {
    const victim = churning[below(churning.length)];
    await victim.server.stop(below(2) ? "SIGKILL" : "SIGTERM");
    await victim.node();
    published += (await nodes[below(nodes.length)].publish(topic, numbered("reading", 1 + below(60)))).length;
    await victim.holds(topic, published);
    samples.push(usage(steady.server));
  }
  await sameLog(nodes, topic, published);

  // The first half fills the caches, which are bounded; the third and last quarters are compared.
  const quarter = Math.floor(samples.length / 4);
  const most = (field, from) => Math.max(...samples.slice(from * quarter, (from + 1) * quarter).map((sample) => sample[field]));
  for (const field of ["heapMib", "descriptors"]) t.diagnostic(`${field} by quarter: ${[0, 1, 2, 3].map((from) => most(field, from).toFixed(1))}`);
  t.diagnostic(`${samples.length} restarts, ${published} events`);
  assert.ok(most("descriptors", 3) <= most("descriptors", 2) + churning.length);
  if (!SANITIZED) assert.ok(most("heapMib", 3) <= most("heapMib", 2) + 1);
});
