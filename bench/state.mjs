// Current values: the rate of `set`, one read and the memory among a million subjects, and a newcomer's snapshot.
import assert from "node:assert/strict";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { parseArgs } from "node:util";
import { BUILD, World, until } from "../tests/support/alder.mjs";
import { usage } from "../tests/support/usage.mjs";
import { median } from "./measures.mjs";
import { PAYLOAD, countOutput, seconds } from "./pipeline.mjs";
import { marked, rounded, table } from "./report.mjs";
import { ANY_PORT, natsServer } from "./systems.mjs";

/** @typedef {import("../tests/support/alder.mjs").Folder} Folder */

const { values: options, positionals } = parseArgs({ options: { writes: { type: "string", default: "10000000" } }, allowPositionals: true });
const [SUBJECTS, FLOOD, MILLION, ROUNDS, BLOCK] = [10_000, 300_000, 1_000_000, 3, 1000];
const TOPIC = "@open/prices";
const TIME = ["/usr/bin/time", "--format", "usage %U %S %M"];

/** Each payload starts with the number of its write. */
const payload = (/** @type {number} */ write) => `${write}`.padEnd(PAYLOAD, "x");

function* input(/** @type {number} */ writes, /** @type {number} */ subjects, /** @type {boolean} */ set) {
  const line = (i) => `{"subject":"item/${i % subjects}","text":"${payload(i)}"${set ? ',"set":true' : ""}}\n`;
  for (let first = 0; first < writes; first += BLOCK) yield Buffer.from(Array.from({ length: Math.min(BLOCK, writes - first) }, (_, i) => line(first + i)).join(""));
}

/** Feeds a process that runs under TIME, and waits for its end. */
async function cost(run, /** @type {Iterable<Buffer>} */ blocks = []) {
  const output = countOutput(run);
  const taken = await seconds(() => Promise.all([pipeline(blocks, run.child.stdin), run.closed]));
  const [user, system, kib] = (await run.exited()).stderr.match(/^usage (.*)/m)[1].split(" ").map(Number);
  return { taken, cpuSeconds: user + system, mib: kib / 1024, bytes: output.bytes };
}

const publish = (/** @type {Folder} */ folder, blocks) => cost(folder.start(["pub", TOPIC, "--jsonl", "--offline"], { prefix: TIME }), blocks);

async function jetstream(/** @type {World} */ world) {
  const { server, address } = await natsServer(world, world.folder().path);
  const client = await cost(world.start([...TIME, join(BUILD, "bench/jetstream_kv"), address, `${FLOOD}`, `${SUBJECTS}`]));
  const cpuSeconds = client.cpuSeconds + usage(server).cpuSeconds;
  await server.stop();
  return { taken: client.taken, cpuSeconds };
}

const PARTS = {
  async set(/** @type {World} */ world) {
    const [events, writes] = [false, true].map((set) => [...input(FLOOD, SUBJECTS, set)]);
    const runs = [[], [], []];
    for (let round = 0; round < ROUNDS; round++) {
      runs[0].push(await publish(world.folder(), writes));
      runs[1].push(await publish(world.folder(), events));
      runs[2].push(await jetstream(world));
    }
    const [set, pub, bucket] = runs.map((each) => ({
      rate: FLOOD / median(each.map(({ taken }) => taken)),
      cpu: (median(each.map(({ cpuSeconds }) => cpuSeconds)) / FLOOD) * MILLION,
    }));
    const text = ({ rate, cpu }) => `${rounded(rate)} a second, ${rounded(cpu)} µs of CPU each`;
    return [
      ["`set`, pipelined", text(set), "", ""],
      ["… beside `pub`", marked(`${rounded(set.rate / pub.rate)} ×`, set.rate >= 0.7 * pub.rate), text(pub), "≥ 0.7 ×"],
      ["… beside JetStream's key-value store", marked(`${rounded(set.rate / bucket.rate)} ×`, set.rate > bucket.rate), text(bucket), "> 1 ×"],
    ];
  },

  async million(/** @type {World} */ world) {
    const folder = world.folder();
    const writing = await publish(folder, input(MILLION, MILLION, true));
    const reader = world.start([...TIME, join(BUILD, "bench/values"), folder.path, TOPIC, `${MILLION}`], { input: "" });
    const [{ p50, cpu }] = (await reader.closed.then(() => reader.exited())).json;
    const listing = await cost(folder.start(["state", TOPIC, "--raw", "--offline"], { prefix: TIME }));
    assert.equal(listing.bytes, MILLION * PAYLOAD);
    const memories = { writing: writing.mib, reading: Number(reader.stderr.match(/(\d+)\n$/)[1]) / 1024, listing: listing.mib };
    const most = Math.max(...Object.values(memories));
    const each = Object.entries(memories).map(([name, mib]) => `${name} ${rounded(mib)}`);
    return [
      ["reading one value among a million", marked(`${rounded(p50)} µs`, p50 < 50), `${rounded(cpu)} µs of CPU on average`, "< 50 µs"],
      ["memory with a million subjects", marked(`${rounded(most)} MiB`, most < 64), each.join(", "), "< 64 MiB"],
      ["`set` of a million new subjects", `${rounded(MILLION / writing.taken)} a second, ${rounded(writing.cpuSeconds)} µs of CPU each`, "", ""],
    ];
  },

  /** The window is too short for one write to each subject, so most of the values have outlived their seals. */
  async newcomer(/** @type {World} */ world) {
    const [source, writes] = [world.folder(), Number(options.writes)];
    assert.ok(writes >= SUBJECTS, `--writes must be at least ${SUBJECTS}`);
    const second = world.folder(); // Retention spares events that no other node has stored.
    for (const folder of [source, second]) await folder.run(["topic", "join", TOPIC, "--retain", "1M", "--offline"]);
    await source.node();
    await second.node(["--peer", source.address]);
    await cost(source.start(["pub", TOPIC, "--jsonl", "--timeout", "600"], { prefix: TIME }), input(writes, SUBJECTS, true));
    await until("retention to catch up", async () => (await source.show(TOPIC)).events < SUBJECTS, 600_000);
    await second.server.stop();
    const expected = Array.from({ length: SUBJECTS }, (_, i) => writes - 1 - i).map((write) => `item/${write % SUBJECTS}\t${payload(write)}`).sort();
    const times = [];
    for (let round = 0; round < ROUNDS; round++) {
      const run = world.folder().start(["state", TOPIC, "--peer", source.address, ...ANY_PORT], { input: "" });
      times.push(await seconds(() => run.closed));
      const { lines } = await run.exited();
      assert.equal(lines.length, SUBJECTS);
      assert.deepEqual(lines, expected);
    }
    const ms = median(times) * 1000;
    return [["a newcomer's snapshot of 10,000 subjects", marked(`${rounded(ms)} ms`, ms < 1000), `after ${rounded(writes)} writes`, "< 1,000 ms"]];
  },
};

const rows = [];
for (const name of positionals.length ? positionals : Object.keys(PARTS)) {
  assert.ok(name in PARTS, `the parts are ${Object.keys(PARTS).join(", ")}`);
  const world = new World();
  try {
    rows.push(...(await PARTS[name](world)));
  } finally {
    await world.close();
  }
}
console.log(table(["measure", "alder", "beside", "target"], rows));
