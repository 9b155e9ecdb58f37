// Turns figures into Markdown tables, each ratio beside its target. A row appears only if its measures were run.
import { SYSTEMS } from "./systems.mjs";

/** Three significant digits: the machine's noise is larger than the rest. */
export const rounded = (/** @type {number} */ value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

export const table = (/** @type {string[]} */ head, /** @type {string[][]} */ rows) =>
  rows.length ? [head, head.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |\n`).join("") : "";

/** A figure that misses its target says so, and fails the command. */
export function marked(/** @type {string} */ text, /** @type {boolean} */ met) {
  if (!met) process.exitCode = 1;
  return met ? text : `${text} **missed**`;
}

function systemRows(results) {
  return Object.keys(SYSTEMS)
    .filter((name) => results[name])
    .map((name) => [name, ...["rate", "cpu", "p50", "p99", "memory"].map((figure) => rounded(results[name][figure]))]);
}

/** [measure, figure, unit, what it is divided by, that divisor's name, bound] */
function targets(results) {
  const of = (measure, figure = "rate") => results[measure]?.[figure];
  const verifications = of("machine", "verifications");
  const [atLeast, atMost] = [(min) => ({ min }), (max) => ({ max })];
  const against = (peer, bound) => ["`pub` to `sub`", of("alder"), "events/s", of(peer), peer, bound];
  const memories = Object.entries(results)
    .filter(([measure]) => measure === "alder" || !(measure in SYSTEMS || measure === "8 MiB"))
    .flatMap(([, figures]) => Object.entries(figures).filter(([name]) => name.includes("memory")))
    .map(([, mib]) => mib);
  const grown = (what, unit, bound) => [`${what} at ten million`, of("growth", `${what} at 10M`), unit, of("growth", `${what} at 1M`), "at one million", bound];
  return [
    ["`pub` to `sub`", of("alder"), "events/s", verifications, "Ed25519 checks", atLeast(3)],
    against("JetStream, Node client", atLeast(1.5)),
    against("JetStream, C client", {}),
    against("Hypercore", atLeast(20)),
    against("gossipsub", atLeast(25)),
    ["cold catch-up", of("alder", "catch-up rate"), "events/s", of("Hypercore", "catch-up rate"), "Hypercore's clone", atLeast(20)],
    ...["p50", "p99"].map((p) => [`latency, ${p}`, of("alder", p), "ms", of("gossipsub", p), "gossipsub", atMost(2 / 3)]),
    ["two synced writes alone, p50", 2 * of("machine", "sync ms"), "ms", of("gossipsub", "p50"), "gossipsub", {}],
    ["catch-up on lone events", of("lone"), "events/s", of("lone", "verifications"), "Ed25519 checks", atLeast(1.3)],
    ["Ed25519 alone, on two cores", of("machine", "verifications on two cores"), "checks/s", verifications, "Ed25519 checks", {}],
    ["requests to publish", of("requests"), "events/s", of("requests", "verifications"), "Ed25519 checks", atLeast(0.5)],
    ["`log` to a pipe", of("alder", "log rate"), "events/s", 1, "", atLeast(1_000_000)],
    ["`log` to a pipe", of("alder", "log rate"), "events/s", of("alder", "sha256sum rate"), "`sha256sum`", {}],
    ["`log --filter`", of("filter"), "events/s", 1, "", atLeast(500_000)],
    ["`verify`", of("alder", "verify rate"), "events/s", 1, "", atLeast(300_000)],
    ["`verify`", of("alder", "verify rate"), "events/s", of("alder", "sha256sum rate"), "`sha256sum`", {}],
    ["1 MiB payloads", of("1 MiB"), "MiB/s", of("1 MiB", "sha256_bytes") / 2 ** 20, "libsodium's SHA-256", atLeast(1 / 3)],
    ["1 MiB payloads", of("1 MiB"), "MiB/s", of("machine", "disk MiB/s"), "the disk's synced writes", {}],
    ["16 subscribing nodes", 16 * of("16 subscribers"), "deliveries/s", of("alder"), "one subscriber", atLeast(1)],
    ["a private topic", of("private"), "events/s", of("alder"), "a public one", atLeast(0.85)],
    grown("rate", "events/s", atLeast(0.8)),
    ...["start-up", "pub", "pub --parent", "get", "log --tail"].map((command) => grown(command, "ms", atMost(2))),
    ...["first get", "first pub --parent"].map((command) => grown(command, "ms", {})),
    ["disk for a 200-byte event", of("alder", "disk per event"), "bytes", 1, "", {}],
    ["memory, idle", of("idle", "memory"), "MiB", 1, "", atMost(10)],
    ["memory, the most in any row above", Math.max(...memories), "MiB", 1, "", atMost(64)],
    ["memory with 8 MiB payloads", of("8 MiB", "memory"), "MiB", 1, "", atMost(64)],
  ];
}

function targetRow([measure, figure, unit, divisor, divisorName, { min, max }]) {
  const ratio = figure / divisor;
  if (!Number.isFinite(ratio)) return [];
  const compared = divisorName && `${rounded(ratio)} × ${divisorName} (${rounded(divisor)})`;
  const target = (min ?? max) ? `${min ? "≥" : "≤"} ${rounded(min ?? max)}${divisorName && " ×"}` : "";
  const verdict = target && (ratio >= min || ratio <= max ? "met" : "**missed**");
  return [[measure, `${rounded(figure)} ${unit}`, compared, target, verdict]];
}

export function report(/** @type {Record<string, Record<string, number>>} */ results) {
  return [
    table(["system", "events/s", "CPU µs an event", "p50 ms", "p99 ms", "peak MiB"], systemRows(results)),
    table(["measure", "alder", "ratio", "target", ""], targets(results).flatMap(targetRow)),
  ].join("\n");
}
