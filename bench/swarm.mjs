// The Pulsarcast workload on 100 real `alder node` processes. It runs in a network namespace of its own, so that the
// loopback's counter gives every byte sent, TCP/IP headers included.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { parseArgs } from "node:util";
import { World, seeded } from "../tests/support/alder.mjs";
import { rounded, table } from "./report.mjs";

const NODES = 100;
const EVENTS_BY_TOPIC = [10559, 3195, 2095, 1270, 103, 93, 78, 55, 54, 35, 22, 10, 10, 7, 5, 4, 3, 3, 3, 3, 2, 1, 1];
const PAYLOAD = "x".repeat(79);
const PATIENCE_MS = 1_800_000;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rate: { type: "string", default: "70" }, events: { type: "string", default: "17611" } },
});

const loopbackBytes = () => Number(readFileSync("/proc/net/dev", "utf8").match(/lo:\s*(\d+)/)[1]);
const pssMib = ({ child }) => Number(readFileSync(`/proc/${child.pid}/smaps_rollup`, "utf8").match(/^Pss:\s+(\d+)/m)[1]) / 1024;

/** Who posts where, in a random order. */
function workload(below) {
  const events = EVENTS_BY_TOPIC.flatMap((count, topic) => Array.from({ length: count }, () => ({ topic, node: below(NODES), place: below(2 ** 30) })));
  return events.sort((a, b) => a.place - b.place).slice(0, Number(values.events));
}

async function run(/** @type {World} */ world, /** @type {boolean} */ ordered) {
  const below = seeded(1);
  const events = workload(below);
  const bytesBefore = loopbackBytes();
  const nodes = [await world.node()];
  while (nodes.length < NODES) nodes.push(await world.node("--peer", nodes[below(nodes.length)].address));

  const topics = [];
  for (const index of EVENTS_BY_TOPIC.keys()) {
    const owner = nodes[below(NODES)];
    const name = await owner.line("topic", "create", `topic${index}`, ordered ? "--requests" : "--allow", "anyone");
    const posts = events.filter((event) => event.topic === index);
    const pubs = new Map();
    for (const node of new Set(posts.map((post) => nodes[post.node]))) {
      await node.run(["topic", "join", name]);
      pubs.set(node, node.start(["pub", name, "--lines", "--timeout", `${PATIENCE_MS / 1000}`]));
    }
    topics.push({ name, pubs, count: posts.length, members: new Set([owner, ...pubs.keys()]) });
  }

  const start = performance.now();
  for (const [index, { topic, node }] of events.entries()) {
    await pause(Math.max(0, start + (index * 1000) / Number(values.rate) - performance.now()));
    topics[topic].pubs.get(nodes[node]).child.stdin.write(`${PAYLOAD}\n`);
  }
  const pubs = topics.flatMap((topic) => [...topic.pubs.values()]);
  for (const pub of pubs) pub.child.stdin.end();
  for (const pub of pubs) await (await pub.closed).exited();

  let [owed, held] = [0, 0];
  for (const { name, count, members } of topics) {
    for (const member of members) {
      await member.holds(name, count, PATIENCE_MS).catch((error) => console.error(error.message));
      owed += count;
      held += (await member.show(name)).events;
    }
  }
  const [taken, bytes] = [(performance.now() - start) / 1000, loopbackBytes() - bytesBefore];
  const memory = Math.max(...nodes.map((node) => pssMib(node.server)));
  const sent = [];
  for (const node of nodes) sent.push((await node.json("status"))[0].counters.messages_sent);
  const busiest = Math.max(...sent) / (sent.reduce((sum, count) => sum + count) / NODES);
  if (held < owed) process.exitCode = 1;
  return [`${held.toLocaleString("en")} of ${owed.toLocaleString("en")}`, ...[bytes / 2 ** 20, memory, busiest, taken].map(rounded)];
}

const rows = [];
for (const name of positionals.length ? positionals : ["open", "ordered"]) {
  assert.ok(["open", "ordered"].includes(name), "usage: scripts/bench swarm [--rate N] [--events N] [open] [ordered]");
  const world = new World();
  try {
    rows.push([name, ...(await run(world, name === "ordered"))]);
  } finally {
    await world.close();
  }
}
console.log(table(["run", "deliveries", "MiB sent", "largest PSS, MiB", "busiest node ÷ mean", "seconds"], rows));
