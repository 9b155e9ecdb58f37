// The commands that `sub --exec` runs: their end, retries, and dead letters.
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { World, offlineFolder, until } from "../support/alder.mjs";

const [ORDERS, FAILED] = ["@open/orders", "@open/failed"];
const isRunning = (pid) => {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
};
/** Prints the ids of the warden, the shell, a child, and an orphan in a session of its own. None heeds SIGTERM. */
const FAMILY = 'trap "" TERM; echo $PPID; echo $$; sleep 600 & echo $!; (setsid sleep 600 & echo $!); wait';

test("after kill -9 of a reader its handler dies whole, and the standby waits for that", async (t) => {
  const folder = offlineFolder(t);
  await folder.node();
  await folder.publish(ORDERS, ["one"]);
  const first = await folder.start(["sub", ORDERS, "--group", "g", "--exec", FAMILY]).waitForLines(4);
  const [warden, ...family] = first.lines;
  assert.doesNotMatch(readFileSync(`/proc/${warden}/cmdline`, "utf8"), /alder|sub/);
  const survivors = `for pid in ${family.join(" ")}; do test -e /proc/$pid && echo $pid; done; cat`;
  const standby = await folder.start(["sub", ORDERS, "--group", "g", "--count", "1", "--exec", survivors]).waitForNote(/following/);

  // The reader's death resumes a suspended warden, so only a tracer can hold one up.
  const tracer = folder.world.start(["strace", "-p", warden, "-e", "trace=kill", "-e", "inject=kill:delay_enter=100ms"]);
  await until("strace", () => /attached/.test(tracer.stderr) || tracer.ended);
  await first.stop("SIGKILL");
  assert.deepEqual((await standby.exited()).lines, ["one"]);
});

test("a handler is killed if its warden is, and the event comes again", async (t) => {
  const folder = offlineFolder(t);
  await folder.publish(ORDERS, ["one"]);
  const sub = await folder.run(["sub", ORDERS, "--group", "g", "--exec", "sleep 600 & sleep 0.2; kill -9 $PPID; wait"], { code: 1 });
  assert.match(sub.stderr, /was killed/);
  assert.equal((await folder.json("group", "list"))[0].lag, 1);
});

test("a stop waits for all that the handler started, and what a finished one left behind runs on", async (t) => {
  const folder = offlineFolder(t);
  const tidied = join(folder.world.path, "tidied");
  await folder.publish(ORDERS, ["one"]);
  const tidy = `(trap 'sleep 0.3; touch ${tidied}; exit' TERM; echo ready; exec >&- 2>&-; while :; do sleep 0.1; done) & wait`;
  await (await folder.start(["sub", ORDERS, "--exec", tidy]).waitForLines(1)).stop();
  assert.ok(existsSync(tidied));

  const daemon = "sleep 600 >/dev/null & echo $!";
  const [pid] = (await folder.run(["sub", ORDERS, "--count", "1", "--dead-letter", FAILED, "--exec", daemon])).lines;
  assert.ok(isRunning(pid));
  process.kill(Number(pid));
});

test("retries pause for longer each time, and without a dead letter the last failure stops the group", async (t) => {
  const folder = offlineFolder(t);
  await folder.publish(ORDERS, ["3", "9"]);
  const args = ["sub", ORDERS, "--group", "g", "--retries", "3", "--backoff", "20", "--exec"];
  const sub = await folder.run([...args, 'read n; echo "$n $ALDER_TRY $(date +%s%3N)"; test $ALDER_TRY = $n'], { code: 1 });
  const tries = sub.lines.map((line) => line.split(" "));
  assert.deepEqual(tries.map(([n, number]) => `${n}.${number}`), ["3.1", "3.2", "3.3", "9.1", "9.2", "9.3", "9.4"]);
  for (const [i, pause] of [20, 40, 80].entries()) assert.ok(tries[4 + i][2] - tries[3 + i][2] >= pause - 1);
  assert.equal((await folder.json("group", "list"))[0].lag, 1);

  const pausing = await folder.start(["sub", ORDERS, "--group", "g", "--retries", "1", "--backoff", "1h", "--exec", "false"]).waitForNote(/trying again/);
  assert.equal((await pausing.stop()).code, 0);
  assert.equal((await folder.json("group", "list"))[0].lag, 1);
});

test("a dead letter has the event, says why and from where, and is written once", async (t) => {
  const folder = offlineFolder(t);
  const payload = Buffer.from([0, 255, 10, 1]);
  const headers = ["--header", "key=c9", "--header", "dead-letter-exit=old"];
  const [cid] = (await folder.run(["pub", ORDERS, "--subject", "a/b", "--ttl", "1h", ...headers], { input: payload })).lines;
  await folder.publish(ORDERS, ["good"]);
  const command = "grep -a good || { head -c 3000 /dev/zero; printf 'é \\377 no stock %s' $$; exit 7; } >&2";
  const args = ["sub", ORDERS, "--group", "g", "--count", "2", "--retries", "1", "--backoff", "0", "--dead-letter", FAILED, "--exec", command];
  const sub = await folder.run(args);
  assert.deepEqual(sub.lines, ["good"]);
  assert.match(sub.stderr, /no stock[^]*trying again[^]*no stock[^]*gone to @open\/failed/);
  assert.equal((await folder.json("group", "list"))[0].lag, 0);

  await folder.run(["group", "reset", "g"]); // As after a crash between the letter and the acknowledgement.
  await folder.run(args);
  const [letter, ...more] = await folder.json("log", FAILED);
  assert.deepEqual(more, []);
  assert.deepEqual((await folder.run(["log", FAILED, "--raw"])).bytes, payload);
  assert.equal(letter.subject, "a/b");
  assert.ok(letter.expires_in_ms <= 3_600_000);
  const { "dead-letter-stderr": stderr, ...rest } = letter.headers;
  assert.match(stderr, /^\?{1000,1020}é \? no stock \d+$/);
  assert.deepEqual(rest, {
    key: "c9",
    "dead-letter-topic": ORDERS,
    "dead-letter-cid": cid,
    "dead-letter-author": await folder.line("id"),
    "dead-letter-group": "g",
    "dead-letter-reason": "the --exec command exited with 7",
    "dead-letter-exit": "7",
    "dead-letter-tries": "2",
  });
});

test("an event at every limit, and one with a file, become dead letters too", async (t) => {
  const folder = offlineFolder(t);
  const file = join(folder.world.path, "scan");
  writeFileSync(file, "12345");
  await folder.run(["pub", ORDERS, "--header", `big=${"x".repeat(65500)}`], { input: Buffer.alloc(8 << 20) });
  await folder.run(["pub", ORDERS, "scan", "--file", file]);
  await folder.run(["sub", ORDERS, "--count", "2", "--dead-letter", FAILED, "--exec", "false"]);
  const [large, scan] = await folder.json("log", FAILED);
  assert.equal(large.headers["dead-letter-omitted"], "headers");
  assert.equal(scan.headers["dead-letter-file-size"], "5");
  assert.equal((await folder.run(["fetch", scan.headers["dead-letter-cid"]])).stdout, "12345");
});

test("dead letters go neither in a circle, nor nowhere, nor to more readers", async (t) => {
  const world = new World(t);
  const folder = Object.assign(world.folder(), { args: ["--offline"] });
  const other = await world.folder().line("id");
  for (const rules of [["secret", "--private"], ["narrow", "--private"], ["wide", "--reader", other], ["fleeting", "--ephemeral"]])
    await folder.run(["topic", "create", ...rules]);
  await folder.publish("secret", ["one"]);
  const sub = (topic, to, code) => folder.run(["sub", topic, "--count", "1", "--exec", "false", "--dead-letter", to], { code });
  for (const [topic, to, code, why] of [
    ["secret", FAILED, 3, /no other readers/],
    ["secret", "wide", 3, /no other readers/],
    ["secr*", FAILED, 3, /no other readers/],
    ["secret", "secret", 2, /that they come from/],
    ["#", "narrow", 2, /matches that topic/],
    ["secret", "fleeting", 2, /ephemeral/],
    [ORDERS, `@${other}/absent`, 1, /rules/],
  ])
    assert.match((await sub(topic, to, code)).stderr, why);
  await sub("secret", "narrow", 0);
  assert.equal((await folder.log("narrow")).length, 1);
  for (const option of [["--retries", "1"], ["--dead-letter", FAILED]]) await folder.run(["sub", ORDERS, ...option], { code: 2 });
});
