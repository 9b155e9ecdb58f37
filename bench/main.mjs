// Runs the chosen measures in turn, round after round, so that a slow minute on the machine slows all of them alike.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { chart } from "./chart.mjs";
import { besideProcessor, machine } from "./machine.mjs";
import { MEASURES, median } from "./measures.mjs";
import { report } from "./report.mjs";
import { inNewWorld } from "./world.mjs";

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
const failures = [];
for (let round = 1; round <= Number(values.rounds); round++) {
  for (const [name, measure] of Object.entries(chosen)) {
    if (name === "growth" && round > 1) continue; // It takes minutes, and is compared only with itself.
    execFileSync("sync"); // Or the first commits would wait while the file system frees the last measure's gigabytes.
    try {
      const figures = await inNewWorld(measure);
      (rounds[name] ??= []).push(figures);
      console.error(`round ${round}, ${name}:`, JSON.stringify(figures, (_, value) => (typeof value === "number" ? Number(value.toPrecision(4)) : value)));
    } catch (error) {
      console.error(error);
      failures.push(`**Failed**, and left out: ${name}, in round ${round}.\n`);
      process.exitCode = 1;
    }
  }
}

/** A limit on memory has to hold in every round, so the worst one counts. */
const typical = (/** @type {string} */ figure, /** @type {number[]} */ all) => (figure.includes("memory") ? Math.max(...all) : median(all));
const summary = (all) => Object.fromEntries(Object.keys(all[0]).map((figure) => [figure, typical(figure, all.map((each) => each[figure]))]));
const results = Object.fromEntries(Object.entries(rounds).map(([name, all]) => [name, summary(all)]));
console.log(`${cpus().length} cores of ${cpus()[0].model}; medians of ${values.rounds} round(s), and the most memory in any.\n`);
console.log([report(results), ...failures].join("\n"));
if (values.chart) writeFileSync(values.chart, chart(results));
