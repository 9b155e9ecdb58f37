// A write that is reported as failed is not there afterwards, even after kill -9, unless it is reported as unknown.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { Gateway, topicPath } from "../gateway/support.mjs";
import { World, numbered } from "../support/alder.mjs";
import { DiskFaults } from "../support/disk.mjs";

const TOPIC = "@open/records";
const WARM = "@open/warm";
const LOG_SYNC = { calls: "sync", file: "*/alder.db-wal" };
const EXIT_UNKNOWN = 5;

async function nodeOnFaultyDisk(t) {
  const world = new World(t);
  const faults = new DiskFaults(world);
  const folder = world.folder();
  folder.args = ["--offline"];
  await folder.publish(TOPIC, ["before"]);
  await folder.run(["topic", "create", "owned"]);
  await folder.node([], faults.options);
  await folder.publish(TOPIC, ["beside the node"]);
  return { world, faults, folder };
}

const state = async (folder) => ({
  topics: (await folder.json("topic", "list"))
    .filter(({ topic }) => topic !== WARM)
    .map(({ topic, joined, events, retain }) => ({ topic, joined, events, retain })),
  rules: (await folder.run(["topic", "show", "owned"])).stdout.replace(/^(caught|members|copies).*\n/gm, ""),
  groups: await folder.json("group", "list"),
});

const WRITES = {
  "a publish": () => ["pub", TOPIC, "refused"],
  "a new topic": () => ["topic", "create", "refused"],
  "a change of rules": () => ["topic", "update", "owned", "--retain", "1M"],
  "a join": () => ["topic", "join", "@open/refused"],
  "an import": async (world) => {
    const [other, archive] = [world.folder(), join(world.path, "refused.car")];
    await other.publish(TOPIC, ["refused"], "--offline");
    await other.run(["export", TOPIC, archive]);
    return ["import", archive];
  },
};

for (const [what, command] of Object.entries(WRITES)) {
  for (const signal of ["SIGKILL", "SIGTERM"]) {
    test(`${what} whose sync fails is not there after ${signal}`, async (t) => {
      const { world, faults, folder } = await nodeOnFaultyDisk(t);
      const args = await command(world);
      await folder.server.stop();
      const before = await state(folder);
      await folder.node([], faults.options);
      // The first sync of a log is that of its header. No upkeep follows a join, to meet the fault in the command's place.
      await folder.run(["topic", "join", WARM]);
      faults.inject("error", { ...LOG_SYNC, count: 1 });
      assert.match((await folder.run(args, { code: 1 })).stderr, /Input\/output error/);
      await folder.server.stop(signal);
      assert.deepEqual(await state(folder), before);
    });
  }
}

test("no line overtakes one whose commit failed, so a retry keeps the order", async (t) => {
  const { faults, folder } = await nodeOnFaultyDisk(t);
  const texts = numbered("line", 30_000);
  const publish = (code) => folder.run(["pub", TOPIC, "--lines", "--id", "batch"], { input: texts.join("\n"), code });
  const stored = async () => (await folder.run(["log", TOPIC])).lines.slice(2);
  faults.inject("error", { ...LOG_SYNC, first: 1, count: 1 });
  const { lines, stderr } = await publish(1);
  assert.deepEqual(await stored(), texts.slice(0, lines.length));
  assert.match(stderr, new RegExp(`nothing after line ${lines.length + 1} was published`));
  await publish(0);
  assert.deepEqual(await stored(), texts);
});

test("an import that fails half-way says that it stored a part", async (t) => {
  const { world, faults, folder } = await nodeOnFaultyDisk(t);
  const [other, archive] = [world.folder(), join(world.path, "long.car")];
  await other.publish("@open/long", numbered("x".repeat(100_000), 100), "--offline");
  await other.run(["export", "@open/long", archive]);
  faults.inject("error", { calls: "write", file: "*/alder.db-wal", first: 70 });
  const { stderr } = await folder.run(["import", archive], { code: 1 });
  assert.match(stderr, /only part was stored/);
  await folder.server.stop("SIGKILL");
  const { events } = await folder.show("@open/long");
  assert.ok(events > 0 && events < 100, `${events} events`);
  await folder.run(["import", archive]);
  await folder.holds("@open/long", 100);
});

test("the gateway answers 500 for a write that failed, and 504 for one in doubt", async (t) => {
  const world = new World(t);
  const [faults, gateway] = [new DiskFaults(world), new Gateway(world)];
  const folder = Object.assign(gateway.folder, { options: faults.options });
  await gateway.start("--offline");
  const post = (text) => [topicPath(TOPIC, "/events"), { ...gateway.owner, body: { text } }];
  await gateway.ok(...post("before"));
  faults.inject("error", { ...LOG_SYNC, count: 1 });
  await gateway.refuses(500, /Input\/output error/, ...post("refused"));
  faults.inject("error", LOG_SYNC);
  await gateway.refuses(504, /unknown whether/, ...post("in doubt"));
  await folder.server.stop("SIGKILL");
  assert.ok(!(await folder.run(["log", TOPIC])).lines.includes("refused"));
});

test("a file that is in place, but whose folder cannot be synced, is reported as unknown", async (t) => {
  const { faults, folder } = await nodeOnFaultyDisk(t);
  faults.inject("error", { calls: "sync", file: "*.new" });
  await folder.run(["id", "new", "refused"], { ...faults.options, code: 1 });
  assert.doesNotMatch((await folder.run(["id", "list"])).stdout, /refused/);
  faults.inject("error", { calls: "sync", file: "*/identities" });
  await folder.run(["id", "new", "doubtful"], { ...faults.options, code: EXIT_UNKNOWN });
});

test("a node whose leave has failed goes on following the topic", async (t) => {
  const world = new World(t);
  const [faults, peer, folder] = [new DiskFaults(world), await world.node(), world.folder()];
  await peer.publish(TOPIC, ["before"]);
  await folder.node(["--peer", peer.address], faults.options);
  await folder.run(["sync", TOPIC]);
  faults.inject("error", { calls: "write", file: "*/alder.db-wal" });
  await folder.run(["topic", "leave", TOPIC, "--purge"], { code: 1 });
  faults.end();
  await peer.publish(TOPIC, ["after"]);
  await folder.holds(TOPIC, 2);
});

test("a publish that cannot be taken back is reported as unknown, and its id settles it", async (t) => {
  const { faults, folder } = await nodeOnFaultyDisk(t);
  faults.inject("error", LOG_SYNC);
  const publish = ["pub", TOPIC, "in doubt", "--id", "once"];
  assert.match((await folder.run(publish, { code: EXIT_UNKNOWN })).stderr, /unknown whether this was stored.*Input\/output error/);
  await folder.server.stop("SIGKILL");
  await folder.run(publish);
  assert.deepEqual((await folder.run(["log", TOPIC])).lines, ["before", "beside the node", "in doubt"]);
});

for (const args of [["pub", TOPIC, "in doubt"], ["topic", "create", "doubtful"], ["topic", "leave", TOPIC, "--purge"]]) {
  test(`${args.slice(0, 2).join(" ")} does not report a failure for what a host stored before it died`, async (t) => {
    const { faults, folder } = await nodeOnFaultyDisk(t);
    const heir = new DiskFaults(folder.world);
    if (args[0] === "pub") heir.inject("error", { file: "*/alder.db-wal" });
    faults.inject("kill", LOG_SYNC);
    const { code, stderr } = await folder.run(args, { ...heir.options, code: null });
    await folder.server.exited(null);
    assert.ok(code === 0 || (code === EXIT_UNKNOWN && /unknown whether/.test(stderr)), `exit ${code}: ${stderr}`);
  });
}
