// Runs the built command for a test: real processes, real folders, loopback only. All of it ends with the test.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const SOURCE = fileURLToPath(new URL("../..", import.meta.url));
export const BUILD = resolve(process.env.ALDER_BUILD ?? join(SOURCE, "build"));
/** ALDER_COMMAND names another release's command, to record its files or to see that a test fails on it. */
export const ALDER = process.env.ALDER_COMMAND ?? join(BUILD, "alder");
export const SOAK = Boolean(process.env.ALDER_SOAK);
export const SANITIZED = Boolean(process.env.ALDER_SANITIZE);
/** Run options that cap a process's CPU time and memory. A sanitizer maps terabytes, so under one only the time. */
export const caps = (cpuSeconds = 10) => ({ prefix: ["prlimit", ...(SANITIZED ? [`--cpu=${6 * cpuSeconds}`] : [`--cpu=${cpuSeconds}`, `--data=${256 << 20}`])] });

/** Only a bound on a test that is already failing, so it is generous enough for a loaded machine. */
const PATIENCE_MS = SOAK ? 600_000 : 180_000;
const SANITIZER_REPORT = /ERROR: \w+Sanitizer|WARNING: ThreadSanitizer|runtime error: |Assertion `.*' failed/;

/**
 * @typedef {import("node:test").TestContext} TestContext
 * @typedef {object} RunOptions
 * @property {string | Buffer} [input] All of stdin. Without it, run() gives an empty stdin and start() an open one.
 * @property {Record<string, string>} [env] Added to the environment.
 * @property {string[]} [prefix] A command to run it under, such as ["ip", "netns", "exec", "a"].
 * @property {number | null} [code] The exit code that run() expects: 0 by default, null for any.
 */

/**
 * Polls until the condition gives something truthy, and returns that.
 * @template T
 * @param {string | (() => string)} what
 * @param {() => T | Promise<T>} condition
 */
export async function until(what, condition, patienceMs = PATIENCE_MS) {
  const deadline = performance.now() + patienceMs;
  for (let delayMs = 5; ; delayMs = Math.min(delayMs * 1.5, 250)) {
    const result = await condition();
    if (result) return result;
    if (performance.now() > deadline) assert.fail(`gave up waiting for ${typeof what === "string" ? what : what()}`);
    await pause(delayMs);
  }
}

/** The path of some public test data; where it is absent, marks the test skipped and gives null. */
export function fixture(/** @type {TestContext} */ t, /** @type {string} */ relative) {
  const path = join(process.env.ALDER_FIXTURES ?? join(SOURCE, "../shared/fixtures"), relative);
  if (existsSync(path)) return path;
  t.skip(`no public test data at ${path}`);
  return null;
}

/** Seeded whole numbers: `below(n)` is from 0 to n - 1. */
export function seeded(/** @type {number} */ seed) {
  let state = seed;
  return (/** @type {number} */ bound) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}

/** `count` lines of input: "prefix 0", "prefix 1" and so on. */
export function numbered(/** @type {string} */ prefix, /** @type {number} */ count) {
  return Array.from({ length: count }, (_, i) => `${prefix} ${i}`);
}

/** A child process, and what it has printed so far. */
export class Process {
  /** @type {Buffer[]} */
  #chunks = [];
  stderr = "";
  ended = false;
  /** @type {number | null} */
  code = null;

  constructor(/** @type {string[]} */ argv, /** @type {RunOptions} */ { input, env } = {}) {
    this.argv = argv;
    this.child = spawn(argv[0], argv.slice(1), { env: { ...process.env, ...env } });
    this.child.stdout.on("data", (chunk) => this.#chunks.push(chunk));
    this.child.stderr.setEncoding("utf8").on("data", (text) => (this.stderr += text));
    this.child.stdin.on("error", () => {}); // It may exit without reading all of its input.
    if (input !== undefined) this.child.stdin.end(input);
    this.closed = once(this.child, "close").then(([code]) => Object.assign(this, { code, ended: true }));
  }

  get bytes() {
    if (this.#chunks.length !== 1) this.#chunks = [Buffer.concat(this.#chunks)];
    return this.#chunks[0];
  }

  get stdout() {
    return this.bytes.toString();
  }

  /** The complete lines of stdout. */
  get lines() {
    return this.stdout.split("\n").slice(0, -1);
  }

  get json() {
    return this.lines.map((line) => JSON.parse(line));
  }

  toString() {
    return `${this.argv.join(" ").slice(0, 400)}\n${this.stderr.slice(-4000)}`;
  }

  /** Waits for a condition on this process, and fails at once if it ends first. */
  async waitFor(/** @type {string} */ what, /** @type {() => unknown} */ condition) {
    await until(() => `${what} from ${this}`, () => condition() || this.ended);
    assert.ok(condition(), `exit ${this.code} before ${what} from ${this}`);
    return this;
  }

  waitForLines(/** @type {number} */ count) {
    return this.waitFor(`${count} lines`, () => this.lines.length >= count);
  }

  waitForNote(/** @type {RegExp} */ pattern) {
    return this.waitFor(`${pattern}`, () => pattern.test(this.stderr));
  }

  /** Waits for its end, and checks the exit code unless that is null. */
  async exited(/** @type {number | null} */ code = 0) {
    await Promise.race([this.closed, pause(PATIENCE_MS, null, { ref: false })]);
    assert.ok(this.ended, `still running: ${this}`);
    if (code !== null) assert.equal(this.code, code, `exit ${this.code ?? this.child.signalCode}, not ${code}: ${this}`);
    return this;
  }

  /** Returns once every thread has stopped, which on a busy machine is well after the signal. */
  async suspend() {
    this.child.kill("SIGSTOP");
    const tasks = `/proc/${this.child.pid}/task`;
    await until("its suspension", () => readdirSync(tasks).every((id) => /\) T /.test(readFileSync(`${tasks}/${id}/stat`, "utf8"))));
  }

  stop(/** @type {NodeJS.Signals} */ signal = "SIGTERM") {
    this.child.kill(signal);
    return this.exited(null);
  }
}

/** One data folder, and the commands run on it. */
export class Folder {
  /** Where its `alder node` listens, once started. */
  address = "";
  /** Arguments and options for every command. @type {string[]} */
  args = [];
  /** @type {RunOptions} */
  options = {};

  constructor(/** @type {World} */ world, /** @type {string} */ path) {
    this.world = world;
    this.path = path;
  }

  start(/** @type {string[]} */ args, /** @type {RunOptions} */ options = {}) {
    const all = { ...this.options, ...options };
    return this.world.start([...(all.prefix ?? []), ALDER, "-d", this.path, ...this.args, ...args], all);
  }

  run(/** @type {string[]} */ args, /** @type {RunOptions} */ options = {}) {
    return this.start(args, { input: "", ...options }).exited(options.code);
  }

  /** The first line that a command prints. */
  async line(/** @type {string[]} */ ...args) {
    return (await this.run(args)).lines[0];
  }

  /** The objects that a command prints under --json. */
  async json(/** @type {string[]} */ ...args) {
    return (await this.run(["--json", ...args])).json;
  }

  /** Publishes each text as an event, and gives the CIDs. */
  async publish(/** @type {string} */ topic, /** @type {string[]} */ texts, /** @type {string[]} */ ...args) {
    return (await this.run(["pub", topic, "--lines", ...args], { input: `${texts.join("\n")}\n` })).lines;
  }

  /** The replay as every node must show it: without this node's own cursors and times left. */
  async log(/** @type {string} */ topic) {
    const events = await this.json("log", topic);
    for (const event of events) for (const local of ["cursor", "expires_in_ms"]) delete event[local];
    return events;
  }

  async show(/** @type {string} */ topic) {
    return (await this.json("topic", "show", topic))[0];
  }

  /** Waits until its replay of the topic has `count` events. */
  async holds(/** @type {string} */ topic, /** @type {number} */ count, /** @type {number=} */ patienceMs) {
    let shown;
    const enough = async () => {
      shown = (await this.run(["--json", "topic", "show", topic], { code: null })).json[0];
      return shown?.events === count;
    };
    await until(() => `${count} events in ${this.path}: ${JSON.stringify(shown)}\n${this.server}`, enough, patienceMs);
  }

  /** Starts `alder node`, on a free port unless told otherwise, and waits until it is ready. `ready` is its first line. */
  async node(/** @type {string[]} */ args = [], /** @type {RunOptions} */ options = {}) {
    const placed = ["--listen", "--lan", "--offline"].some((flag) => args.includes(flag) || this.args.includes(flag));
    this.server = this.start(["--json", "node", ...(placed ? [] : ["--listen", "127.0.0.1:0"]), ...args], options);
    this.ready = (await this.server.waitForLines(1)).json[0];
    this.address = this.ready.listen;
    return this.server;
  }
}

/** A test's folders and processes. `const world = new World(t)`. */
export class World {
  /** @type {Process[]} */
  #processes = [];
  /** @type {(() => unknown)[]} */
  #cleanups = [];
  #folders = 0;
  path = mkdtempSync(join(tmpdir(), "alder-test-"));

  /** Without a test, call close() yourself. */
  constructor(/** @type {TestContext=} */ t) {
    t?.after(() => this.close());
  }

  folder(name = `n${this.#folders++}`) {
    return new Folder(this, join(this.path, name));
  }

  /** A new folder with `alder node` running on it. */
  async node(/** @type {string[]} */ ...args) {
    const folder = this.folder();
    await folder.node(args);
    return folder;
  }

  /** Starts any program. */
  start(/** @type {string[]} */ argv, /** @type {RunOptions} */ options = {}) {
    const started = new Process(argv, options);
    this.#processes.push(started);
    return started;
  }

  run(/** @type {string[]} */ argv, /** @type {RunOptions} */ options = {}) {
    return this.start(argv, { input: "", ...options }).exited(options.code);
  }

  /** Runs after the processes have ended, the last added first. */
  onClose(/** @type {() => unknown} */ cleanup) {
    this.#cleanups.unshift(cleanup);
  }

  /** Ends processes politely, so that a sanitizer can report, and fails if any did or if any crashed. */
  async close() {
    const running = this.#processes.filter((each) => !each.ended);
    for (const { child } of running) {
      child.stdout.resume();
      child.kill("SIGCONT");
      child.kill("SIGTERM");
    }
    const stopped = await Promise.allSettled(running.map((each) => each.exited(null)));
    for (const { child } of running) child.kill("SIGKILL");
    for (const cleanup of this.#cleanups) await cleanup();
    rmSync(this.path, { recursive: true, force: true });
    for (const result of stopped) if (result.status === "rejected") throw result.reason;
    for (const each of this.#processes) {
      const crashed = SANITIZER_REPORT.test(each.stderr) || /SIG(SEGV|ABRT|BUS|ILL|FPE)/.test(`${each.child.signalCode}`);
      assert.ok(!crashed, `crashed: ${each.argv.join(" ")}\n${each.stderr}`);
    }
  }
}

/** Waits until every folder holds `count` events, checks that their replays are identical, and gives the replay. */
export async function sameLog(/** @type {Folder[]} */ folders, /** @type {string} */ topic, /** @type {number} */ count) {
  for (const folder of folders) await folder.holds(topic, count);
  const [first, ...others] = await Promise.all(folders.map((folder) => folder.log(topic)));
  assert.equal(first.length, count);
  for (const other of others) assert.deepEqual(other, first);
  return first;
}

/** Run options under which the wall clock reads as libfaketime's `time` says, such as "-1h" or "@2099-01-01 00:00:00". */
export function withClock(/** @type {string} */ time) {
  // The faketime command would stand between a test and the process that it signals, and it fails if an earlier process
  // with its id left a semaphore behind. So only its library is used; the loader expands $LIB.
  const library = "/usr/$LIB/faketime/libfaketimeMT.so.1";
  const year = execFileSync("date", ["+%Y"], { encoding: "utf8", env: { ...process.env, LD_PRELOAD: library, FAKETIME: "@2099-06-01 00:00:00" } });
  assert.equal(year, "2099\n", "libfaketime is not installed");
  const sanitizer = { ASAN_OPTIONS: "verify_asan_link_order=0" };
  return { env: { LD_PRELOAD: library, FAKETIME: time, FAKETIME_DONT_FAKE_MONOTONIC: "1", ...sanitizer } };
}

/** A folder whose commands never touch the network, in a world of its own. */
export function offlineFolder(/** @type {import("node:test").TestContext} */ t) {
  return Object.assign(new World(t).folder(), { args: ["--offline"] });
}

/** Run options that load tests/preload/NAME.c into the process, with that environment. */
export function withPreload(/** @type {string} */ name, /** @type {Record<string, string>} */ env = {}) {
  return { env: { LD_PRELOAD: join(BUILD, "tests", `${name}.so`), ASAN_OPTIONS: "verify_asan_link_order=0", ...env } };
}
