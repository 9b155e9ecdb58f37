// Whatever keeps the write-ahead log from being emptied, the node says so and the log stays bounded.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { offline } from "../history/support.mjs";
import { World, numbered, until } from "../support/alder.mjs";
import { DiskFaults, MIB, logSize } from "../support/disk.mjs";

const TOPIC = "@open/records";
const LOG_LIMIT = 24 * MIB;
const kilobytes = (count, name = "line") => numbered(`${name} ${"x".repeat(1000)}`, count);

/** Publishes events of 2 MiB until one is refused, and gives how many were not, with the refusal. */
async function publishUntilRefused(folder, options = {}) {
  for (let stored = 0; stored < 25; stored++) {
    const { code, stderr } = await folder.run(["pub", "@open/bulk", "--timeout", "25"], { ...options, input: randomBytes(2 * MIB), code: null });
    if (code !== 0) return { stored, stderr };
  }
  return { stored: 25, stderr: "" };
}

async function assertStoppedAtTheLimit(folder, stored) {
  assert.ok(logSize(folder) >= LOG_LIMIT && logSize(folder) < LOG_LIMIT + 3 * MIB, `the log has ${logSize(folder)} bytes`);
  await folder.holds("@open/bulk", stored);
}

async function assertRecovers(folder) {
  for (const text of ["after", "and after that"]) await folder.publish(TOPIC, [text]);
  assert.ok(logSize(folder) <= 12 * MIB, `the log has ${logSize(folder)} bytes`);
  await folder.run(["verify"]);
}

for (const [calls, served] of [["write", true], ["sync", true], ["write", false]]) {
  test(`when every ${calls} of the database fails ${served ? "under a node" : "in one command after another"}`, async (t) => {
    const world = new World(t);
    const [faults, folder] = [new DiskFaults(world), offline(world)];
    await folder.publish(TOPIC, ["before"]);
    if (served) await folder.node([], faults.options);
    faults.inject("error", { calls, file: "*/alder.db" });
    const { stored, stderr } = await publishUntilRefused(folder, faults.options);
    assert.match(stderr, /cannot empty the log.*Input\/output error/);
    if (served) assert.match(folder.server.stderr.split("cannot write to the store")[0], /cannot empty the log.*Input\/output error/);
    await assertStoppedAtTheLimit(folder, stored);
    faults.end();
    await assertRecovers(folder);
  });
}

test("when a process is suspended in the middle of a read", async (t) => {
  const world = new World(t);
  const [faults, folder] = [new DiskFaults(world), offline(world)];
  await folder.publish(TOPIC, kilobytes(5000));
  await folder.node();
  // A backup writes its first 4 MiB with the rest still to be read.
  faults.inject("stop", { calls: "write", file: "*", first: 200, count: 1 });
  const copy = offline(world);
  const backup = folder.start(["backup", copy.path], faults.options);
  await backup.waitFor("its stop", () => faults.trace.length > 200);

  const { stored, stderr } = await publishUntilRefused(folder);
  assert.match(stderr, /in the middle of a read/);
  assert.match(folder.server.stderr.split("cannot write to the store")[0], /has grown to \d+ MiB.*in the middle of a read/);
  await assertStoppedAtTheLimit(folder, stored);

  backup.child.kill("SIGCONT");
  await backup.exited();
  await copy.holds(TOPIC, 5000);
  await assertRecovers(folder);
});

/** Starts a command whose output is read no further than its start. */
async function stalled(folder, args) {
  const reader = folder.start(args);
  reader.child.stdout.once("data", () => reader.child.stdout.pause());
  return reader.waitFor("output", () => reader.bytes.length > 0);
}

function finish(reader, code) {
  reader.child.stdout.resume();
  return reader.exited(code);
}

test("output that nobody reads holds nothing up, and is whole once it is read", async (t) => {
  const world = new World(t);
  const folder = offline(world);
  await folder.publish(TOPIC, kilobytes(3000));
  await folder.node();
  const commands = [["export", TOPIC, "-"], ["log", TOPIC], ["--json", "tree", TOPIC], ["sub", TOPIC, "--count", "3000"]];
  const readers = await Promise.all(commands.map((args) => stalled(folder, args)));

  await folder.publish(TOPIC, kilobytes(16_000, "later"));
  await folder.publish(TOPIC, kilobytes(16_000, "last"));
  assert.ok(logSize(folder) < 20 * MIB, `the log has ${logSize(folder)} bytes`);

  const [archive, copy] = [join(world.path, "stalled.car"), offline(world)];
  writeFileSync(archive, (await finish(readers[0])).bytes);
  await copy.run(["import", archive]);
  assert.deepEqual((await copy.run(["log", TOPIC])).lines, kilobytes(3000));
});

test("an export that retention overtakes fails, and says why", async (t) => {
  const world = new World(t);
  const [author, folder] = [offline(world), offline(world)];
  await author.publish(TOPIC, kilobytes(3000));
  await folder.run(["import", "-"], { input: (await author.run(["export", TOPIC, "-"])).bytes });
  await folder.node();
  const exporter = await stalled(folder, ["export", TOPIC, "-"]);
  await folder.run(["topic", "join", TOPIC, "--retain", "300K"]);
  await until("the window", async () => (await folder.show(TOPIC)).events < 600);
  assert.match((await finish(exporter, 1)).stderr, /dropped or withdrawn.*export to a file/);
});
