// Prints the tables of docs/simulator.md, and fails if a figure misses its target. Arguments choose runs by name.
import { spawnSync } from "node:child_process";
import { ALDER } from "../tests/support/alder.mjs";
import { BUSIEST_MAX, COMPARISONS } from "./pulsarcast.mjs";
import { marked, table } from "./report.mjs";

const wanted = process.argv.slice(2);
const KIB = 1024;
const MIB = 1024 * KIB;

/** @typedef {{ label: string, key: string, unit?: string, scale?: number, min?: number, max?: number }} Measure */
/** @type {Measure} */
const COVERAGE = { label: "coverage", key: "coverage_percent", unit: "%", min: 100 };
const LOST = { label: "events that left with every holder", key: "events_lost" };
const COPIES = { label: "copies of each seal", key: "copies" };
const P99 = { label: "99% delivered within", key: "latency_p99_ms", unit: " ms" };
const RELAYED = { label: "links that stay relayed", key: "relayed_percent", unit: "%" };
const SETTLING = { label: "time to settle", key: "settling_ms", unit: " s", scale: 1000 };

/** @type {{ name: string, options: string, measures: Measure[] }[]} */
const RUNS = [
  {
    name: "scale",
    options: "scale",
    measures: [
      COVERAGE,
      { label: "look-ups that succeed", key: "lookup_success_percent", unit: "%", min: 99.9 },
      { label: "mean rounds of a look-up", key: "lookup_rounds", max: 4 },
      { ...COPIES, max: 1.1 },
      { ...P99, max: 1000 },
    ],
  },
  { name: "tree", options: "basic --nodes 1000", measures: [{ ...COPIES, max: 1.1 }, P99] },
  { name: "flood", options: "basic --nodes 1000 --flood", measures: [COPIES, P99] },
  { name: "churn", options: "churn", measures: [COVERAGE, LOST, SETTLING] },
  { name: "mass-failure", options: "mass-failure", measures: [COVERAGE, LOST, SETTLING] },
  { name: "nat", options: "nat", measures: [COVERAGE, P99, RELAYED] },
  { name: "homes", options: "homes", measures: [COVERAGE] },
  {
    name: "reunion",
    options: "reunion",
    measures: [{ label: "sent to agree", key: "settling_bytes", unit: " KiB", scale: KIB, max: 64 }],
  },
  {
    name: "idle",
    options: "idle",
    measures: [
      { label: "sent by the mean node", key: "mean_bytes_per_s", unit: " B/s", max: KIB },
      { label: "sent by the busiest node", key: "max_bytes_per_s", unit: " B/s", max: KIB },
    ],
  },
  { name: "many-topics", options: "many-topics", measures: [COVERAGE, { label: "most links and dials at once", key: "links_max" }] },
];

const chosen = (/** @type {{ name: string }} */ run) => !wanted.length || wanted.some((w) => run.name.startsWith(w));
const number = (/** @type {number} */ value) =>
  value.toLocaleString("en", { maximumFractionDigits: value > 100 ? 0 : 3, roundingMode: "floor" });

function simulate(/** @type {string} */ options) {
  const args = ["sim", "--json", ...options.split(" ").filter(Boolean)];
  const { stdout, status, error } = spawnSync(ALDER, args, { encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });
  if (!stdout) throw error ?? new Error(`alder ${args.join(" ")} printed nothing, and ended with ${status}`);
  if (status !== 0) process.exitCode = 1;
  return JSON.parse(stdout);
}

function compare(/** @type {(typeof COMPARISONS)[number]} */ run) {
  const result = simulate(`pulsarcast ${run.options}`);
  const mib = result.packet_bytes / MIB;
  return [
    run.name,
    run.coverage,
    marked(`${number(result.coverage_percent)}%`, result.coverage_percent === 100),
    `${number(run.mib)} MiB`,
    marked(`${number(mib)} MiB`, !run.fewerBytes || mib < run.mib),
    marked(result.busiest_ratio.toFixed(1), result.busiest_ratio <= BUSIEST_MAX),
  ];
}

function measure(/** @type {(typeof RUNS)[number]} */ run) {
  const result = simulate(run.options);
  return run.measures.map(({ label, key, unit = "", scale = 1, min, max }, index) => {
    const value = result[key] / scale;
    const target = min ? `at least ${number(min)}${unit}` : max ? `at most ${number(max)}${unit}` : "";
    const met = value >= (min ?? 0) && value <= (max ?? Infinity);
    return [index === 0 ? `\`${run.options}\`` : "", label, marked(`${number(value)}${unit}`, met), target];
  });
}

const [comparisons, runs] = [COMPARISONS.filter(chosen), RUNS.filter(chosen)];
if (comparisons.length + runs.length === 0) {
  console.error(`The runs are: ${[...COMPARISONS, ...RUNS].map((run) => run.name).join(", ")}`);
  process.exit(2);
}
console.log(table(["run", "its coverage", "alder's", "its bytes", "alder's", "busiest over mean"], comparisons.map(compare)));
console.log(table(["`alder sim`", "figure", "result", "target"], runs.flatMap(measure)));
