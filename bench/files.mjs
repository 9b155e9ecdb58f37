// Files: speed beside other tools, memory, a range, mirrors, and chat during a transfer. Run it in a network namespace.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { ALDER, until } from "../tests/support/alder.mjs";
import { usage } from "../tests/support/usage.mjs";
import { FAR, NEAR, limitedLink } from "./files/link.mjs";
import { hyperblobs, rsync, syncedCopy, syncthing } from "./files/others.mjs";
import { median } from "./measures.mjs";
import { seconds } from "./pipeline.mjs";
import { marked, rounded, table } from "./report.mjs";
import { inNewWorld } from "./world.mjs";

const MIB = 1 << 20;
const [FILE_MIB, LARGE_MIB, ROUNDS] = [1024, 10240, 3];
const HYPERBLOBS_MIB = 256; // The whole file would take it longer than all the others together.
const MEASURED = ["/usr/bin/time", "--format", "used %M %U %S"];

function used({ stderr }) {
  const [kib, user, system] = stderr.match(/used (\S+) (\S+) (\S+)/).slice(1).map(Number);
  return { peakMib: kib / 1024, cpuSeconds: user + system };
}

/** A serving sender, and readers of its private topic that have joined it. `receiver` is the first of them. */
async function pair(/** @type {import("../tests/support/alder.mjs").World} */ world, { prefix = [], from = "127.0.0.1", readers = 1 } = {}) {
  const [sender, receivers, options] = [world.folder(), Array.from({ length: readers }, () => world.folder()), []];
  await sender.node(["--listen", `${from}:0`], { prefix });
  for (const receiver of receivers) options.push("--reader", await receiver.line("id"));
  const topic = await sender.line("topic", "create", "files", ...options);
  for (const receiver of receivers) await receiver.run(["sync", topic, "--peer", sender.address]);
  return { sender, receiver: receivers[0], receivers, topic };
}

/** Zeros will do, since a private file is encrypted. */
async function publishZeros({ sender, topic }, /** @type {number} */ mib) {
  const command = [...MEASURED, ALDER, "-d", sender.path, "pub", topic, "--file", "-"];
  const publishing = sender.world.start(["sh", "-c", `head -c ${mib}M /dev/zero | "$@"`, "-", ...command]);
  await publishing.closed;
  return publishing.exited();
}

/** The fetch is also the receiving node. */
async function transfer({ sender, receiver, topic }, publishing, /** @type {string} */ to) {
  await receiver.run(["sync", topic]);
  const cpuBefore = usage(sender.server).cpuSeconds;
  let fetching;
  const taken = await seconds(() => (fetching = receiver.start(["fetch", publishing.lines[0], "--output", to], { prefix: MEASURED })).closed);
  const [fetch, node] = [used(await fetching.exited()), usage(sender.server)];
  return { taken, cpuSeconds: fetch.cpuSeconds + node.cpuSeconds - cpuBefore, pubMib: used(publishing).peakMib, nodeMib: node.peakMib, fetchMib: fetch.peakMib };
}

function memoryRow(/** @type {string} */ size, { pubMib, nodeMib, fetchMib }) {
  const most = Math.max(pubMib, nodeMib, fetchMib);
  return [`memory, at ${size}`, marked(`${rounded(most)} MiB`, most < 64), `\`pub\` ${rounded(pubMib)}, its node ${rounded(nodeMib)}, \`fetch\` ${rounded(fetchMib)}`, "< 64 MiB"];
}

async function speedRows(/** @type {import("../tests/support/alder.mjs").World} */ world) {
  const [whole, part] = [join(world.path, "file"), join(world.path, "part")];
  await world.run(["dd", "if=/dev/urandom", `of=${whole}`, "bs=1M", `count=${FILE_MIB}`]);
  await world.run(["dd", `if=${whole}`, `of=${part}`, "bs=1M", `count=${HYPERBLOBS_MIB}`]);
  const run = (way, from = whole) =>
    inNewWorld(async (own) => {
      const to = join(own.path, "copy");
      await own.run(["sync"]);
      const result = await way(own, from, to);
      await own.run(["cmp", from, to]);
      return result;
    });
  const ends = await pair(world, { readers: ROUNDS });
  await world.run(["sync"]);
  let publishing;
  const stored = await seconds(async () => (publishing = await ends.sender.run(["pub", ends.topic, "--file", whole], { prefix: MEASURED })));
  const [copies, ours] = [[], []];
  for (const receiver of ends.receivers) {
    copies.push(await run(syncedCopy));
    ours.push(await run((own, from, to) => transfer({ ...ends, receiver }, publishing, to)));
    rmSync(receiver.path, { recursive: true });
  }
  const typical = Object.fromEntries(Object.keys(ours[0]).map((figure) => [figure, median(ours.map((each) => each[figure]))]));
  const rate = (taken) => `${rounded(FILE_MIB / taken)} MiB/s`;
  const cost = ({ taken, cpuSeconds }) => rate(taken) + (cpuSeconds ? `, ${rounded(cpuSeconds)} s of CPU` : "");
  const beside = (name, other, times, target) => [`… beside ${name}`, marked(`${rounded(other.taken / typical.taken)} ×`, other.taken / typical.taken >= times), cost(other), target];
  return [
    ["a private 1 GiB file, node to node, on disk at the end", cost(typical), `\`pub\` before it: ${rate(stored)}`, ""],
    beside("a synced copy", { taken: median(copies) }, 1 / 3, "≥ ⅓ ×"),
    beside("Syncthing", await run(syncthing), 2, "≥ 2 ×"),
    beside("Hyperblobs", { taken: ((await run(hyperblobs, part)) * FILE_MIB) / HYPERBLOBS_MIB }, 2, "≥ 2 ×"),
    beside("rsync's daemon", { taken: await run(rsync) }, 0, ""),
    memoryRow("1 GiB", typical),
  ];
}

async function largeRows(/** @type {import("../tests/support/alder.mjs").World} */ world) {
  const ends = await pair(world);
  return [memoryRow("10 GiB", await transfer(ends, await publishZeros(ends, LARGE_MIB), "/dev/null"))];
}

async function rangeRows(/** @type {import("../tests/support/alder.mjs").World} */ world) {
  const [files, mib] = [9, 100];
  const ends = await pair(world);
  await ends.receiver.node();
  const cids = [];
  while (cids.length < files) cids.push((await publishZeros(ends, mib)).lines[0]);
  await ends.receiver.holds(ends.topic, files);
  const timeOf = async (cid) => 1000 * (await seconds(() => ends.receiver.run(["fetch", cid, "--range", `${(mib / 2) * MIB + 1}-${(mib / 2) * MIB + 100_000}`])));
  const [cold, warm] = [[], []];
  for (const times of [cold, warm]) for (const cid of cids) times.push(await timeOf(cid));
  return [["a range from the middle of a file that is not here", marked(`${rounded(median(cold))} ms`, median(cold) < 50), `once it is here: ${rounded(median(warm))} ms`, "< 50 ms"]];
}

async function mirrorRows(/** @type {import("../tests/support/alder.mjs").World} */ world) {
  const [count, mib, megabits] = [10, 48, 50];
  const { prefix, uploaded } = await limitedLink(world, megabits);
  const [sender, mirrors] = [world.folder(), Array.from({ length: count }, () => world.folder())];
  await sender.node(["--listen", `${FAR}:0`], { prefix });
  const topic = await sender.line("topic", "create", "firmware");
  for (const mirror of mirrors) {
    await mirror.node(["--listen", `${NEAR}:0`, "--peer", sender.address]);
    await mirror.run(["topic", "join", topic, "--files", "all"]);
    await mirror.run(["sync", topic]);
  }
  const before = await uploaded();
  await publishZeros({ sender, topic }, mib);
  const taken = await seconds(async () => {
    for (const mirror of mirrors) await until("a whole mirror", async () => (await mirror.show(topic)).file_bytes >= mib * MIB);
  });
  const times = ((await uploaded()) - before) / (mib * MIB);
  const alone = (mib * MIB * 8) / (megabits * 1e6);
  return [["one sender on a limited link, and ten mirrors", marked(`uploads ${rounded(times)} × the file, in ${rounded(taken)} s`, times <= 2), `one copy takes ${rounded(alone)} s`, "≤ 2 ×"]];
}

async function chatRows(/** @type {import("../tests/support/alder.mjs").World} */ world) {
  const [megabits, messages] = [10, 100];
  const { prefix, uploaded } = await limitedLink(world, megabits);
  const ends = await pair(world, { prefix, from: FAR });
  const { sender, receiver, topic } = ends;
  await receiver.node(["--listen", `${NEAR}:0`]);
  const cid = (await publishZeros(ends, 200)).lines[0];
  await receiver.holds(topic, 1);
  const reading = await receiver.start(["sub", topic, "--from", "now"]).waitForNote(/following/);
  const writing = sender.start(["pub", topic, "--lines"]);
  async function delays(count) {
    const all = [];
    for (; all.length < count; await pause(100)) {
      const arrived = new Promise((resolve) => reading.child.stdout.once("data", resolve));
      all.push(1000 * (await seconds(() => writing.child.stdin.write("hello\n") && arrived)));
    }
    return all;
  }
  const quiet = await delays(20);
  receiver.start(["fetch", cid, "--output", "/dev/null"]);
  const before = await uploaded();
  let busy;
  const taken = await seconds(async () => (busy = await delays(messages)));
  const full = (((await uploaded()) - before) * 8) / taken / (megabits * 1e6);
  const worst = Math.max(...busy);
  const beside = `a quiet link: ${rounded(median(quiet))} ms; the link was ${Math.round(full * 100)}% full`;
  return [["a chat message during a transfer that fills a 10 Mbit/s link", marked(`${rounded(median(busy))} ms, at worst ${rounded(worst)}`, worst < 250), beside, "< 250 ms"]];
}

const MEASURES = { speed: speedRows, large: largeRows, range: rangeRows, mirrors: mirrorRows, chat: chatRows };
const chosen = process.argv.slice(2);
const unknown = chosen.find((name) => !Object.hasOwn(MEASURES, name));
if (unknown) throw new Error(`there is no measure "${unknown}"; choose from ${Object.keys(MEASURES).join(", ")}`);
const rows = [];
for (const name of chosen.length > 0 ? chosen : Object.keys(MEASURES)) rows.push(...(await inNewWorld(MEASURES[name])));
console.log(table(["measure", "alder", "beside", "target"], rows));
