// The streams API under load: wrk's sends, with and without parked long polls, and a contest across three nodes.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { SEND, cluster, compete, gateway, park } from "../tests/gateway/support.mjs";
import { World } from "../tests/support/alder.mjs";
import { usage } from "../tests/support/usage.mjs";
import { seconds } from "./pipeline.mjs";
import { rounded, table } from "./report.mjs";

const [PARKED, CONTESTED] = [10_000, 100_000];

/** Sends a second, from one wrk thread with 64 connections. */
async function sendRate(/** @type {World} */ world, node) {
  const script = join(world.path, "send.lua");
  const body = { streamId: "load", messageUuid: "123e4567-e89b-12d3-a456-426614174000", message: { type: "welcome", userId: 123 } };
  writeFileSync(script, `wrk.method = "POST"\nwrk.headers["Content-Type"] = "application/json"\nwrk.body = '${JSON.stringify(body)}'\n`);
  const { stdout } = await world.run(["wrk", "-t1", "-c64", "-d5s", "-s", script, `http://${node.http}${SEND}`]);
  assert.doesNotMatch(stdout, /Non-2xx|Socket errors/);
  return Number(stdout.match(/Requests\/sec:\s+([\d.]+)/)[1]);
}

const verdict = (/** @type {boolean} */ met) => (met ? "met" : "**missed**");

async function oneNode(/** @type {World} */ world) {
  const node = await gateway(world);
  const alone = await sendRate(world, node);
  await park(node, PARKED);
  const beside = await sendRate(world, node);
  const { peakMib } = usage(node.process);
  return [
    ["in-memory sends", `${rounded(alone)} a second`, "≥ 20,000", verdict(alone >= 20_000)],
    ["the same, beside 10,000 parked polls", `${rounded(beside)} a second`, "≥ 20,000", verdict(beside >= 20_000)],
    ["the node's peak memory with them", `${rounded(peakMib)} MiB`, "≤ 200", verdict(peakMib <= 200)],
  ];
}

async function threeNodes(/** @type {World} */ world) {
  const nodes = await cluster(world, 3);
  let times = [];
  const taken = await seconds(async () => (times = await compete(nodes, CONTESTED, 0)));
  const once = times.filter((each) => each === 1).length;
  const figure = `${once.toLocaleString("en")} received exactly once, ${rounded(CONTESTED / taken)} a second`;
  return [["100,000 hand-to-hand sends on three nodes", figure, "all", verdict(once === CONTESTED)]];
}

const rows = [];
for (const measure of [oneNode, threeNodes]) {
  const world = new World();
  try {
    rows.push(...(await measure(world)));
  } finally {
    await world.close();
  }
}
console.log(table(["measure", "alder", "target", ""], rows));
