// Nodes with workers of one shared group.
import assert from "node:assert/strict";
import { until } from "../support/alder.mjs";

export const ORDERS = "@open/orders";

/** So many running nodes, which know each other and have joined the topic. */
export async function nodes(/** @type {import("../support/alder.mjs").World} */ world, /** @type {number} */ count) {
  const all = [await world.node()];
  while (all.length < count) all.push(await world.node("--peer", all[0].address));
  for (const node of all) await node.run(["topic", "join", ORDERS]);
  if (count > 1) await all[0].run(["sync", ORDERS]);
  return all;
}

export const work = (folder, /** @type {string[]} */ args = [], topic = ORDERS) => folder.start(["sub", topic, "--group", "billing", "--shared", ...args]);
export const done = (workers) => workers.flatMap((worker) => worker.lines);
export const lag = async (folder) => (await folder.json("group", "list")).find(({ shared }) => shared).lag;

export async function waitForAll(workers, /** @type {string[]} */ texts) {
  await until(() => `${texts.length} events, not ${done(workers).length}: ${workers.join("\n")}`, () => {
    const have = new Set(done(workers));
    return texts.every((text) => have.has(text));
  });
}

/** Waits for all of them, stops the workers, and checks that nothing was done twice. */
export async function eachOnce(workers, /** @type {string[]} */ texts) {
  await waitForAll(workers, texts);
  await Promise.all(workers.map((worker) => worker.stop()));
  assert.deepEqual(done(workers).sort(), [...texts].sort());
}
