// One mixed workload on real processes, with a fault at one of its writes, syncs or renames. ALDER_SEED picks a
// sample of the cases. ALDER_CASES names them instead, as "kill:12 full:40" or "all".
import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { SANITIZED, World, numbered, seeded, until } from "../support/alder.mjs";
import { DiskFaults } from "../support/disk.mjs";

const [TOPIC, WINDOW, DOOMED] = ["@open/records", "@open/window", "@open/doomed"];
const EXIT_UNKNOWN = 5;
/** The lasting ones end with the step of the workload that meets them. */
const FAULTS = {
  error: { fault: "error", count: 1 },
  errors: { fault: "error" },
  full: { fault: "full" },
  stall: { fault: "stall", count: 1 },
  kill: { fault: "kill", count: 1 },
};
const WINDOW_TEXTS = numbered("w".repeat(40_000), 12);

/** Runs commands under the faults, and keeps what each said of its writes. */
class Workload {
  /** What must be there, what must not, and what may be. @type {Map<string, "done" | "failed" | "unknown">} */
  outcomes = new Map();
  /** @type {string[]} */
  delivered = [];

  constructor(world, faults, first, archive) {
    Object.assign(this, { world, faults, first, archive });
    this.folder = Object.assign(world.folder("data"), { args: ["--offline"], options: faults.options });
    this.copy = Object.assign(world.folder("copy"), { args: ["--offline"] });
  }

  async startNode() {
    const node = this.folder.start(["--json", "node"]);
    await until(() => `${node}`, () => node.lines.length > 0 || node.ended);
    this.node = node;
  }

  /** A later commit would overwrite what a failed one left in the log, so the node gets no chance to make one. */
  async ended(command) {
    await command.exited(null);
    const { code } = command;
    if (code !== 0) assert.ok(this.faults.trace.length > this.first, `failed before the fault: ${command}`);
    if (code !== 0 && this.node) await this.node.stop("SIGKILL");
    if (this.faults.trace.length > this.first) this.faults.end();
    if (code !== 0 && this.node) await this.startNode();
    return code === 0 ? "done" : code === null || code === EXIT_UNKNOWN ? "unknown" : "failed";
  }

  async write(name, args, input = "") {
    this.outcomes.set(name, await this.ended(this.folder.start(args, { input })));
  }

  publish(text, ...args) {
    return this.write(text, ["pub", TOPIC, text, ...args]);
  }

  /** Sends each line once the one before is answered, so that a failure is that of one line. */
  async stream(texts, betweenLines) {
    const pub = this.folder.start(["pub", TOPIC, "--lines"]);
    for (const [i, text] of texts.entries()) {
      if (i > 0) await betweenLines();
      pub.child.stdin.write(`${text}\n`);
      await until(() => `${pub}`, () => pub.lines.length > i || pub.ended);
      this.outcomes.set(text, pub.lines.length > i ? "done" : await this.ended(pub));
      if (pub.ended) return;
    }
    pub.child.stdin.end();
    await this.ended(pub);
  }

  async consume() {
    const isDue = ([name, outcome]) => name.startsWith("event") && outcome === "done" && !this.delivered.includes(name);
    if (![...this.outcomes].some(isDue)) return;
    const sub = this.folder.start(["sub", TOPIC, "--group", "workers", "--count", "1"], { input: "" });
    await this.ended(sub);
    this.delivered.push(...sub.lines);
  }

  async run() {
    await this.publish("event in a new folder");
    await this.consume();
    await this.write("doomed", ["pub", DOOMED], "d".repeat(300_000));
    await this.write("window", ["topic", "join", WINDOW, "--retain", "200K"]);
    await this.startNode();
    await this.write("create", ["topic", "create", "owned"]);
    await this.publish("event beside a node");
    await this.write("import", ["import", this.archive]);
    if (this.outcomes.get("create") === "done") await this.write("update", ["topic", "update", "owned", "--retain", "7M"]);
    await this.consume();
    this.beforeBackup = new Map(this.outcomes);
    await this.write("backup", ["backup", this.copy.path]);
    await this.stream(["event before a change of host", "event after a change of host"], () => this.node.stop("SIGKILL"));
    await this.node.stop("SIGKILL");
    this.node = null;
    if (this.outcomes.get("doomed") === "done") await this.write("purge", ["topic", "leave", DOOMED, "--purge"]);
    await this.publish("event at the end");
    await this.consume();
  }
}

async function replay(folder, topic) {
  const { code, lines, stderr } = await folder.run(["log", topic], { code: null });
  assert.ok(code === 0 || /does not hold|holds nothing/.test(stderr), stderr);
  return lines;
}

function assertAsReported(outcomes, name, isThere) {
  const outcome = outcomes.get(name) ?? "failed";
  if (outcome !== "unknown") assert.equal(isThere, outcome === "done", `"${name}" was reported as ${outcome}`);
}

async function assertHolds(folder, outcomes) {
  await folder.run(["verify"]);
  const events = await replay(folder, TOPIC);
  const sent = [...outcomes.keys()].filter((name) => name.startsWith("event"));
  assert.deepEqual(events, sent.filter((text) => events.includes(text)), "only what was sent, once and in order");
  for (const text of sent) assertAsReported(outcomes, text, events.includes(text));

  const window = await replay(folder, WINDOW);
  assertAsReported(outcomes, "import", window.length > 0);
  assert.deepEqual(window, WINDOW_TEXTS.slice(WINDOW_TEXTS.length - window.length));
  const [owned] = (await folder.run(["--json", "topic", "show", "owned"], { code: null })).json;
  assertAsReported(outcomes, "create", Boolean(owned?.descriptor));
  assertAsReported(outcomes, "update", Boolean(owned?.retain?.bytes));
  const doomed = (await replay(folder, DOOMED)).length > 0;
  assertAsReported(outcomes, outcomes.has("purge") ? "purge" : "doomed", outcomes.has("purge") !== doomed);
  return events;
}

async function assertSound({ folder, copy, outcomes, beforeBackup, delivered }) {
  folder.options = {};
  const events = await assertHolds(folder, outcomes);

  await folder.publish(TOPIC, ["the end"]);
  const rest = folder.start(["sub", TOPIC, "--group", "workers"]);
  await rest.waitFor("the last event", () => rest.lines.includes("the end"));
  assert.deepEqual([...new Set([...delivered, ...rest.lines])], [...events, "the end"], "the group skips nothing");
  if (outcomes.get("window") === "done") await until("retention", async () => (await replay(folder, WINDOW)).length <= 5);

  if (outcomes.get("backup") !== "done" && (!existsSync(copy.path) || !readdirSync(copy.path).includes("alder.db"))) return;
  assert.notEqual(outcomes.get("backup"), "failed", "a backup that failed leaves no database");
  await assertHolds(copy, beforeBackup);
  assert.equal(await copy.line("id"), await folder.line("id"));
}

/** Gives the calls that the workload made before the fault ended. */
async function play(archive, fault, first) {
  const world = new World();
  const faults = new DiskFaults(world);
  const workload = new Workload(world, faults, first, archive);
  try {
    faults.inject(fault.fault, { first, count: fault.count });
    await workload.run();
    const { trace } = faults;
    await assertSound(workload);
    return trace;
  } catch (error) {
    throw new Error(`at "${faults.trace[first]}", with ${JSON.stringify([...workload.outcomes])}`, { cause: error });
  } finally {
    await world.close();
  }
}

function chooseCases(t, callCount) {
  const all = Object.keys(FAULTS).flatMap((name) => Array.from({ length: callCount }, (_, call) => `${name}:${call}`));
  t.diagnostic(`${all.length} cases: ${Object.keys(FAULTS).length} faults at ${callCount} calls`);
  const named = process.env.ALDER_CASES;
  if (named) return named === "all" ? all : named.split(" ");
  const seed = Number(process.env.ALDER_SEED ?? 1);
  t.diagnostic(`ALDER_SEED=${seed}`);
  const below = seeded(seed);
  return Object.keys(FAULTS).flatMap((name) => Array.from({ length: SANITIZED ? 2 : 4 }, () => `${name}:${below(callCount)}`));
}

test("whichever write, sync or rename goes wrong, every answer stays true", async (t) => {
  const author = Object.assign(new World(t).folder(), { args: ["--offline"] });
  const archive = join(author.world.path, "window.car");
  for (const text of WINDOW_TEXTS) await author.publish(WINDOW, [text]);
  await author.run(["export", WINDOW, archive]);

  const calls = await play(archive, { fault: "none" }, 1e9);
  for (const call of ["write alder.db-wal", "sync alder.db-wal", "write alder.db", "sync alder.db", "rename clock"]) assert.ok(calls.includes(call), call);
  for (const name of chooseCases(t, calls.length)) {
    const [fault, first] = name.split(":");
    await t.test(name, () => play(archive, FAULTS[fault], Number(first)));
  }
});
