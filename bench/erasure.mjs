// What deleting and expiring cost in a small and in a large history, up to the point where the bytes have left the files.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { World, numbered } from "../tests/support/alder.mjs";
import { skipTime } from "../tests/support/clock.mjs";
import { median } from "./measures.mjs";
import { marked, rounded, table } from "./report.mjs";

const [SMALL, LARGE, EXPIRING, SLICES, HOUR_MS] = [10_000, 1_000_000, 100_000, 10, 3_600_000];
const TOPIC = "@me/archive";
const lines = (/** @type {string} */ word, /** @type {number} */ count) => numbered(word.padEnd(192, "x"), count);

/** A whole command's milliseconds, and the KiB that it wrote. */
async function cost(folder, /** @type {string[]} */ args) {
  execFileSync("sync");
  const startMs = performance.now();
  const run = await folder.run(args, { prefix: ["/usr/bin/time", "--format", "blocks %O"] });
  return { ms: performance.now() - startMs, kib: Number(run.stderr.match(/blocks (\d+)/)[1]) / 2 };
}

/** The events that expire are spread through the others, in ten slices. */
async function measure(/** @type {World} */ world, /** @type {number} */ lasting) {
  const folder = Object.assign(world.folder(), { args: ["--offline"] });
  await folder.run(["topic", "create", "archive"]);
  const doomed = [];
  for (let slice = 0; slice < SLICES; slice++) {
    const cids = await folder.publish(TOPIC, lines("lasting", lasting / SLICES));
    doomed.push(cids[cids.length >> 1]);
    await folder.publish(TOPIC, lines("expiring", EXPIRING / SLICES), "--ttl", "1h");
  }
  skipTime(folder, HOUR_MS);
  const expiry = await cost(folder, ["id"]);
  assert.equal(spawnSync("grep", ["-rq", "expiringxxx", folder.path]).status, 1);
  const deletions = [];
  for (const cid of doomed) deletions.push(await cost(folder, ["delete", TOPIC, cid]));
  assert.equal((await folder.show(TOPIC)).events, lasting - SLICES);
  return { expiry, deletion: { ms: median(deletions.map(({ ms }) => ms)), kib: median(deletions.map(({ kib }) => kib)) } };
}

const world = new World();
try {
  const [small, large] = [await measure(world, SMALL), await measure(world, LARGE)];
  const text = ({ ms, kib }) => `${rounded(ms)} ms, ${rounded(kib)} KiB written`;
  const row = (name, figure) => {
    const ratio = large[figure].ms / small[figure].ms;
    return [name, text(small[figure]), text(large[figure]), marked(`${rounded(ratio)} ×`, ratio <= 2), "≤ 2 ×"];
  };
  console.log(table(["measure", "among 10,000", "among a million", "ratio", "target"], [row("deleting one event", "deletion"), row("expiring 100,000", "expiry")]));
} finally {
  await world.close();
}
