// What subscribers cost: many, stalled, on many topics, and in one program. Arguments choose among the measures.
import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { allHave, crowd, largeText, numberOf, stall, subscribe } from "../tests/gateway/subscribers.mjs";
import { gateway, topicPath } from "../tests/gateway/support.mjs";
import { BUILD, World, numbered, until } from "../tests/support/alder.mjs";
import { usage } from "../tests/support/usage.mjs";
import { marked, rounded, table } from "./report.mjs";

const [MANY, STALLED, LARGE] = [10_000, 100, 8 << 20];
const NAMES = { sse: "SSE", websocket: "WebSocket", tcp: "TCP" };

/** `usage` counts in hundredths of a second, which is too coarse here. */
function cpuMs({ child }) {
  const tasks = `/proc/${child.pid}/task`;
  return readdirSync(tasks).reduce((sum, task) => sum + parseInt(readFileSync(`${tasks}/${task}/schedstat`, "utf8")) / 1e6, 0);
}

const publish = (node, /** @type {string} */ topic, /** @type {string} */ text) => node.ok(topicPath(topic, "/events"), { body: { text } });

async function many(/** @type {World} */ world, kind) {
  const node = await gateway(world);
  await publish(node, "@open/news", "before");
  const idle = usage(node.process);
  const subscribers = await crowd(MANY, () => subscribe(node, kind, "@open/news"));
  const texts = numbered("x".repeat(200), 20);
  const startMs = cpuMs(node.process);
  for (const [i, text] of texts.entries()) {
    await publish(node, "@open/news", text);
    await allHave(subscribers, i + 1);
  }
  const microseconds = (1000 * (cpuMs(node.process) - startMs)) / MANY / texts.length;
  const whole = subscribers.filter((each) => each.texts.join() === texts.join()).length;
  const { descriptors, peakMib } = usage(node.process);
  const [files, kib] = [(descriptors - idle.descriptors) / MANY, (1024 * (peakMib - idle.peakMib)) / MANY];
  const figure = `${whole.toLocaleString("en")} got every event; ${files.toFixed(2)} descriptors and ${rounded(kib)} KiB each; ${rounded(microseconds)} µs a delivery`;
  return [`10,000 ${NAMES[kind]} subscribers`, marked(figure, whole === MANY && files < 1.05 && kib < 30), "all; 1 and < 30"];
}

async function stalled(/** @type {World} */ world, /** @type {number} */ topics) {
  const node = await gateway(world);
  const subscribers = await crowd(STALLED, (i) => subscribe(node, Object.keys(NAMES)[i % 3], `@open/t.${i % topics}`, numberOf(LARGE)));
  for (let topic = 0; topic < topics; topic++) {
    const those = subscribers.filter((_, i) => i % topics === topic);
    await stall(those, () => node.folder.publish(`@open/t.${topic}`, [largeText(topic, LARGE)]));
  }
  const during = usage(node.process).peakMib;
  for (const { stream } of subscribers) stream.resume();
  await allHave(subscribers, 1);
  for (const [i, { texts }] of subscribers.entries()) assert.deepEqual(texts, [i % topics]);
  const after = usage(node.process).peakMib;
  const figure = `${rounded(during)} MiB; ${rounded(after)} once all have read on`;
  return [`100 subscribers, stalled at ${topics === 1 ? "one 8 MiB event" : "different 8 MiB events"}`, marked(figure, after < 150), "< 150"];
}

/** The milliseconds of CPU for each event: of `sub` with its node, and then of a node with 20 event streams. */
async function patternCosts(/** @type {World} */ world, /** @type {number} */ topics) {
  const node = await gateway(world);
  let made = 0;
  const maker = async () => {
    while (made < topics) await publish(node, `@open/t.${made++}`, "first");
  };
  await Promise.all(Array.from({ length: 32 }, maker));
  const costs = async (processes, /** @type {() => number} */ received) => {
    const [events, spent] = [500, () => processes.map(cpuMs)];
    let [before, startMs] = [0, []];
    for (let i = -1; i < events; i++) {
      if (i <= 0) [before, startMs] = [received() - i, spent()];
      await publish(node, `@open/t.${((i + 1) * 37) % topics}`, "next");
      await until("the event", () => received() > before + i);
    }
    return spent().map((ms, i) => (ms - startMs[i]) / events);
  };
  const sub = await node.folder.start(["sub", "t.*"]).waitForLines(topics);
  const [reader, host] = await costs([sub, node.process], () => sub.lines.length);
  await sub.stop();
  const streams = await Promise.all(Array.from({ length: 20 }, () => node.follow("/api/v1/events?pattern=t.*&from=now")));
  await until("the streams to catch up", () => streams.every(({ events }) => events.length > 0));
  const [served] = await costs([node.process], () => Math.min(...streams.map(({ events }) => events.length)));
  await node.process.stop();
  return { "`sub 't.*'`": reader, "its node, with the publish": host, "a node with 20 event streams on `t.*`": served };
}

async function pattern(/** @type {World} */ world) {
  const [few, lots] = [await patternCosts(world, 200), await patternCosts(world, MANY)];
  return Object.keys(few).map((who) => {
    const ratio = lots[who] / few[who];
    return [`${who}: CPU an event, 10,000 topics against 200`, marked(`${rounded(lots[who])} and ${rounded(few[who])} ms: ${ratio.toFixed(2)} ×`, ratio <= 1.5), "≤ 1.5 ×"];
  });
}

async function program(/** @type {World} */ world, /** @type {boolean} */ hosts) {
  const folder = hosts ? world.folder() : await world.node();
  const running = await world.start([join(BUILD, "bench/subscriptions"), folder.path, "1000"]).waitForLines(1);
  const { descriptors } = usage(running);
  return [`1,000 subscriptions in a program that ${hosts ? "hosts the node" : "attaches to a node"}`, marked(`${descriptors} descriptors in all`, descriptors < 20), "< 20"];
}

const each = (measure, /** @type {unknown[]} */ cases) => cases.map((given) => async (world) => [await measure(world, given)]);
const MEASURES = { many: each(many, ["sse", "websocket"]), stalled: each(stalled, [1, STALLED]), pattern: [pattern], program: each(program, [false, true]) };
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(MEASURES);
if (!chosen.every((name) => name in MEASURES)) {
  console.error(`usage: scripts/bench handles [${Object.keys(MEASURES).join("] [")}]`);
  process.exit(2);
}

const rows = [];
for (const measure of chosen.flatMap((name) => MEASURES[name])) {
  const world = new World();
  try {
    for (const row of await measure(world)) {
      console.error(`${row[0]}: ${row[1]}`);
      rows.push(row);
    }
  } finally {
    await world.close();
  }
}
console.log(table(["measure", "alder", "target"], rows));
