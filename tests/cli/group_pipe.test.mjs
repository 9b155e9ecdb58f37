// A group's position never passes what its consumer has not read.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ALDER, numbered, until, World } from "../support/alder.mjs";

const COUNT = 1000;

async function filled(/** @type {import("node:test").TestContext} */ t, texts = numbered("event", COUNT)) {
  const world = new World(t);
  const folder = world.folder();
  folder.args = ["--offline"];
  await folder.publish("t", texts);
  /** In the script, `sub` reads for the group. Its stdin is left open, as descriptor 3. */
  const shell = (/** @type {string} */ script) =>
    world.start(["bash", "-c", `exec 3<&0; sub() { exec "$0" -d "$DIR" --offline sub --group w "$@"; }; ${script}`, ALDER], { env: { DIR: folder.path } });
  const lag = async () => (await folder.json("group", "list")).reduce((sum, position) => sum + position.lag, 0);
  return { world, folder, texts, shell, lag };
}

const READS_THREE = "{ read a; read b; read c; read go <&3; exit 1; }";

for (const args of ["", "--json", "--count 10", "--exec cat"]) {
  test(`sub ${args}: a consumer that dies leaves what it had not read`, async (t) => {
    const { folder, shell, lag } = await filled(t);
    await shell(`sub t ${args} | { read a; read b; read c; sleep 0.3; exit 1; }`).exited(1);
    assert.equal(await lag(), COUNT - 3);
    assert.equal(await folder.line("sub", "t", "--group", "w", "--count", "1"), "event 3");
  });
}

for (const end of ["--timeout", "SIGTERM", "SIGKILL"]) {
  test(`a reader that ends by ${end} leaves what is in its pipe`, async (t) => {
    const { shell, lag } = await filled(t);
    const pipeline = shell(`{ (echo $BASHPID >&2; sub t ${end === "--timeout" ? "--timeout 3" : ""}); echo ended >&2; } | ${READS_THREE}`);
    if (end !== "--timeout") process.kill(parseInt((await pipeline.waitForNote(/following/)).stderr), end);
    await pipeline.waitForNote(/ended/);
    pipeline.child.stdin.end();
    assert.ok((await lag()) >= COUNT - 3);
  });
}

test("the position follows a consumer that reads late, in the middle of a line too", async (t) => {
  const { texts, shell, lag } = await filled(t);
  const bytes = texts.slice(0, 500).join("\n").length + 1;
  const steps = [`head -c ${bytes - 1}`, "head -c 1", "cat"].map((step) => `read go <&3; ${step}`);
  const pipeline = await shell(`sub t --count ${COUNT + 1} | { ${steps.join("; ")}; }`).waitForNote(/following/);
  assert.equal(await lag(), COUNT);
  for (const left of [501, 500, 0]) {
    pipeline.child.stdin.write("\n");
    await until(`a lag of ${left}`, async () => (await lag()) === left);
  }
  await shell(`"$0" -d "$DIR" --offline pub t last`).exited();
  await pipeline.exited();
  assert.equal(await lag(), 0);
});

test("--count waits for a consumer that reads late", async (t) => {
  const { shell, lag } = await filled(t);
  const { lines } = await shell(`sub t --count 300 | { sleep 1.5; cat; }`).exited();
  assert.deepEqual([lines.length, await lag()], [300, COUNT - 300]);
});

test("--count times out if its events are never read", async (t) => {
  const { shell, lag } = await filled(t);
  const pipeline = await shell(`{ (sub t --count 5 --timeout 2); echo "exit $?" >&2; } | { exec 4<&0; read go <&3; }`).waitForNote(/exit \d/);
  pipeline.child.stdin.end();
  assert.match(pipeline.stderr, /exit 4/);
  assert.equal(await lag(), COUNT);
});

test("head takes exactly its lines up to the hundredth, and past that what it has read", async (t) => {
  const { texts, shell, lag } = await filled(t);
  const lines = [];
  for (const count of [1, 1, 7, 100]) lines.push(...(await shell(`sub t | head -${count}`).exited()).lines);
  assert.deepEqual(lines, texts.slice(0, 109));
  assert.equal(await lag(), COUNT - 109);
  await shell("sub t | head -101").exited();
  assert.ok((await lag()) < COUNT - 109 - 101);
});

test("a consumer that dies in a flood of several topics leaves each where it was", async (t) => {
  const { folder, texts, shell } = await filled(t, numbered("event", 6000));
  const others = numbered("other", 20_000);
  await folder.publish("u", others);
  await folder.publish("t", ["last"]);
  const all = [...texts, ...others, "last"];
  await shell(`sub '#' | head -c ${all.slice(0, 5000).join("\n").length + 1} >/dev/null`).exited();
  assert.deepEqual((await folder.run(["sub", "#", "--group", "w", "--count", `${all.length - 5000}`, "--timeout", "60"])).lines, all.slice(5000));
});

test("a socket that is closed unread takes no event with it", async (t) => {
  const { folder, lag } = await filled(t, numbered("x".repeat(100), COUNT));
  // A child's stdout is a Unix socket. Paused, this process reads no more than fills its stream's buffer.
  const reader = folder.start(["sub", "t", "--group", "w"]);
  reader.child.stdout.pause();
  await reader.waitForNote(/following/);
  const { bytesRead } = /** @type {import("node:net").Socket} */ (reader.child.stdout);
  reader.child.stdout.destroy();
  await once(reader.child, "exit");
  assert.ok(bytesRead < 100 * COUNT);
  assert.ok((await lag()) >= COUNT - bytesRead / 100);
});

test("a command that exits 0 has handled its event, though it read none of it", async (t) => {
  const { shell, lag } = await filled(t);
  await shell("sub t --count 5 --exec true | true").exited();
  assert.equal(await lag(), COUNT - 5);
});

test("lines for a file are on disk before the position is", async (t) => {
  const { world, shell, lag } = await filled(t);
  const [trace, file] = [join(world.path, "trace"), join(world.path, "lines")];
  await shell(`ASAN_OPTIONS=detect_leaks=0 strace -fy -e trace=fdatasync,fsync -o ${trace} "$0" -d "$DIR" --offline sub t --group w --count 5 >${file}`).exited();
  assert.match(readFileSync(trace, "utf8"), /\/lines>.*alder\.db-wal>/s);
  assert.equal(await lag(), COUNT - 5);
});
