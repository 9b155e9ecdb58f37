// --timeout ends every command, whatever it waits for. Each obstacle here lasts for ever, so ending at all is the test.
import assert from "node:assert/strict";
import { closeSync, constants, openSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ALDER, World, numbered, withPreload } from "../support/alder.mjs";

const NEWS = "@open/news";
const TIMEOUT = ["--timeout", "0.5"];

/** The arguments for every command that has a data folder, or does long work without one. */
function everyCommand(world, { cid, peer, archive }) {
  const own = (name) => join(world.path, `${name}-${Math.random()}`);
  return {
    pub: [NEWS, "hi"], sub: [NEWS], log: [NEWS], sync: [NEWS], tree: [NEWS], get: [cid],
    "topic create": ["mine"], "topic update": ["ours", "--retain", "1G"], "topic show": [NEWS], "topic list": [],
    "topic join": ["@open/other"], "topic leave": ["@open/spare"], "topic invite": [NEWS],
    "group list": [], "group reset": ["g"], "group delete": ["h"],
    id: [], "id new": ["second"], "id list": [], "id export": [], "id import": ["third"],
    "contact add": ["bob", peer], "contact list": [], "contact remove": ["carol"],
    "contact block": [peer], "contact unblock": [peer], "contact blocked": [],
    node: [], status: [], peers: [], "peers forget": [], request: ["shout", "hi"], reply: ["shout"],
    "token create": [], "token list": [], "token revoke": ["0123456789abcdef"],
    export: [NEWS, own("export")], import: [archive], verify: ["--repair"], backup: [own("backup")],
  };
}

async function usedFolder(world) {
  const folder = world.folder();
  const [cid] = await folder.publish(NEWS, ["first"]);
  await folder.run(["topic", "create", "ours"]);
  await folder.run(["topic", "join", "@open/spare"]);
  for (const group of ["g", "h"]) await folder.run(["sub", NEWS, "--group", group, "--count", "1"]);
  const archive = join(world.path, "news.car");
  await folder.run(["export", NEWS, archive]);
  return { folder, cid, archive, peer: await world.folder().line("id") };
}

/** Runs every command at once, with a stdin that stays open, and gives the names of those that timed out. */
async function runAll(world, used, args = [], options = {}) {
  const commands = Object.entries(everyCommand(world, used));
  const started = commands.map(([name, rest]) => used.folder.start([...name.split(" "), ...rest, ...TIMEOUT, ...args], options));
  for (const each of started) {
    await each.exited(null);
    if (each.code === 4) assert.match(each.stderr, /timed out/, `${each}`);
    assert.doesNotMatch(each.stderr, /is locked by|has not answered for|Interrupted system call/, `${each}`);
  }
  return commands.filter((_, i) => started[i].code === 4).map(([name]) => name);
}

function assertIncludes(names, wanted) {
  assert.deepEqual(wanted.filter((name) => !names.includes(name)), []);
}

const WRITERS = ["pub", "sync", "request", "topic create", "topic update", "topic join", "topic leave", "import"];

test("with the node suspended", async (t) => {
  const world = new World(t);
  const used = await usedFolder(world);
  await (await used.folder.node()).suspend();
  assertIncludes(await runAll(world, used), [...WRITERS, "group reset", "status", "peers", "topic show"]);
});

test("with the folder's locks held", async (t) => {
  const world = new World(t);
  const used = await usedFolder(world);
  const hold = (name) => ["flock", "--no-fork", join(used.folder.path, name)];
  await world.start([...hold("lock"), ...hold("tokens.lock"), "sh", "-c", "echo held; exec cat"]).waitForLines(1);
  assertIncludes(await runAll(world, used), [...WRITERS, "group reset", "token create", "token revoke"]);
});

test("with a resolver that never answers", async (t) => {
  const world = new World(t);
  const used = await usedFolder(world);
  assertIncludes(await runAll(world, used, ["--listen", "slow.test:0"], withPreload("resolver")), WRITERS);
  await used.folder.run(["node", "--http", "slow.test:0", ...TIMEOUT], { ...withPreload("resolver"), code: 4 });
  await used.folder.run(["sync", NEWS, "--peer", "slow.test", ...TIMEOUT], { ...withPreload("resolver"), code: 4 });
});

test("with the node suspended while they wait", async (t) => {
  const world = new World(t);
  const folder = await world.node();
  const handler = await folder.start(["reply", "shout", "--exec", "echo asked >&2; exec sleep 600"]).waitForNote(/handling/);
  const pub = folder.start(["pub", NEWS, "--lines", "--timeout", "5"]);
  pub.child.stdin.write("one\n");
  await pub.waitForLines(1);
  const request = folder.start(["request", "shout", "hi", "--timeout", "5"]);
  const sync = folder.start(["sync", NEWS, "--timeout", "5"]);
  await handler.waitForNote(/asked/);
  await folder.server.suspend();
  pub.child.stdin.end("two\n");
  assert.match((await pub.exited(4)).stderr, /1 event unconfirmed/);
  assert.match((await request.exited(4)).stderr, /no answer from 'shout'/);
  await sync.exited(4);
});

test("with an output that nobody reads, an input that nobody writes, or a child that will not end", async (t) => {
  const world = new World(t);
  const folder = await world.node();
  await folder.publish(NEWS, numbered("x".repeat(100), 3000));
  const [full, unread, unwritten] = ["full", "unread", "unwritten"].map((name) => join(world.path, name));
  await world.run(["mkfifo", full, unread, unwritten]);
  const reader = openSync(full, constants.O_RDONLY | constants.O_NONBLOCK);
  world.onClose(() => closeSync(reader));
  const lines = [
    `alder log ${NEWS} > ${full}`,
    `alder log ${NEWS} > ${full} 2>&1`,
    `alder sub ${NEWS} --group g > ${full}`,
    `alder tree ${NEWS} > ${full}`,
    `alder export ${NEWS} - > ${full}`,
    `seq 3000 | alder pub @open/numbers --lines > ${full}`,
    `alder export ${NEWS} ${unread}`,
    `alder import ${unwritten}`,
    `alder status --network-key ${unwritten}`,
    "alder import -",
    "alder id import late",
    "alder request shout",
    `alder sub ${NEWS} --count 2 --exec 'trap "" TERM; exec sleep 600'`,
  ];
  const define = `alder() { exec ${ALDER} -d ${folder.path} ${TIMEOUT.join(" ")} "$@"; }`;
  for (const each of lines.map((line) => world.start(["sh", "-c", `${define}; ${line}`]))) await each.exited(4);
});

test("pub's time does not run while it waits for input", async (t) => {
  const folder = await new World(t).node();
  const pub = folder.start(["pub", NEWS, "--lines", "--timeout", "2"]);
  await folder.run(["sub", NEWS, "--timeout", "4"]);
  pub.child.stdin.end("late\n");
  assert.equal((await pub.exited()).lines.length, 1);
});

test("a parent that blocks SIGALRM does not take the time-out away", async (t) => {
  await new World(t).folder().run(["sub", NEWS, "--count", "1", "--offline", ...TIMEOUT], { prefix: ["env", "--block-signal=ALRM"], code: 4 });
});

test("nothing that --exec has started outlives the time-out", async (t) => {
  const folder = await new World(t).node();
  await folder.publish(NEWS, ["one"]);
  // `cat` ends only once every process has let go of the pipe.
  for (const command of ["sleep 600 | sleep 600", "(sleep 600; sleep 600) & wait", 'trap "" TERM; sleep 600 | sleep 600']) {
    const line = `${ALDER} -d ${folder.path} sub ${NEWS} --timeout 2 --exec 'echo started; ${command}' | cat`;
    assert.deepEqual((await folder.world.run(["sh", "-c", line])).lines, ["started"]);
  }
});
