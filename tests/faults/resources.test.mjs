// Descriptors and memory: running out of them, and giving them back.
import assert from "node:assert/strict";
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
