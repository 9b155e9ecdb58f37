// The measures. Each takes a fresh world, and gives figures by name.
import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { join } from "node:path";
import { numbered } from "../tests/support/alder.mjs";
import { usage } from "../tests/support/usage.mjs";
import { PAYLOAD, countOutput, seconds } from "./pipeline.mjs";
import { ANY_PORT, SYSTEMS, alder, driver } from "./systems.mjs";

/** @typedef {import("../tests/support/alder.mjs").World} World */
/** @typedef {import("../tests/support/alder.mjs").Folder} Folder */

const MILLION = 1_000_000;
const WARM_UP = 5000;
const TEXT = "x".repeat(PAYLOAD);
const THREAD = "@me/thread";

export function median(/** @type {number[]} */ values) {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(values.length - 1) >> 1] + sorted[values.length >> 1]) / 2;
}

/** Runs a command to its end: how long it took, its peak memory, and how much it printed. */
async function timed(/** @type {Folder} */ folder, /** @type {string[]} */ args, input = "") {
  const run = folder.start(args, { input, prefix: ["/usr/bin/time", "--format", "peak %M"] });
  const output = countOutput(run);
  const taken = await seconds(() => run.closed);
  await run.exited();
  return { taken, bytes: output.bytes, mib: Number(run.stderr.match(/peak (\d+)/)[1]) / 1024 };
}

async function stop(pipeline) {
  pipeline.pub.child.stdin.end();
  await pipeline.pub.exited();
  await Promise.all(pipeline.processes.map((each) => each.stop()));
}

/** A new node fetches all of a topic from a running one. */
async function catchUp(/** @type {World} */ world, /** @type {Folder} */ source, /** @type {string} */ topic) {
  await source.node();
  const newcomer = world.folder();
  const { taken, mib } = await timed(newcomer, ["sync", topic, "--peer", source.address, "--timeout", "600", ...ANY_PORT]);
  const [{ events }, held] = [await source.show(topic), await newcomer.show(topic)];
  assert.equal(held.events, events);
  const peak = Math.max(mib, usage(source.server).peakMib);
  await source.server.stop();
  return { rate: events / taken, mib: peak, seals: held.seals };
}

/** Milliseconds for what should not slow down as a history grows. `early` is the first event of THREAD. */
async function shortCommands(/** @type {Folder} */ folder, /** @type {string} */ topic, /** @type {string} */ early) {
  const typical = async (work) => {
    const times = [];
    while (times.length < 9) times.push(await seconds(work));
    return median(times) * 1000;
  };
  const recent = (await folder.json("log", topic, "--tail", "1"))[0].cid;
  const get = () => folder.run(["get", early]);
  const reply = () => folder.run(["pub", THREAD, TEXT, "--parent", early, "--offline"]);
  return {
    "first get": (await seconds(get)) * 1000,
    "first pub --parent": (await seconds(reply)) * 1000,
    get: Math.max(await typical(get), await typical(() => folder.run(["get", recent]))),
    "pub --parent": await typical(reply),
    "start-up": await typical(async () => (await folder.node(["--offline"])).stop()),
    "log --tail": await typical(() => folder.run(["log", topic, "--tail", "10"])),
    pub: await typical(() => folder.run(["pub", topic, TEXT, "--offline"])),
  };
}

async function reading(/** @type {World} */ world, /** @type {Folder} */ folder, /** @type {string} */ topic) {
  const { events } = await folder.show(topic);
  const archive = join(world.path, "objects.car");
  await folder.run(["export", topic, archive]);
  const hashing = await seconds(() => world.run(["sha256sum", archive]));
  const [log, verify] = [await timed(folder, ["log", topic]), await timed(folder, ["verify", topic])];
  assert.equal(log.bytes, events * (PAYLOAD + 1));
  return {
    "log rate": events / log.taken,
    "verify rate": events / verify.taken,
    "sha256sum rate": events / hashing,
    "reading memory": Math.max(log.mib, verify.mib),
    "disk per event": statSync(join(folder.path, "alder.db")).size / events,
  };
}

/** Latency, then a flood; for the two systems with a history to clone, a cold catch-up as well. */
const compare = (/** @type {string} */ name) => async (/** @type {World} */ world) => {
  const pipeline = await SYSTEMS[name].start(world);
  await pipeline.flood(WARM_UP);
  const [{ events }, latency, cpuBefore] = [SYSTEMS[name], await pipeline.latency(), pipeline.cpuSeconds];
  const rate = await pipeline.flood(events);
  const figures = { ...latency, rate, cpu: ((pipeline.cpuSeconds - cpuBefore) / events) * MILLION, memory: pipeline.peakMib };
  if (name === "Hypercore") {
    await pipeline.processes[1].stop();
    const clone = world.start([...driver("hypercore"), "clone", join(world.path, "c"), pipeline.address, "100000"]);
    await clone.closed;
    figures["catch-up rate"] = 100_000 / Number((await clone.exited()).stdout);
  } else if (name === "alder") {
    await stop(pipeline);
    const fetched = await catchUp(world, pipeline.source, pipeline.topic);
    Object.assign(figures, { "catch-up rate": fetched.rate, "catch-up memory": fetched.mib }, await reading(world, pipeline.source, pipeline.topic));
  }
  return figures;
};

const flood = (/** @type {number} */ events, /** @type {object} */ options) => async (/** @type {World} */ world) => {
  const pipeline = await alder(world, options);
  await pipeline.flood(Math.min(WARM_UP, Math.ceil(events / 50)));
  return { rate: await pipeline.flood(events), memory: pipeline.peakMib };
};

/** `count` lines of --jsonl input, by the given identities in turn. */
const inTurns = (/** @type {string[]} */ names, /** @type {number} */ count) =>
  Array.from({ length: count }, (_, i) => `{"as":"${names[i % names.length]}","text":"${TEXT}"}\n`).join("");

async function identities(/** @type {Folder} */ folder, /** @type {number} */ count) {
  const names = Array.from({ length: count }, (_, i) => `author${i}`);
  for (const name of names) await folder.run(["id", "new", name]);
  return names;
}

export const MEASURES = {
  ...Object.fromEntries(Object.keys(SYSTEMS).map((name) => [name, compare(name)])),
  "1 MiB": flood(500, { size: 1 << 20 }),
  "8 MiB": flood(25, { size: 8 << 20 }),
  "16 subscribers": flood(100_000, { subscribers: 16 }),
  private: flood(MILLION, { isPrivate: true }),

  async lone(/** @type {World} */ world) {
    // A seal has one publisher, so two that take turns get a seal for each event.
    const [source, count] = [world.folder(), 100_000];
    await timed(source, ["pub", "@open/lone", "--jsonl", "--offline"], inTurns(await identities(source, 2), count));
    const { rate, mib, seals } = await catchUp(world, source, "@open/lone");
    assert.ok(seals >= count, `only ${seals} seals`);
    return { rate, memory: mib };
  },

  async requests(/** @type {World} */ world) {
    const [publisher, authors, count] = [await world.node(), world.folder(), 50_000];
    const topic = await publisher.line("topic", "create", "desk", "--requests", "anyone");
    const input = inTurns(await identities(authors, 100), count);
    await authors.run(["sync", topic, "--peer", publisher.address, ...ANY_PORT]);
    const { taken, mib } = await timed(authors, ["pub", topic, "--jsonl", "--timeout", "600", ...ANY_PORT], input);
    assert.equal((await publisher.show(topic)).events, count);
    return { rate: count / taken, memory: Math.max(mib, usage(publisher.server).peakMib) };
  },

  async filter(/** @type {World} */ world) {
    const folder = world.folder();
    const input = numbered("", MILLION).map((_, i) => `{"subject":"Stores/S${i % 50}/Order/${i}/created","text":"${TEXT}"}\n`);
    await timed(folder, ["pub", "@open/orders", "--jsonl", "--offline"], input.join(""));
    const { taken, bytes, mib } = await timed(folder, ["log", "@open/orders", "--filter", "Stores/S7/Order/#"]);
    assert.equal(bytes, (MILLION / 50) * (PAYLOAD + 1));
    return { rate: MILLION / taken, memory: mib };
  },

  async idle(/** @type {World} */ world) {
    const first = await world.node();
    const second = await world.node("--peer", first.address);
    await first.publish("@open/quiet", [TEXT]);
    await second.run(["sync", "@open/quiet"]);
    return { memory: usage(first.server).peakMib };
  },

  async growth(/** @type {World} */ world) {
    const figures = {};
    for (const [size, events] of [["1M", MILLION], ["10M", 10 * MILLION]]) {
      const pipeline = await alder(world);
      await pipeline.source.run(["topic", "create", "thread", "--linking", "custom"]);
      const cid = await pipeline.source.line("pub", THREAD, TEXT, "--wait", "0");
      await pipeline.flood(1);
      const flooded = { rate: await pipeline.flood(events), memory: pipeline.peakMib };
      await stop(pipeline);
      const short = await shortCommands(pipeline.source, pipeline.topic, cid);
      for (const [name, value] of Object.entries({ ...flooded, ...short })) figures[`${name} at ${size}`] = value;
    }
    return figures;
  },
};
