// A long history costs a node no stack, memory or time to start.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { SANITIZED, SOAK, World } from "../support/alder.mjs";
import { usage } from "../support/usage.mjs";

const TOPIC = "@open/long";
const SEALS = SOAK ? 200_000 : SANITIZED ? 2000 : 16_000;

test("a chain of many seals", async (t) => {
  const world = new World(t);
  const [source, copy] = [world.folder(), world.folder()];
  for (const name of ["ann", "bob"]) await source.run(["id", "new", name]);
  // Events of two publishers in turns cannot share a seal.
  const pair = ["ann", "bob"].map((as) => `${JSON.stringify({ as, text: "x".repeat(200) })}\n`).join("");
  const grow = (seals) => source.run(["pub", TOPIC, "--jsonl", "--offline"], { input: pair.repeat(seals / 2) });
  const costToStart = async () => {
    await source.node();
    await (await source.start(["sub", TOPIC, "--from", "now"]).waitForNote(/following/)).stop();
    const [, read] = readFileSync(`/proc/${source.server.child.pid}/io`, "utf8").match(/rchar: (\d+)/);
    return { ...usage(source.server), readMib: Number(read) / 2 ** 20 };
  };
  await grow(2);
  const short = await costToStart();
  await source.server.stop();
  await grow(SEALS - 2);
  const long = await costToStart();

  await t.test("is neither read nor held in memory by a node that starts", () => {
    assert.ok(long.readMib - short.readMib < 1, `read ${short.readMib} MiB, then ${long.readMib}`);
    if (!SANITIZED) assert.ok(long.heapMib - short.heapMib < 1, `held ${short.heapMib} MiB, then ${long.heapMib}`);
  });

  // The node's own threads have a fixed 1 MiB, which a call for each seal would overflow.
  await t.test("is synced, replayed and exported on a small stack", async () => {
    if (!SANITIZED) copy.options = { prefix: ["prlimit", `--stack=${256 << 10}`] };
    await copy.run(["sync", TOPIC, "--peer", source.address, "--listen", "127.0.0.1:0", "--timeout", "170"]);
    const { events, seals } = await copy.show(TOPIC);
    assert.deepEqual([events, seals], [SEALS, SEALS]);
    assert.equal((await copy.run(["log", TOPIC])).lines.length, SEALS);
    await copy.run(["export", TOPIC, join(world.path, "long.car")]);
  });
});
