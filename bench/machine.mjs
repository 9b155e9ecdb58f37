// What this machine can do without alder: the yardsticks for the other measures.
import { closeSync, fdatasyncSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { BUILD } from "../tests/support/alder.mjs";
import { median } from "./measures.mjs";
import { seconds } from "./pipeline.mjs";

/** @typedef {import("../tests/support/alder.mjs").World} World */

const processor = async (/** @type {World} */ world) => (await world.run([join(BUILD, "bench/limits")])).json[0];

/** Synced writes as a flood makes them, then as lone events do: six pages of the log, 100 times a second. */
async function disk(/** @type {World} */ world) {
  const file = openSync(join(world.path, "disk"), "w");
  const write = (/** @type {Buffer} */ bytes, /** @type {number} */ index) =>
    seconds(async () => {
      writeSync(file, bytes, 0, bytes.length, index * bytes.length);
      fdatasyncSync(file);
    });
  const [large, small] = [Buffer.alloc(4 << 20, 1), Buffer.alloc(6 * 8192, 2)];
  const [appends, commits] = [[], []];
  while (appends.length < 50) appends.push(await write(large, appends.length));
  while (commits.length < 200) commits.push(await pause(10).then(() => write(small, commits.length)));
  closeSync(file);
  return { "disk MiB/s": 4 / median(appends), "sync ms": median(commits) * 1000 };
}

export async function machine(/** @type {World} */ world) {
  const [alone, together] = [await processor(world), await Promise.all([processor(world), processor(world)])];
  return { ...alone, "verifications on two cores": together[0].verifications + together[1].verifications, ...(await disk(world)) };
}

/** A shared processor's speed drifts within a round, so a measure that is judged against it has it taken on both sides. */
export const besideProcessor = (/** @type {(world: World) => Promise<object>} */ measure) => async (/** @type {World} */ world) => {
  const [before, figures, after] = [await processor(world), await measure(world), await processor(world)];
  return { ...figures, ...Object.fromEntries(Object.keys(before).map((name) => [name, (before[name] + after[name]) / 2])) };
};
