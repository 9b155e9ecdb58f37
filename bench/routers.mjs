// Two users behind real routers, in network namespaces: how soon a first event arrives, and how soon they go direct.
import { setTimeout as pause } from "node:timers/promises";
import { PAIRINGS, Talk, startHub } from "../tests/network/pairings.mjs";
import { World } from "../tests/support/alder.mjs";
import { Internet } from "../tests/support/internet.mjs";
import { median } from "./measures.mjs";
import { marked, rounded, table } from "./report.mjs";

const [FIRST_EVENT_MS, DIRECT_MS, TRIES, TRIES_NEEDED, AT_ONCE, NEAREST_MS, FARTHEST_MS] = [2000, 5000, 100, 95, 10, 20, 200];

/** A reader that waits, and a writer that has yet to start. Each two of them and the hub are a round trip apart. */
async function prepare(/** @type {World} */ world, hosts, /** @type {number} */ roundTripMs) {
  const internet = new Internet(world);
  const talk = new Talk([await startHub(internet)], ...hosts(internet));
  const siteOf = (each) => (each.network === internet ? each : siteOf(each.network));
  for (const site of new Set([...talk.hubs, talk.writer, talk.reader].map(siteOf))) await internet.delay(site, roundTripMs / 2);
  return talk;
}

/** Both times are from the start of the writer's process. `directMs` is Infinity for a link that stayed relayed. */
async function measure(/** @type {Talk} */ talk) {
  await talk.listen();
  const startMs = performance.now();
  const printed = new Promise((resolve) => talk.sub.child.stdout.once("data", () => resolve(performance.now() - startMs)));
  await talk.say("first");
  const firstMs = await printed;
  for (; (await talk.link())?.path !== "direct"; await pause(100)) if (performance.now() - startMs > DIRECT_MS) return { firstMs, directMs: Infinity };
  return { firstMs, directMs: performance.now() - startMs };
}

/** All are built before any is timed, since building holds up this process. */
async function sideBySide(hosts, /** @type {number[]} */ roundTripsMs) {
  const world = new World();
  try {
    const talks = [];
    for (const roundTripMs of roundTripsMs) talks.push(await prepare(world, hosts, roundTripMs));
    return await Promise.all(talks.map(measure));
  } finally {
    await world.close();
  }
}

async function pairings() {
  const rows = [];
  for (const [name, { hosts }] of Object.entries(PAIRINGS)) {
    const [{ firstMs, directMs }] = await sideBySide(hosts, [NEAREST_MS]);
    rows.push([name, marked(`${rounded(firstMs)} ms`, firstMs <= FIRST_EVENT_MS), directMs === Infinity ? "relayed" : `direct after ${rounded(directMs)} ms`]);
  }
  console.log(table(["pairing", "first event (target ≤ 2,000 ms)", "path"], rows));
}

async function punches() {
  const roundTripsMs = Array.from({ length: TRIES }, (_, i) => NEAREST_MS + ((FARTHEST_MS - NEAREST_MS) * i) / (TRIES - 1));
  const tries = [];
  for (let i = 0; i < TRIES; i += AT_ONCE) tries.push(...(await sideBySide(PAIRINGS["ports kept"].hosts, roundTripsMs.slice(i, i + AT_ONCE))));
  const row = (/** @type {number} */ from, /** @type {number} */ to) => {
    const some = tries.slice(from, to);
    const direct = some.filter((each) => each.directMs <= DIRECT_MS).length;
    const times = ["firstMs", "directMs"].map((figure) => `${rounded(median(some.map((each) => each[figure])))} ms`);
    const range = `${Math.round(roundTripsMs[from])} to ${Math.round(roundTripsMs[to - 1])} ms`;
    return [range, ...times, marked(`${direct} of ${some.length}`, some.length < TRIES || direct >= TRIES_NEEDED)];
  };
  const rows = [row(0, AT_ONCE), row(TRIES - AT_ONCE, TRIES), row(0, TRIES)];
  console.log(table(["round trip", "first event, median", "direct, median", "direct within 5 s (target 95 of 100)"], rows));
}

const MEASURES = { pairings, punches };
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(MEASURES);
if (names.some((name) => !MEASURES[name])) {
  console.error("usage: scripts/bench routers [pairings] [punches]");
  process.exit(2);
}
for (const name of names) await MEASURES[name]();
