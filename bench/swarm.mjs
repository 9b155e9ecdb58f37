// The Pulsarcast workload on 100 real `alder node` processes; it fails if a figure misses its target. It runs in a
// network namespace of its own, so that the loopback's counter gives every byte sent, TCP/IP headers included.
import { readFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { parseArgs } from "node:util";
import { World, seeded, until } from "../tests/support/alder.mjs";
import { BUSIEST_MAX, COMPARISONS } from "./pulsarcast.mjs";
import { marked, rounded, table } from "./report.mjs";

const RUNS = ["open", "ordered"];
const EVENTS_BY_TOPIC = [10559, 3195, 2095, 1270, 103, 93, 78, 55, 54, 35, 22, 10, 10, 7, 5, 4, 3, 3, 3, 3, 2, 1, 1];
const PAYLOAD = "x".repeat(79);
const PSS_MAX_MIB = 10;
const PSS_SAMPLE_MS = 5000;

const number = (/** @type {number} */ fallback) => ({ type: "string", default: `${fallback}` });
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { nodes: number(100), events: number(17611), rate: number(70), patience: number(600) },
});
if (positionals.some((name) => !RUNS.includes(name)) || Object.values(values).some((value) => !/^[1-9]\d*$/.test(value))) {
  console.error("usage: scripts/bench swarm [--nodes N] [--events N] [--rate N] [--patience SECONDS] [open] [ordered]");
  process.exit(2);
}
const plan = Object.fromEntries(Object.entries(values).map(([name, value]) => [name, Number(value)]));

const loopbackBytes = () => Number(readFileSync("/proc/net/dev", "utf8").match(/lo:\s*(\d+)/)[1]);
const isRunning = ({ child }) => child.exitCode === null && child.signalCode === null;
const pssMib = ({ child }) => Number(readFileSync(`/proc/${child.pid}/smaps_rollup`, "utf8").match(/^Pss:\s+(\d+)/m)[1]) / 1024;
const sum = (/** @type {number[]} */ counts) => counts.reduce((total, count) => total + count, 0);

/** Who posts where, in a random order. */
function workload(below) {
  const events = EVENTS_BY_TOPIC.flatMap((count, topic) => Array.from({ length: count }, () => ({ topic, node: below(plan.nodes), place: below(2 ** 30) })));
  return events.sort((a, b) => a.place - b.place).slice(0, plan.events);
}

/** Each node that posts in it joins it, and has a `pub --lines` waiting. */
async function openTopic(/** @type {string} */ name, owner, authors, /** @type {boolean} */ ordered) {
  const topic = await owner.line("topic", "create", name, ordered ? "--requests" : "--allow", "anyone");
  const pubs = new Map();
  for (const node of new Set(authors)) {
    await node.run(["topic", "join", topic]);
    pubs.set(node, node.start(["pub", topic, "--lines", "--timeout", `${plan.patience}`]));
  }
  return { name: topic, pubs, count: authors.length, members: new Set([owner, ...authors]) };
}

/** How many events the members hold, once that is all of them or the deadline has passed. */
async function deliveries(topics, /** @type {number} */ deadline) {
  let total = 0;
  for (const { name, count, members } of topics) {
    for (const member of members) {
      let held = 0;
      const done = async () => {
        held = (await member.run(["--json", "topic", "show", name], { code: null })).json[0]?.events ?? 0;
        return held >= count || performance.now() > deadline;
      };
      await until(name, done, Infinity);
      if (held !== count) console.error(`${member.path} holds ${held} of the ${count} events of ${name}`);
      total += held;
    }
  }
  return total;
}

/** Writes the events at the planned rate, and waits for them to arrive. Patience counts from the last write. */
async function play(nodes, topics, events) {
  const start = performance.now();
  for (const [index, { topic, node }] of events.entries()) {
    const early = start + (index * 1000) / plan.rate - performance.now();
    if (early > 0) await pause(early);
    topics[topic].pubs.get(nodes[node]).child.stdin.write(`${PAYLOAD}\n`);
  }
  const deadline = performance.now() + 1000 * plan.patience;
  const pubs = topics.flatMap((topic) => [...topic.pubs.values()]);
  for (const pub of pubs) pub.child.stdin.end();
  for (const pub of pubs) if ((await pub.closed).code !== 0) console.error(marked(`exit ${pub.code} from ${pub}`, false));
  return { held: await deliveries(topics, deadline), taken: (performance.now() - start) / 1000 };
}

async function run(/** @type {World} */ world, /** @type {string} */ name) {
  const below = seeded(1);
  const events = workload(below);
  const bytesBefore = loopbackBytes();
  const nodes = [await world.node()];
  while (nodes.length < plan.nodes) nodes.push(await world.node("--peer", nodes[below(nodes.length)].address));
  const topics = [];
  for (const index of EVENTS_BY_TOPIC.keys()) {
    const authors = events.filter((event) => event.topic === index).map((event) => nodes[event.node]);
    topics.push(await openTopic(`topic${index}`, nodes[below(plan.nodes)], authors, name === "ordered"));
  }

  let memory = 0;
  const sampleMemory = () => (memory = Math.max(memory, ...nodes.map((node) => node.server).filter(isRunning).map(pssMib)));
  const sampling = setInterval(sampleMemory, PSS_SAMPLE_MS);
  const { held, taken } = await play(nodes, topics, events).finally(() => clearInterval(sampling));
  sampleMemory();
  const mib = (loopbackBytes() - bytesBefore) / 2 ** 20;
  const sent = [];
  for (const node of nodes) sent.push((await node.json("status"))[0].counters.messages_sent);
  const busiest = Math.max(...sent) / (sum(sent) / plan.nodes);
  const owed = sum(topics.map(({ count, members }) => count * members.size));
  const published = COMPARISONS.find((comparison) => comparison.name === name);
  return [
    name,
    marked(`${held.toLocaleString("en")} of ${owed.toLocaleString("en")}`, held === owed),
    marked(rounded(mib), !published.fewerBytes || mib < published.mib),
    marked(rounded(memory), memory < PSS_MAX_MIB),
    marked(rounded(busiest), busiest <= BUSIEST_MAX),
    rounded(taken),
  ];
}

const rows = [];
for (const name of positionals.length ? positionals : RUNS) {
  const world = new World();
  try {
    rows.push(await run(world, name));
    console.error(rows.at(-1).join("; "));
  } finally {
    await world.close();
  }
}
console.log(table(["run", "deliveries", "MiB sent", "largest PSS, MiB", "busiest node ÷ mean", "seconds"], rows));
