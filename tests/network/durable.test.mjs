// Processes die and crowd one folder, and no printed CID is lost or doubled.
import assert from "node:assert/strict";
import { test } from "node:test";
import { World, numbered } from "../support/alder.mjs";

const TOPIC = "@open/burst";
const input = (lines) => `${lines.join("\n")}\n`;

test("kill -9 during a burst loses no printed CID", async (t) => {
  const folder = new World(t).folder();
  const printed = [];
  for (const threshold of [1, 700, 5000]) {
    const pub = folder.start(["pub", TOPIC, "--lines", "--offline"]);
    pub.child.stdin.write(input(numbered("line", 200_000))); // Left open, so that it cannot finish first.
    await new Promise((killed) => pub.child.stdout.on("data", () => pub.lines.length >= threshold && killed(pub.stop("SIGKILL"))));
    printed.push(...pub.lines);
  }
  const stored = new Set((await folder.json("log", TOPIC)).map((event) => event.cid));
  assert.deepEqual(printed.filter((cid) => !stored.has(cid)), []);
  await folder.run(["verify"]);
});

test("twenty pub commands started at once on a new folder all succeed", async (t) => {
  const folder = new World(t).folder();
  const texts = numbered("command", 20);
  const runs = await Promise.all(texts.map((text) => folder.run(["pub", TOPIC, text, "--listen", "127.0.0.1:0"])));
  const replay = await folder.log(TOPIC);
  assert.deepEqual(replay.map((event) => [event.cid, event.text]).sort(), runs.map((run, i) => [run.lines[0], texts[i]]).sort());
  assert.equal(new Set(replay.map((event) => event.author)).size, 1);
});

test("when the host is killed, an attached pub takes over and neither loses nor doubles a line", async (t) => {
  const folder = await new World(t).node();
  const lines = numbered("line", 30_000);
  const sub = folder.start(["sub", TOPIC, "--count", `${lines.length}`]);
  const pub = folder.start(["pub", TOPIC, "--lines"]);
  pub.child.stdin.write(input(lines.slice(0, 20_000)));
  await pub.waitForLines(1);
  await folder.server.stop("SIGKILL");
  pub.child.stdin.end(input(lines.slice(20_000)));

  await pub.exited();
  assert.deepEqual((await sub.exited()).lines, lines);
  assert.deepEqual((await folder.log(TOPIC)).map((event) => event.cid), pub.lines);
});

test("alder node takes a folder over from a running sub, and a second node is refused", async (t) => {
  const folder = new World(t).folder();
  const sub = await folder.start(["sub", TOPIC, "--count", "1", "--listen", "127.0.0.1:0"]).waitForNote(/following/);
  await folder.node();
  await folder.run(["node"], { code: 1 });
  await folder.publish(TOPIC, ["through the new host"]);
  assert.deepEqual((await sub.exited()).lines, ["through the new host"]);
});
