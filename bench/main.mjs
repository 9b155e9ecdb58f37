// Runs the chosen measures in turn, round after round, so that a slow minute on the machine slows all of them alike.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { World } from "../tests/support/alder.mjs";
import { chart } from "./chart.mjs";
import { besideProcessor, machine } from "./machine.mjs";
import { MEASURES, median } from "./measures.mjs";
import { report } from "./report.mjs";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string", default: "1" }, chart: { type: "string" } },
});
const matching = (/** @type {string} */ word) => Object.keys(MEASURES).filter((name) => word === "all" || name.toLowerCase().startsWith(word.toLowerCase()));
const words = positionals.length ? positionals : ["all"];
if (words.some((word) => !matching(word).length) || !(Number(values.rounds) >= 1)) {
  console.error(`usage: scripts/bench [--rounds N] [--chart FILE.svg] [MEASURE...]\nmeasures: ${Object.keys(MEASURES).join("; ")}`);
  process.exit(2);
}

const prepared = (/** @type {string} */ name) => (["lone", "requests", "1 MiB"].includes(name) ? besideProcessor(MEASURES[name]) : MEASURES[name]);
const chosen = { machine, ...Object.fromEntries(words.flatMap(matching).map((name) => [name, prepared(name)])) };
/** @type {Record<string, Record<string, number>[]>} */
const rounds = {};
for (let round = 1; round <= Number(values.rounds); round++) {
  for (const [name, measure] of Object.entries(chosen)) {
    if (name === "growth" && round > 1) continue; // It takes minutes, and is compared only with itself.
    execFileSync("sync"); // Or the first commits would wait while the file system frees the last measure's gigabytes.
    const world = new World();
    try {
      (rounds[name] ??= []).push(await measure(world));
    } finally {
      await world.close();
    }
    console.error(`round ${round}, ${name}:`, JSON.stringify(rounds[name].at(-1), (_, value) => (typeof value === "number" ? Number(value.toPrecision(4)) : value)));
  }
}

const medians = (all) => Object.fromEntries(Object.keys(all[0]).map((figure) => [figure, median(all.map((each) => each[figure]))]));
const results = Object.fromEntries(Object.entries(rounds).map(([name, all]) => [name, medians(all)]));
console.log(`${cpus().length} cores of ${cpus()[0].model}; medians of ${values.rounds} round(s).\n\n${report(results)}`);
if (values.chart) writeFileSync(values.chart, chart(results));
