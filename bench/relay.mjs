// What a relay costs: a relayed link's throughput against a direct one's, and the memory of idle circuits.
//   scripts/bench relay [throughput] [idle]
// The first needs root and nft, for routers that no link can be punched through.
import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { until } from "../tests/support/alder.mjs";
import { Circuit } from "../tests/support/circuit.mjs";
import { Internet } from "../tests/support/internet.mjs";
import { Peer } from "../tests/support/peer.mjs";
import { usage } from "../tests/support/usage.mjs";
import { median } from "./measures.mjs";
import { Pipeline } from "./pipeline.mjs";
import { marked, rounded, table } from "./report.mjs";
import { inNewWorld } from "./world.mjs";

const [TOPIC, ROUNDS, CIRCUITS, MIB] = ["@open/bench", 3, 1000, 1 << 20];

/** The publisher is behind a router. So is the subscriber, unless the path is to be direct. */
async function flood(/** @type {import("../tests/support/alder.mjs").World} */ world, { path, size, events }) {
  const internet = new Internet(world);
  const hidden = () => internet.router({ ports: "random" }).host();
  const [hub, source, sink] = [internet.host(), hidden(), path === "direct" ? internet.host() : hidden()];
  await hub.node(["--listen", ":4817", "--relay", "unlimited"]);
  await sink.node(["--listen", ":4817", "--peer", hub.ip]);
  const sub = await sink.start(["sub", TOPIC]).waitForNote(/following/);
  const pub = source.start(["pub", TOPIC, "--lines", "--peer", hub.ip]);
  const pipeline = new Pipeline({ pub, subs: [sub], others: [sink.server, hub.server], size });
  await pipeline.flood(1);
  const rate = await pipeline.flood(events);
  const { relay_bytes } = (await hub.json("status"))[0].counters;
  assert.equal(relay_bytes > size * events, path === "relayed", `the hub relayed ${relay_bytes} bytes`);
  return rate;
}

async function throughput() {
  const rows = [];
  for (const [size, events] of [[200, 150_000], [100_000, 1000]]) {
    const rates = { direct: [], relayed: [] };
    for (let round = 0; round < ROUNDS; round++)
      for (const [path, list] of Object.entries(rates)) list.push(await inNewWorld((world) => flood(world, { path, size, events })));
    const [direct, relayed] = Object.values(rates).map(median);
    const shown = (/** @type {number} */ rate) => `${rounded(rate)} events/s, ${rounded((rate * size) / MIB)} MiB/s`;
    rows.push([`${rounded(size)} bytes`, shown(direct), shown(relayed), marked(`${Math.round((100 * relayed) / direct)}%`, relayed >= direct / 2)]);
  }
  console.log(table(["payload", "direct", "relayed", "share"], rows));
}

/** Each client has its own link, and a circuit to the next, on which it sends as much as keep-alives would. */
async function idle(/** @type {import("../tests/support/alder.mjs").World} */ world) {
  const hub = await world.node();
  const clients = [];
  while (clients.length < CIRCUITS) clients.push(...(await Promise.all(Array.from({ length: 50 }, () => Peer.meet(hub.address)))));
  const circuits = clients.map((client, index) => Circuit.open(client, 0, clients[(index + 1) % CIRCUITS].link.id));
  await until("the circuits", () => circuits.every((circuit) => circuit.joined));
  const [before, start] = [usage(hub.server), performance.now()];
  for (let round = 0; round < 5; round++) {
    for (const circuit of circuits) circuit.write(Buffer.alloc(26));
    await pause(4000);
  }
  const after = usage(hub.server);
  const busy = (100_000 * (after.cpuSeconds - before.cpuSeconds)) / (performance.now() - start);
  const [{ links, relay_circuits }] = await hub.json("status");
  assert.deepEqual([links.length, relay_circuits], [CIRCUITS, CIRCUITS]);
  console.log(table(["links and idle circuits", "the relay's peak MiB", "of one core"], [[rounded(CIRCUITS), marked(rounded(after.peakMib), after.peakMib < 64), `${busy.toFixed(1)}%`]]));
}

const MEASURES = { throughput, idle: () => inNewWorld(idle) };
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(MEASURES);
if (!names.every((name) => name in MEASURES)) {
  console.error("usage: scripts/bench relay [throughput] [idle]");
  process.exit(2);
}
for (const name of names) await MEASURES[name]();
