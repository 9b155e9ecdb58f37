import assert from "node:assert/strict";
import { join } from "node:path";
import test from "node:test";

import { SOURCE, World } from "../support/alder.mjs";

const SWARM = [process.execPath, join(SOURCE, "bench/swarm.mjs")];

test("a small swarm counts every delivery, in open topics and in ordered ones", async (t) => {
  // Its exit code also judges memory, which a sanitizer multiplies.
  const run = await new World(t).run([...SWARM, "--nodes", "3", "--events", "30", "--rate", "200"], { code: null });
  for (const name of ["open", "ordered"]) assert.match(run.stdout, new RegExp(`\\| ${name} \\| ([1-9]\\d+) of \\1 \\|`), `${run}`);
});

test("a wrong argument is refused before any run begins", async (t) => {
  const world = new World(t);
  for (const args of [["open", "sorted"], ["--rate", "fast"]]) assert.match((await world.run([...SWARM, ...args], { code: 2 })).stderr, /^usage: /);
});
