// A long conversation through a small keeper, and many users on a large one. Arguments choose among the measures.
import assert from "node:assert/strict";
import { join } from "node:path";
import { direct, person } from "../tests/chat/people.mjs";
import { say, status, takeTurns } from "../tests/keeper/turns.mjs";
import { ALDER, BUILD, World, numbered, until } from "../tests/support/alder.mjs";
import { usage } from "../tests/support/usage.mjs";
import { marked, rounded, table } from "./report.mjs";

const [MIB, MESSAGES] = [1 << 20, 128];
const [USERS, CONVERSATIONS, MESSAGE_BYTES] = [1000, 50, 32 << 10];
/** Users share processes, but no two who talk to each other do. */
const [FOLDERS, SENDING_FOLDERS, ONLINE_FOLDERS] = [40, 5, 10];

const seconds = (/** @type {number} */ sinceMs) => (performance.now() - sinceMs) / 1000;

async function turns(/** @type {World} */ world) {
  const keeper = await world.node("--keep", "20M");
  const users = [await person(world, keeper.address), await person(world, keeper.address)];
  const topic = direct(users[0], users[1]);
  for (const [i, label] of numbered("message", MESSAGES).entries()) await say(users[i % 2], topic, label, 8 * MIB);
  const startMs = performance.now();
  const visits = await takeTurns(users, topic, MESSAGES);
  const took = seconds(startMs);
  const hash = (/** @type {{path: string}} */ { path }) => world.run(["sh", "-c", '"$0" -d "$1" log "$2" | sha256sum', ALDER, path, topic]);
  const [first, second] = await Promise.all(users.map(hash));
  const { store_bytes, counters } = await status(keeper);
  const figure = `all arrived, in ${visits} visits and ${rounded(took)} s; the keeper received ${rounded(counters.bytes_received / MIB)} MiB, ` +
    `its database ended at ${rounded(store_bytes / MIB)} MiB, and its memory peaked at ${rounded(usage(keeper.server).peakMib)} MiB`;
  return [["1 GiB through a keeper of 20M", marked(figure, first.stdout === second.stdout), "all arrives"]];
}

/** Each user starts half of its conversations, with the users after it. Gives each folder and its lines for users.c. */
async function population(/** @type {World} */ world) {
  const folders = Array.from({ length: FOLDERS }, () => world.folder());
  const users = [];
  for (const name of numbered("u", USERS).map((each) => each.replace(" ", ""))) {
    users.push({ name, id: (await folders[users.length % FOLDERS].json("id", "new", name))[0].id });
  }
  const linesOf = (user, i) => Array.from({ length: CONVERSATIONS / 2 }, (_, step) => `${user.name} ${direct(user, users[(i + 1 + step) % USERS])}\n`);
  return folders.map((folder, at) => ({ folder, input: users.flatMap((user, i) => (i % FOLDERS === at ? linesOf(user, i) : [])).join("") }));
}

async function crowd(/** @type {World} */ world) {
  const keeper = await world.node("--keep", "1G");
  const groups = await population(world);
  const waiting = [...groups];
  await Promise.all(Array.from({ length: SENDING_FOLDERS }, async () => {
    for (let group; (group = waiting.shift());) {
      const argv = [join(BUILD, "bench/users"), group.folder.path, keeper.address, `${MESSAGE_BYTES}`];
      await (await world.start(argv, { input: group.input }).waitForLines(1)).stop();
      console.error(`${waiting.length} folders to go: ${rounded(usage(keeper.server).peakMib)} MiB`);
    }
  }));
  const filling = usage(keeper.server).peakMib;
  await keeper.server.stop();

  const startMs = performance.now();
  await keeper.node(["--keep", "1G", "--listen", keeper.address]);
  const [startup, full] = [seconds(startMs), await status(keeper)];
  assert.ok(full.kept_topics >= (USERS * CONVERSATIONS) / 2);
  const resting = usage(keeper.server).peakMib;
  console.error(`filled within ${rounded(filling)} MiB; ${full.kept_topics} topics, started in ${rounded(startup)} s, ${rounded(resting)} MiB`);

  for (const { folder } of groups.slice(0, ONLINE_FOLDERS)) await folder.node(["--fanout-on-write-limit", "1"]);
  const wanted = (ONLINE_FOLDERS / FOLDERS) * USERS * (CONVERSATIONS / 2);
  await until("their topics to wake", async () => (await status(keeper)).kept_topics_awake >= wanted);
  await until("the keeper to come to rest", async () => {
    const before = usage(keeper.server).cpuSeconds;
    await new Promise((resolve) => setTimeout(resolve, 2000));
    return usage(keeper.server).cpuSeconds - before < 0.1;
  });
  const [awake, busy] = [(await status(keeper)).kept_topics_awake, usage(keeper.server).peakMib];
  const count = (/** @type {number} */ value) => value.toLocaleString("en");
  return [
    [`start-up with ${count(full.kept_topics)} topics and ${rounded(full.kept_bytes / MIB)} MiB`, marked(`${rounded(startup)} s`, startup < 5), "< 5"],
    ["memory after start-up", marked(`${rounded(resting)} MiB`, resting < 256), "< 256"],
    ["memory while it filled", marked(`${rounded(filling)} MiB`, filling < 256), "< 256"],
    [`memory with ${count(awake)} topics in use at once`, marked(`${rounded(busy)} MiB`, busy < 256), "< 256"],
  ];
}

const MEASURES = { turns, crowd };
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(MEASURES);
if (!chosen.every((name) => name in MEASURES)) {
  console.error(`usage: scripts/bench keeper [${Object.keys(MEASURES).join("] [")}]`);
  process.exit(2);
}

const rows = [];
for (const name of chosen) {
  const world = new World();
  try {
    rows.push(...(await MEASURES[name](world)));
  } finally {
    await world.close();
  }
}
console.log(table(["measure", "alder", "target"], rows));
