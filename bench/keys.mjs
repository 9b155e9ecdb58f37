// What the keys of a private topic cost: in throughput, in a removal, and in the first message after an absence.
import { generateKeyPairSync } from "node:crypto";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { until } from "../tests/support/alder.mjs";
import { Author } from "../tests/support/forge.mjs";
import { usage } from "../tests/support/usage.mjs";
import { median } from "./measures.mjs";
import { marked, rounded, table } from "./report.mjs";
import { alder } from "./systems.mjs";
import { inNewWorld } from "./world.mjs";

const [ROUNDS, FLOOD, SMALL, LARGE, DEVICES] = [5, 200_000, 10, 1000, 2];
const TIMED = { prefix: ["/usr/bin/time", "--format", "cpu %U %S"] };

async function flood(/** @type {import("../tests/support/alder.mjs").World} */ world, /** @type {boolean} */ isPrivate) {
  const pipeline = await alder(world, { isPrivate });
  await pipeline.flood(FLOOD / 10);
  const before = pipeline.cpuSeconds;
  const rate = await pipeline.flood(FLOOD);
  return { rate, cpuUs: ((pipeline.cpuSeconds - before) / FLOOD) * 1e6 };
}

async function cpuMs(folder, /** @type {string[]} */ args) {
  const [, user, system] = (await folder.run(args, TIMED)).stderr.match(/cpu (\S+) (\S+)/);
  return (Number(user) + Number(system)) * 1000;
}

const received = async (folder) => (await folder.json("status"))[0].counters.bytes_received;

function carBlock({ cid, bytes }) {
  const size = cid.bytes.length + bytes.length;
  return Buffer.concat([Buffer.from([(size & 0x7f) | 0x80, size >> 7]), cid.bytes, bytes]);
}

/** A group with a running owner and one real member. The others are keys alone, with their devices' certificates. */
async function gather(/** @type {import("../tests/support/alder.mjs").World} */ world, /** @type {number} */ size) {
  const [owner, member] = [world.folder(), world.folder()];
  const others = Array.from({ length: size - 2 + ROUNDS }, () => new Author());
  const readers = [await member.line("id"), ...others.map(({ id }) => id)].flatMap((id) => ["--reader", id]);
  const topic = await owner.line("--offline", "topic", "create", "group", "--allow", "anyone", "--history", "joined", ...readers);
  const archive = join(world.path, "group.car");
  await owner.run(["--offline", "export", topic, archive]);
  const newKey = () => generateKeyPairSync("ed25519").publicKey.export({ format: "der", type: "spki" }).subarray(-32);
  for (const other of others) for (let i = 0; i < DEVICES; i++) appendFileSync(archive, carBlock(other.certificate(newKey())));
  await owner.run(["--offline", "import", archive]);
  await owner.node();
  member.args = ["--peer", owner.address];
  await member.run(["sync", topic, "--timeout", "2m"]);
  return { owner, member, others, topic };
}

async function removals({ owner, member, others, topic }) {
  await member.node();
  const costs = [];
  for (const { id } of others.slice(0, ROUNDS)) {
    await member.run(["sync", topic]);
    const [bytes, cpuSeconds] = [await received(member), usage(owner.server).cpuSeconds];
    const commandMs = await cpuMs(owner, ["topic", "update", topic, "--remove", id]);
    await owner.run(["pub", topic, id]);
    await until("the member to read under the new key", async () => (await member.log(topic)).at(-1)?.text === id);
    costs.push({ ms: commandMs + (usage(owner.server).cpuSeconds - cpuSeconds) * 1000, bytes: (await received(member)) - bytes });
  }
  await member.server.stop();
  return costs;
}

async function firstMessages({ owner, member, topic }) {
  const costs = [];
  for (let round = 0; round < ROUNDS; round++) {
    const bytes = await received(owner);
    const ms = (await cpuMs(member, ["--offline", "pub", topic, `${round}`])) + (await cpuMs(member, ["sync", topic]));
    await until("the owner to read it", async () => (await owner.log(topic)).at(-1).text === `${round}`);
    costs.push({ ms, bytes: (await received(owner)) - bytes });
  }
  return costs;
}

const typical = (all) => Object.fromEntries(Object.keys(all[0]).map((figure) => [figure, median(all.map((each) => each[figure]))]));

async function group(/** @type {import("../tests/support/alder.mjs").World} */ world, /** @type {number} */ size) {
  const gathered = await gather(world, size);
  return { removal: typical(await removals(gathered)), first: typical(await firstMessages(gathered)) };
}

async function throughputRows() {
  const floods = [[], []];
  for (let round = 0; round < 2 * ROUNDS; round++) floods[round % 2].push(await inNewWorld((world) => flood(world, round % 2 === 1)));
  const [open, closed] = floods.map(typical);
  const speed = ({ rate, cpuUs }) => `${rounded(rate)} events/s, ${rounded(cpuUs)} µs of CPU each`;
  const share = closed.rate / open.rate;
  return [["a private topic", marked(`${speed(closed)}: ${rounded(share)} ×`, share >= 0.85), `a public one: ${speed(open)}`, "≥ 0.85 ×"]];
}

async function groupRows() {
  const [small, large] = [await inNewWorld((world) => group(world, SMALL)), await inNewWorld((world) => group(world, LARGE))];
  const cost = ({ ms, bytes }) => `${rounded(ms)} ms of CPU, ${rounded(bytes / 1000)} KB`;
  return [
    ["removing one of 1,000 readers", marked(cost(large.removal), large.removal.ms < 1000 && large.removal.bytes < 300_000), `of 10: ${cost(small.removal)}`, "< 1 s, < 300 KB"],
    ["a first message to 1,000 after being offline", marked(cost(large.first), large.first.bytes < 1.5 * small.first.bytes), `to 10: ${cost(small.first)}`, "bytes do not grow"],
  ];
}

const chosen = process.argv.slice(2);
const rows = [];
for (const [name, measure] of Object.entries({ throughput: throughputRows, group: groupRows })) {
  if (chosen.length === 0 || chosen.includes(name)) rows.push(...(await measure()));
}
console.log(table(["measure", "alder", "beside", "target"], rows));
