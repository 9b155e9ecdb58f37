// One wrong clock spoils no other event's time, wherever a time is shown or selected by.
import assert from "node:assert/strict";
import { test } from "node:test";
import { NO_TMUX, Terminal } from "../chat/terminal.mjs";
import { onTerminal } from "../cli/shell.mjs";
import { ALDER, World, numbered, until, withClock } from "../support/alder.mjs";
import { Author, block, openTopic } from "../support/forge.mjs";
import { carry, earlier, offline, texts, writeCar } from "./support.mjs";

const [FAST, SLOW] = [withClock("@2098-01-01 12:00:00"), withClock("@1999-01-01 12:00:00")];

test("--since and the time on a terminal go by each event's own time", async (t) => {
  const folder = offline(new World(t));
  await folder.run(["pub", "@open/t", "early"]);
  await folder.run(["pub", "@open/t", "fast"], FAST);
  await folder.run(["pub", "@open/t", "slow"], SLOW);
  await folder.run(["pub", "@open/t", "today"]);
  const events = await folder.json("log", "t");

  for (const topic of ["t", "#"]) {
    assert.deepEqual(await texts(folder, topic, "--since", "2097-01-01"), ["fast"]);
    assert.deepEqual(await texts(folder, topic, "--since", "2097-01-01", "--tail", "1"), ["fast"]);
    assert.deepEqual(await texts(folder, topic, "--since", "2000-01-01"), ["early", "fast", "today"]);
    assert.deepEqual(await texts(folder, topic, "--since", events[3].created), ["fast", "today"]);
  }
  const shown = await onTerminal(folder, `${ALDER} log t`, { env: { TZ: "UTC" } });
  assert.deepEqual(shown.lines.map((line) => line.slice(0, 19)), events.map(({ created }) => created.slice(0, 19).replace("T", " ")));
});

test("--since finds a request that is dated after its seal, where it was sealed and elsewhere", async (t) => {
  const world = new World(t);
  const [publisher, asker, reader] = [await world.node(), world.folder(), offline(world)];
  const topic = await publisher.line("topic", "create", "desk", "--requests", "anyone");
  await asker.run(["pub", topic, "fast", "--peer", publisher.address, "--timeout", "60"], FAST);
  await publisher.run(["pub", topic, "today"]);
  await carry(topic, publisher, reader);
  for (const folder of [publisher, reader]) assert.deepEqual(await texts(folder, topic, "--since", "2097-01-01"), ["fast"]);
});

test("--since finds such a request in a folder of release 0.1.0, before a node has run on it and after", async (t) => {
  const folder = await earlier(new World(t));
  assert.deepEqual(await texts(folder, "timed", "--since", "2097-01-01"), ["fast"]);
  await folder.run(["topic", "join", "timed"]);
  assert.deepEqual(await texts(folder, "timed", "--since", "2097-01-01"), ["fast"]);
});

test("--since finds an event that its publisher has dated after its seal", async (t) => {
  const [topic, author] = [openTopic("t"), new Author()];
  const { metadata } = author.event(topic, "").value;
  const event = author.event(topic, "ahead", null, { metadata: { ...metadata, created: "2098-01-01T00:00:00.000Z" } });
  const seal = author.seal(topic, [], [event]);
  const folder = offline(new World(t));
  await folder.run(["import", "-"], { input: writeCar([seal.cid], [block({ name: "t", author: new Uint8Array() }), seal, event]) });
  assert.deepEqual(await texts(folder, "t", "--since", "2098-01-01T00:00:00Z"), ["ahead"]);
  assert.deepEqual(await texts(folder, "t", "--since", "2098-01-01T00:00:01Z"), []);
});

test("a gap notice and the start of a window give the time of the first event that is left", async (t) => {
  const world = new World(t);
  const [source, window] = [offline(world), offline(world)];
  await source.run(["pub", "@open/t", "fast"], FAST);
  for (const text of numbered("x".repeat(8000), 6)) await source.run(["pub", "@open/t", text]);
  await carry("@open/t", source, window);
  await window.run(["topic", "join", "@open/t", "--retain", "30K"]);
  const { floor } = await until("retention", async () => (await window.show("t")).floor && window.show("t"));
  const [gap, first] = await window.json("sub", "t", "--count", "1");
  assert.deepEqual([gap.gap, floor], [first.created, first.created]);
  assert.ok((await window.run(["log", "t"])).stderr.includes(`before ${first.created}`));
});

test("chat puts each message under its own day", { skip: NO_TMUX }, async (t) => {
  const world = new World(t);
  const folder = world.folder();
  const partner = await world.folder().line("id");
  for (const [text, clock] of [["fast", FAST], ["slow", SLOW]]) await folder.run(["pub", `chat.direct.me:${partner}`, text, "--offline"], clock);
  const chat = new Terminal(folder, [partner]);
  assert.match(await chat.shows(/slow/), /2098.*\n.*fast.*\n.*1999.*\n.*slow/);
  await chat.quit();
});
