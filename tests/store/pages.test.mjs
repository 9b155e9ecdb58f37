// Each page of a small database is damaged in turn, in three ways. A seeded sample runs by default, and all under SOAK.
import assert from "node:assert/strict";
import { cpSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { SOAK, World, numbered, seeded, until } from "../support/alder.mjs";

const PAGE = 8192;
const SAMPLE = 6;
const SEED = Number(process.env.ALDER_SEED ?? (SOAK ? Date.now() % 1_000_000 : 684788));
const NEWS = "@open/news";
const GROUP_READ = 20;

/** A flipped byte is one that is in use: most of a small table's page is empty. */
const DAMAGES = {
  zeroed: (page) => page.fill(0),
  garbage: (page, below) => page.forEach((_, at) => (page[at] = below(256))),
  flipped: (page, below) => {
    const used = [...page.keys()].filter((at) => page[at] !== 0);
    page[used.length > 0 ? used[below(used.length)] : 0] ^= 1 << below(8);
  },
};

const padded = (prefix, count) => numbered(prefix, count).map((text, i) => text.padEnd(20 + ((i * 97) % 400), "."));
const contentOf = (event) => JSON.stringify({ ...event, cursor: undefined, expires_in_ms: undefined });

/** A folder with three topics, a group and ids, and a peer that holds the earlier part of two of them. */
async function makeOriginals(world) {
  const [folder, peer] = [world.folder("original"), await world.node()];
  const offline = ["--offline"];
  const diary = await folder.line("topic", "create", "diary", "--reader", await peer.line("id"), ...offline);
  const notes = await folder.line("topic", "create", "notes", ...offline);
  const publishRound = async (round) => {
    for (const topic of [NEWS, diary, notes]) {
      await folder.publish(topic, padded(`${round} burst`, 25), "--subject", "a.b", "--header", "k=v", ...offline);
      await folder.run(["pub", topic, `${round} alone`, "--id", round, ...offline]);
    }
  };
  await publishRound("first");
  await folder.run(["topic", "update", diary, "--requests", "anyone", ...offline]);
  await publishRound("second");
  await peer.publish(NEWS, padded("from the peer", 5));
  const shared = new Set();
  for (const topic of [NEWS, diary]) {
    await peer.run(["topic", "join", topic]);
    await folder.run(["sync", topic, "--peer", peer.address]);
    for (const event of await peer.log(topic)) shared.add(event.cid);
  }
  await peer.server.stop();
  await publishRound("third");
  await folder.run(["pub", NEWS, "for an hour", "--ttl", "1h", ...offline]);
  const read = await folder.json("sub", NEWS, "--group", "workers", "--count", `${GROUP_READ}`, ...offline);
  const logs = new Map();
  for (const topic of [NEWS, diary, notes]) logs.set(topic, await folder.log(topic));

  const pages = "SELECT pageno, name, pagetype FROM dbstat";
  cpSync(folder.path, join(world.path, "listed"), { recursive: true });
  const listed = (await world.run(["sqlite3", join(world.path, "listed/alder.db"), pages])).lines.map((line) => line.split("|"));
  const uses = new Map(listed.map(([page, table, type]) => [Number(page), { table, type }]));
  return { folder, peer, diary, notes, logs, shared, uses, read: new Set(read.map((event) => event.cid)) };
}

/** A read may fail or tell of a gap, but it gives nothing false and leaves nothing out in silence. */
async function assertHonestReads(victim, { logs }) {
  for (const [topic, events] of logs) {
    const read = await victim.run(["--json", "log", topic], { code: null });
    const genuine = new Set(events.map(contentOf));
    const given = read.json.filter((each) => each.cid);
    for (const event of given) assert.ok(genuine.has(contentOf(event)), `log gave a false event: ${contentOf(event)}`);
    if (read.code === 0 && !/stored copy is damaged/.test(read.stderr)) assert.equal(given.length, events.length, `log of ${topic}`);
  }
}

/** Gives the CIDs of the events that are gone. */
async function assertRecovered(victim, { logs, shared }) {
  const gone = new Set();
  for (const [topic, events] of logs) {
    let held;
    await until(() => `what the peer has of ${topic}\n${victim.server}`, async () => {
      const read = await victim.run(["--json", "log", topic], { code: null });
      held = new Map(read.json.filter((each) => each.cid).map((event) => [event.cid, contentOf(event)]));
      return read.code === 0 && events.every(({ cid }) => held.has(cid) || !shared.has(cid));
    }, 30_000);
    for (const event of events) if (!held.has(event.cid)) gone.add(event.cid);
    const left = events.filter((event) => held.has(event.cid));
    assert.deepEqual([...held.values()].slice(0, left.length), left.map(contentOf));
  }
  return gone;
}

async function assertWorks(victim, peer, originals, gone, table) {
  const { logs, diary, notes, read } = originals;
  const [last] = await victim.publish(NEWS, ["afterwards"]);
  const group = victim.start(["--json", "sub", NEWS, "--group", "workers"]);
  await group.waitFor("the newest event", () => group.stdout.includes(last));
  await group.stop();
  const given = new Set(group.json.map((event) => event.cid));
  for (const { cid } of logs.get(NEWS)) assert.ok(given.has(cid) || read.has(cid) || gone.has(cid), "the group skipped an event");
  if (table !== "cursor_groups" && table !== "settings" && table !== "bodies")
    assert.ok(![...read].some((cid) => given.has(cid)), "the group lost its place");

  const { cid } = logs.get(diary).find((event) => event.text === "first alone");
  assert.equal((await victim.run(["get", cid, "--payload"])).stdout, "first alone");
  if (table !== "publish_ids") assert.equal(await victim.line("pub", diary, "first alone", "--id", "first"), cid);

  for (const topic of [NEWS, diary]) {
    const [newest] = await victim.publish(topic, ["for the peer"]);
    await until(() => `the peer to get ${topic}\n${peer.server}`, async () => (await peer.run(["get", newest], { code: null })).code === 0, 30_000);
    await victim.run(["sync", topic, "--timeout", "30"]);
  }
  await victim.run(["topic", "leave", notes, "--purge"]);
  await victim.run(["verify"]);
}

async function sweepOne(t, originals, page, how, byOperator) {
  const world = new World(t);
  const [victim, peer] = [world.folder(), world.folder()];
  cpSync(originals.folder.path, victim.path, { recursive: true });
  cpSync(originals.peer.path, peer.path, { recursive: true });
  const path = join(victim.path, "alder.db");
  const file = readFileSync(path);
  const before = Buffer.from(file.subarray(0, 100));
  DAMAGES[how](file.subarray((page - 1) * PAGE, page * PAGE), seeded(SEED + page));
  if (how === "flipped") before.copy(file, 60, 60, 64); // Another format number is refused, as it should be.
  writeFileSync(path, file);
  rmSync(`${path}-shm`, { force: true });
  const use = originals.uses.get(page) ?? { table: "free", type: "" };

  await assertHonestReads(victim, originals);
  if (byOperator) await victim.run(["verify", "--repair", "--offline"]);
  await peer.node();
  await victim.node(["--peer", peer.address]);
  const gone = await assertRecovered(victim, originals);
  if (use.table !== "bodies" || use.type === "internal") assert.equal(gone.size, 0, "the page held no event");
  if (!byOperator) await victim.publish("@open/fresh", ["another topic"]);
  const [report] = await victim.json("verify", "--repair");
  assert.equal(report.lost, gone.size, report.findings.join("\n"));
  await assertWorks(victim, peer, originals, gone, use.table);
}

test(`whichever page is damaged, events are kept, fetched again or reported lost (ALDER_SEED=${SEED})`, async (t) => {
  const originals = await makeOriginals(new World(t));
  const pages = statSync(join(originals.folder.path, "alder.db")).size / PAGE;
  const all = Array.from({ length: pages }, (_, i) => Object.keys(DAMAGES).map((how) => [i + 1, how])).flat();
  const below = seeded(SEED);
  const chosen = SOAK ? all : Array.from({ length: SAMPLE }, () => all.splice(below(all.length), 1)[0]);
  for (const [page, how] of chosen) {
    const byOperator = below(2) === 0;
    const name = `page ${page} (${originals.uses.get(page)?.table ?? "free"}) ${how}, mended by ${byOperator ? "verify --repair" : "the node"}`;
    if (name.match(process.env.ALDER_PAGES ?? "")) await t.test(name, (sub) => sweepOne(sub, originals, page, how, byOperator));
  }
});
