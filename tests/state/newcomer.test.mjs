// Values that retention has passed reach a newcomer over a real link, also a removed publisher's in a private topic.
import assert from "node:assert/strict";
import { test } from "node:test";
import { World, until } from "../support/alder.mjs";

const SUBJECTS = 2000;

test("a newcomer has every value once it has synced, under the CIDs that a removed writer gave them", async (t) => {
  const world = new World(t);
  const [owner, writer, newcomer] = [world.folder(), world.folder(), world.folder()];
  const [writerId, newcomerId] = [await writer.line("id"), await newcomer.line("id")];
  const topic = await owner.line("topic", "create", "prices", "--private", "--allow", writerId, "--reader", newcomerId, "--retain", "1B");
  await owner.node();
  const peer = ["--peer", owner.address];
  const input = Array.from({ length: SUBJECTS }, (_, i) => `${JSON.stringify({ subject: `item/${i}`, text: `${i}`, set: true })}\n`).join("");
  await writer.run([...peer, "pub", topic, "--jsonl", "--wait", "1"], { input });
  const cidsOf = async (folder) => (await folder.json("--offline", "state", topic)).map(({ cid }) => cid).sort();
  const written = await cidsOf(writer);
  assert.equal(written.length, SUBJECTS);

  await owner.run(["topic", "update", topic, "--remove", writerId]);
  await owner.publish(topic, ["the newest event"]);
  await until("the window to pass the writes", async () => (await owner.log(topic)).length === 1);
  await newcomer.run([...peer, "sync", topic]);
  assert.deepEqual(await cidsOf(newcomer), written);
  await newcomer.run(["verify"]);
});
