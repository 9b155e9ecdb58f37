// Reports cycles among the modules and folders inside a folder. A module is a .c file with its .h, and uses another
// if it includes its header or calls one of its functions. Takes the C files to check as arguments.
import { readFileSync } from "node:fs";

const moduleOf = (/** @type {string} */ path) => path.replace(/\.[ch]$/, "");
const paths = process.argv.slice(2).filter((path) => !/^(tests|bench|examples|src\/include)\//.test(path));
const code = new Map(paths.map((path) => [path, readFileSync(path, "utf8").replace(/\/\*.*?\*\//gs, "")]));

/** The module that defines each function which is not static. Of two in different archives the linker picks one in silence. */
const definers = new Map();
for (const [path, text] of code)
  for (const [, name] of text.matchAll(/^(?!static|typedef)\w[^(;=\n]*?\b(\w+)\([^;{]*\)\n\{/gm)) {
    if ((definers.get(name) ?? moduleOf(path)) !== moduleOf(path)) {
      console.error(`${name} is defined in both ${definers.get(name)} and ${moduleOf(path)}`);
      process.exitCode = 1;
    }
    definers.set(name, moduleOf(path));
  }

/** The modules that a file includes, and those whose functions it names. */
function usedBy(/** @type {string} */ text) {
  const headers = [...text.matchAll(/^#include "(.+)"/gm)].map(([, header]) => [header, `src/${header}`].find((path) => code.has(path)));
  // A prototype starts in the first column, and is no use.
  const bodies = text.replace(/^\w[^;{=]*;$/gm, "").replace(/"(\\.|[^"\\\n])*"|\b(struct|enum) \w+/g, "");
  const named = (bodies.match(/(?<![.\w]|->)\w+/g) ?? []).map((name) => definers.get(name));
  return [...headers.map((path) => path && moduleOf(path)), ...named].filter((module) => module !== undefined);
}

/** Edges between siblings: a use across folders is an edge between the two entries of the nearest folder they share. */
const edges = new Map();
for (const [path, text] of code) {
  const from = moduleOf(path).split("/");
  for (const module of usedBy(text)) {
    const to = module.split("/");
    const depth = from.findIndex((part, i) => part !== to[i] || (i === from.length - 1) !== (i === to.length - 1));
    if (depth < 0) continue;
    const [a, b] = [from, to].map((parts) => parts.slice(0, depth + 1).join("/") + (depth < parts.length - 1 ? "/" : ""));
    if (depth === 0 || (depth === 1 && from[0] === "src")) continue; // The order of the layers has its own check.
    edges.set(a, (edges.get(a) ?? new Map()).set(b, path));
  }
}

/** The shortest way from an entry back to itself, if there is one. */
function cycleThrough(/** @type {string} */ start) {
  const ways = new Map([[start, [start]]]);
  for (const [at, way] of ways)
    for (const next of edges.get(at)?.keys() ?? []) {
      if (next === start) return way;
      if (!ways.has(next)) ways.set(next, [...way, next]);
    }
  return undefined;
}

const reported = new Set();
for (const start of [...edges.keys()].sort()) {
  const cycle = !reported.has(start) && cycleThrough(start);
  if (!cycle) continue;
  const steps = cycle.map((entry, i) => `${edges.get(entry).get(cycle[(i + 1) % cycle.length])} uses ${cycle[(i + 1) % cycle.length]}`);
  console.error(`a cycle: ${steps.join("; ")}`);
  for (const entry of cycle) reported.add(entry);
  process.exitCode = 1;
}
