// Guards the hot path by what callgrind counts, which a busy machine does not change. The libraries' code differs from
// one processor and release to the next, so their work is counted in calls, and only alder's own in instructions.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ALDER, BUILD, SANITIZED, World, withClock } from "../support/alder.mjs";

const TOPIC = "@open/counted";
const EVENTS = 2560;
const TEXT = "x".repeat(200);

/** For each event. The instructions are a third above GCC 12's on x86-64, to leave room for other compilers. */
const BUDGETS = {
  pub: { instructions: 10_500, hashes: 1.1, signatures: 0.03, statements: 0.5, allocations: 1 },
  sync: { instructions: 4600, hashes: 1.1, signatures: 0.03, statements: 0.5, allocations: 0.5 },
  log: { instructions: 4300, hashes: 1.1, signatures: 0, statements: 0.1, allocations: 0.1 },
};
const CALLED = {
  nettle_sha256_digest: "hashes",
  crypto_sign_detached: "signatures",
  crypto_sign_verify_detached: "signatures",
  sqlite3_step: "statements",
  malloc: "allocations",
  calloc: "allocations",
  realloc: "allocations",
};

function reasonToSkip() {
  if (SANITIZED) return "valgrind cannot run a sanitized build";
  if (spawnSync("valgrind", ["--version"]).error) return "valgrind is not installed";
  if (!/^CMAKE_BUILD_TYPE:\w+=Rel/m.test(readFileSync(join(BUILD, "CMakeCache.txt"), "utf8"))) return "the budgets are for an optimised build";
  return false;
}

/** Adds up the instructions that a profile has inside the command, and its calls out of it. */
function readProfile(/** @type {string} */ path) {
  const counts = { instructions: 0, hashes: 0, signatures: 0, statements: 0, allocations: 0 };
  const command = realpathSync(ALDER);
  let [inside, callee, afterCall] = [false, "", false];
  for (const line of readFileSync(path, "utf8").split("\n")) {
    const [, field, value] = line.match(/^(\w+)=(.*)/) ?? [];
    if (field === "ob") inside = value === command;
    else if (field === "cfn") callee = value.replace(/['@].*/, "");
    else if (inside && field === "calls" && Object.hasOwn(CALLED, callee)) counts[CALLED[callee]] += parseInt(value);
    // The line after a call holds what the callee spent.
    else if (inside && /^\d/.test(line) && !afterCall) counts.instructions += Number(line.split(" ")[1]);
    afterCall = field === "calls";
  }
  return counts;
}

/** Runs a command under callgrind. */
async function profiled(/** @type {import("../support/alder.mjs").Folder} */ folder, /** @type {string[]} */ args, input = "") {
  const profile = join(folder.world.path, "callgrind.out");
  const prefix = ["valgrind", "--quiet", "--tool=callgrind", "--compress-strings=no", "--compress-pos=no", `--callgrind-out-file=${profile}`];
  // Bound lazily, a library's function is first called from the dynamic linker.
  await folder.run(args, { input, prefix, env: { LD_BIND_NOW: "1" } });
  return readProfile(profile);
}

/** Names the budgets that a command overspends. */
async function overspent(t, folder, /** @type {string[]} */ args, events, input = "") {
  const each = Object.entries(await profiled(folder, args, input)).map(([name, count]) => [name, count / events]);
  assert.equal((await folder.show(TOPIC)).events, events);
  t.diagnostic(`${args[0]}, for each event: ${each.map(([name, count]) => `${Number(count.toPrecision(3))} ${name}`).join(", ")}`);
  return each.filter(([name, count]) => count > BUDGETS[args[0]][name]).map(([name]) => name);
}

const skip = reasonToSkip();

test("publishing, receiving and reading a flood keep to their budgets", { skip }, async (t) => {
  const world = new World(t);
  const [source, sink] = [world.folder(), world.folder()];
  assert.deepEqual(await overspent(t, source, ["pub", TOPIC, "--lines", "--offline", "--timeout", "80"], EVENTS, `${TEXT}\n`.repeat(EVENTS)), []);
  await source.node();
  assert.deepEqual(await overspent(t, sink, ["sync", TOPIC, "--peer", source.address, "--listen", "127.0.0.1:0", "--timeout", "80"], EVENTS), []);
  assert.deepEqual(await overspent(t, sink, ["log", TOPIC], EVENTS), []);
});

test("--since reads no seal from long before that time, in either direction", { skip }, async (t) => {
  const folder = new World(t).folder();
  await folder.run(["pub", TOPIC, "--lines", "--offline"], { input: `${TEXT}\n`.repeat(EVENTS), ...withClock("-1d") });
  await folder.run(["pub", TOPIC, "recent", "--offline"]);
  const since = ["log", TOPIC, "--since", new Date(Date.now() - 3_600_000).toISOString()];
  for (const args of [since, [...since, "--tail", "5"]]) assert.ok((await profiled(folder, args)).hashes < EVENTS / 4, args.join(" "));
});

test("events that cannot share a seal overspend every budget", { skip }, async (t) => {
  const folder = new World(t).folder();
  const names = ["ann", "bob"];
  for (const name of names) await folder.run(["id", "new", name]);
  const inTurns = names.map((name) => `{"as":"${name}","text":"${TEXT}"}\n`).join("");
  const args = ["pub", TOPIC, "--jsonl", "--offline", "--timeout", "80"];
  assert.deepEqual(await overspent(t, folder, args, 50 * names.length, inTurns.repeat(50)), Object.keys(BUDGETS.pub));
});
