// How long a new device takes to get and read 50 conversations, with nothing online but a keeper.
import assert from "node:assert/strict";
import { direct, town } from "../tests/chat/people.mjs";
import { World, numbered } from "../tests/support/alder.mjs";
import { median } from "./measures.mjs";
import { marked, rounded, table } from "./report.mjs";

const [DIRECT, GROUPS, MESSAGES, RUNS, TARGET_MS] = [40, 10, 20, 3, 5000];

/** Half of each conversation's messages are the partner's. */
async function converse(user, partner, /** @type {boolean} */ inGroup) {
  const topic = inGroup ? await partner.line("topic", "create", "chat.group.crew", "--allow", user.id) : direct(user, partner);
  for (const writer of [partner, user]) await writer.publish(topic, numbered("message", MESSAGES / 2));
  return topic;
}

async function timed(work) {
  const startMs = performance.now();
  await work();
  return performance.now() - startMs;
}

async function measure(user, /** @type {string[]} */ topics, /** @type {string} */ name) {
  const device = user.world.folder();
  const request = await device.line("device", "request");
  let certificate;
  const addMs = await timed(async () => (certificate = await user.line("device", "add", name, request)));
  const readMs = await timed(async () => {
    await device.run(["device", "accept", certificate, ...user.args]);
    for (const topic of topics) assert.equal((await device.log(topic)).length, MESSAGES, topic);
  });
  return { addMs, readMs };
}

const world = new World();
try {
  const { people: [user, ...partners] } = await town(world, 1 + DIRECT + GROUPS);
  const topics = [];
  for (const [index, partner] of partners.entries()) topics.push(await converse(user, partner, index < GROUPS));
  await user.run(["sync", "chat.inbox.me"]);
  const runs = [];
  for (let run = 0; run < RUNS; run++) runs.push(await measure(user, topics, `device${run}`));
  const [addMs, readMs] = ["addMs", "readMs"].map((figure) => median(runs.map((run) => run[figure])));
  console.log(table(["measure", "time", "target"], [
    ["`device add`", `${rounded(addMs)} ms`, ""],
    ["`device accept`, then `log` of each conversation", marked(`${rounded(readMs)} ms`, readMs <= TARGET_MS), "≤ 5,000 ms"],
  ]));
} finally {
  await world.close();
}
