// A shared group whose handler waits 10 ms: one worker against four on four nodes, and how soon a dead one's event moves.
// An argument gives another wait in ms. On a busy machine a longer one shows the sharing, and not the cost of starting a shell.
import assert from "node:assert/strict";
import { numbered, until } from "../tests/support/alder.mjs";
import { ORDERS, done, nodes, waitForAll, work } from "../tests/workers/support.mjs";
import { marked, rounded, table } from "./report.mjs";
import { inNewWorld } from "./world.mjs";

const WAIT_MS = Number(process.argv[2] ?? 10);
const [EVENTS_A_WORKER, TARGET_RATIO, TARGET_MOVE_MS] = [Math.max(100, Math.round(10_000 / WAIT_MS)), 3.5, 15_000];
const HANDLER = ["--exec", `read -r order; echo "$order"; LC_ALL=C exec sleep ${WAIT_MS / 1000}`];

/** Events a second, from the start of `pub` to the last one. */
async function rate(world, /** @type {number} */ count) {
  const all = await nodes(world, count);
  const workers = all.map((node) => work(node, HANDLER));
  const [warmUp, orders] = [numbered("first", 20), numbered("order", count * EVENTS_A_WORKER)];
  await all[0].publish(ORDERS, warmUp);
  await waitForAll(workers, warmUp);
  let left = orders.length;
  const finished = new Promise((resolve) => {
    for (const { child } of workers) child.stdout.on("data", (chunk) => (left -= chunk.filter((byte) => byte === 10).length) <= 0 && resolve(performance.now()));
  });
  const startMs = performance.now();
  await all[0].publish(ORDERS, orders);
  const seconds = ((await finished) - startMs) / 1000;
  await Promise.all(workers.map((worker) => worker.stop()));
  assert.deepEqual(done(workers).sort(), [...warmUp, ...orders].sort());
  return orders.length / seconds;
}

async function moveMs(world, /** @type {boolean} */ withNode) {
  const [doomed, ...others] = await nodes(world, 4);
  await doomed.publish(ORDERS, ["order"]);
  const first = await work(doomed, ["--exec", "cat; exec sleep 600"]).waitForLines(1);
  const heirs = await Promise.all(others.map((node) => work(node, HANDLER).waitForNote(/following/)));
  const startMs = performance.now();
  for (const { child } of withNode ? [doomed.server, first] : [first]) child.kill("SIGKILL");
  await until("the event to move", () => done(heirs).length > 0);
  return performance.now() - startMs;
}

const one = await inNewWorld((world) => rate(world, 1));
const four = await inNewWorld((world) => rate(world, 4));
const moves = [];
for (const withNode of [false, true]) moves.push(await inNewWorld((world) => moveMs(world, withNode)));
const [killed, lost] = moves.map((ms) => marked(`${(ms / 1000).toFixed(1)} s`, ms <= TARGET_MOVE_MS));
console.log(table(["measure", "result", "target"], [
  ["one worker", `${rounded(one)} events/s`, ""],
  ["four workers on four nodes", marked(`${rounded(four)} events/s, ${(four / one).toFixed(2)} times`, four / one >= TARGET_RATIO), "≥ 3.5 times"],
  ["an event moves after `kill -9` of its worker", killed, "≤ 15 s"],
  ["and of its node too", lost, "≤ 15 s"],
]));
