// How much of their throughput two honest nodes keep while a bad peer works on the subscriber's node without pause.
//   scripts/bench bad-peers [--rounds N] [--events N] [BEHAVIOUR...]
// The bad peer is a second run of this file. It competes for the same cores, so it signs all that it can beforehand.
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { World, until } from "../tests/support/alder.mjs";
import { openTopic } from "../tests/support/forge.mjs";
import * as mischief from "../tests/support/mischief.mjs";
import { Peer } from "../tests/support/peer.mjs";
import { usage } from "../tests/support/usage.mjs";
import { median } from "./measures.mjs";
import { Pipeline } from "./pipeline.mjs";
import { ANY_PORT } from "./systems.mjs";

const [BUSY, SPARE] = [openTopic("busy"), openTopic("spare")];

/** Each prepares, and gives a step that is then repeated. */
const BEHAVIOURS = {
  stall: async (address) => async () => {
    await mischief.stallHandshakes(address, 100);
    await pause(100);
  },
  deaf: async (address) => {
    const peer = await Peer.join(address, BUSY);
    return () => mischief.askWithoutReading(peer, 100).then(() => pause(10));
  },
  phantoms: async (address) => {
    const peer = await Peer.join(address, BUSY);
    return () => mischief.announcePhantoms(peer, 100).then(() => pause(10));
  },
  orphans: async (address) => {
    const parcels = mischief.orphans(BUSY, 2000);
    const peer = await Peer.join(address, BUSY);
    return () => mischief.pushAll(peer, parcels);
  },
  siblings: async (address) => {
    const parcels = await mischief.siblings(address, BUSY, 50_000);
    const peer = await Peer.join(address, BUSY);
    return () => mischief.pushAll(peer, parcels);
  },
  fill: async (address) => {
    const parcels = mischief.filler(SPARE);
    const prepared = Array.from({ length: 200 }, () => parcels.next().value);
    const peer = await Peer.join(address, SPARE);
    return () => peer.push([prepared.shift() ?? parcels.next().value]);
  },
};

async function misbehave(/** @type {string} */ name, /** @type {string} */ address) {
  const step = await BEHAVIOURS[name](address);
  console.error("ready");
  for (;;) await step().then(() => pause(0));
}

async function measure(/** @type {string | null} */ name, /** @type {number} */ events) {
  const world = new World();
  try {
    const sink = await world.node();
    await sink.run(["topic", "join", "@open/spare"]);
    const sub = await sink.start(["sub", "@open/busy"]).waitForNote(/following/);
    const pub = world.folder().start(["pub", "@open/busy", "--lines", "--peer", sink.address, ...ANY_PORT]);
    await until("the publisher to join", async () => (await sink.show("@open/busy")).members > 0);
    const pipeline = new Pipeline({ pub, subs: [sub], others: [sink.server] });
    await pipeline.flood(1);
    if (name) await world.start([process.execPath, fileURLToPath(import.meta.url), "--against", sink.address, name]).waitForNote(/ready/);
    const before = usage(sink.server);
    const rate = await pipeline.flood(events);
    const after = usage(sink.server);
    return { rate, mib: after.peakMib, cpuUs: ((after.cpuSeconds - before.cpuSeconds) * 1e6) / events };
  } finally {
    await world.close();
  }
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string", default: "3" }, events: { type: "string", default: "300000" }, against: { type: "string" } },
});
const names = positionals.length ? positionals : Object.keys(BEHAVIOURS);
if (!names.every((name) => name in BEHAVIOURS) || !(Number(values.rounds) >= 1 && Number(values.events) >= 1)) {
  console.error(`usage: scripts/bench bad-peers [--rounds N] [--events N] [BEHAVIOUR...]\nbehaviours: ${Object.keys(BEHAVIOURS).join(" ")}`);
  process.exit(2);
}
if (values.against) await misbehave(names[0], values.against);

const runs = new Map([null, ...names].map((name) => [name, []]));
for (let round = 0; round < Number(values.rounds); round++) for (const [name, results] of runs) results.push(await measure(name, Number(values.events)));
const figure = (name, field) => median(runs.get(name).map((result) => result[field]));
console.log("| bad peer | events/s | kept | node's CPU µs an event | node's peak MiB |\n|---|--:|--:|--:|--:|");
for (const name of runs.keys()) {
  const kept = (100 * figure(name, "rate")) / figure(null, "rate");
  console.log(`| ${name ?? "none"} | ${Math.round(figure(name, "rate")).toLocaleString("en")} | ${kept.toFixed(0)}% | ${figure(name, "cpuUs").toFixed(1)} | ${figure(name, "mib").toFixed(0)} |`);
}
