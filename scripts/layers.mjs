// Checks that includes point only up the table of layers in docs/architecture.md, and that the layers without I/O
// have none. Takes the C files to check as arguments.
import { readFileSync } from "node:fs";

const PURE = ["src/base/", "event/", "dht/", "topic/rules/", "topic/history/", "topic/replicate/", "topic/select/", "src/tunnel/", "src/core/"];
const DRIVERS = ["src/platform/", "src/store/", "src/net/", "src/sim/", "src/node/", "src/chat/", "src/library/"];
const FRONTS = ["src/json/", "src/gateway/", "src/cli/"];
const LAYERS = [...PURE, ...DRIVERS, ...FRONTS];

const IO_HEADER = /^(uv|pthread|threads|unistd|fcntl|signal|poll|netdb|sys\/(?!types|socket|queue).*)\.h$/;
const IO_CALL = /\b(time|clock_gettime|gettimeofday|s?rand|randombytes_(buf|random|uniform)|getenv|fopen|f?printf|socket|crypto_\w+_keygen|crypto_(box|sign)_keypair)\(/;

const layerOf = (/** @type {string} */ path) => LAYERS.find((layer) => path.startsWith(layer));

/** Why a file in `layer` may not hold this line, if it may not. */
function objection(/** @type {string} */ layer, /** @type {string} */ line) {
  const [, bracket, header] = line.match(/^#\s*include\s+(["<])(.+?)[">]/) ?? [];
  if (!header) return PURE.includes(layer) && IO_CALL.test(line) && `${layer} has no I/O, clock or ambient randomness`;
  if (bracket === "<") {
    if (header === "sqlite3.h" && layer !== "src/store/") return "all SQL is in src/store/";
    return PURE.includes(layer) && IO_HEADER.test(header) && `${layer} has no I/O`;
  }
  if (header === "alder_error.h") return false;
  if (header === "alder.h") return LAYERS.indexOf(layer) < LAYERS.indexOf("src/node/") && "alder.h is below this layer";
  const target = layerOf(header) ?? layerOf(`src/${header}`);
  if (!target) return "an include names its layer, as in event/cid.h";
  if (LAYERS.indexOf(target) > LAYERS.indexOf(layer)) return `${target} is below ${layer}`;
  if (layer === "src/chat/" && /^node\/(client|control|host|read|repair)\//.test(header)) return "chat stands on alder.h and node/extension.h";
  const open = ["src/base/", "src/platform/", ...FRONTS].includes(target) || (layer === "src/cli/" && target === "src/sim/");
  return FRONTS.includes(layer) && !open && `${layer} stands on alder.h alone`;
}

for (const path of process.argv.slice(2)) {
  const layer = layerOf(path);
  if (!layer) continue;
  const code = readFileSync(path, "utf8").replace(/\/\*.*?\*\//gs, (comment) => comment.replace(/[^\n]/g, ""));
  for (const [index, line] of code.split("\n").entries()) {
    const why = objection(layer, line);
    if (!why) continue;
    console.error(`${path}:${index + 1}: ${line.trim()}: ${why}`);
    process.exitCode = 1;
  }
}
