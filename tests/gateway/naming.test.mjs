// What a topic's spelling means to a client, and what it costs to find out.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { World } from "../support/alder.mjs";
import { bearer, gateway, topicPath } from "./support.mjs";

test("to a token, me is its own identity", async (t) => {
  const node = await gateway(new World(t), "[access]\nallow = read,write @${user}/#\n");
  const [alice, bob] = [await node.folder.line("id", "new", "alice"), await node.folder.line("id", "new", "bob")];
  const as = bearer(await node.folder.line("token", "create", "--as", "alice"));
  const diary = await node.ok("/api/v1/topics", { ...as, body: { name: "diary", readers: ["me"] } });
  await node.ok(topicPath("@me/diary", "/events"), { ...as, body: { text: "mine", as: "me" } });
  assert.equal((await node.ok(topicPath(diary.topic, "/history"), as)).events[0].author, alice);
  assert.match((await node.folder.run(["log", diary.topic, "--as", "me"], { code: null })).stderr, /is private/);
  const spellings = { "chat.direct.bob:me": `chat.direct.${[alice, bob].sort().join(":")}`, "presence.me": `presence.${alice}`, "chat.inbox.me": `chat.inbox.${alice}` };
  for (const [topic, name] of Object.entries(spellings)) assert.equal((await node.ok("/api/v1/join", { ...as, body: { topic } })).name, name);
  assert.equal((await node.ok("/api/v1/join", { ...node.owner, body: { topic: "presence.me" } })).name, `presence.${await node.folder.line("id")}`);
});

test("a request about one topic reads no more of the store for there being many", async (t) => {
  const node = await gateway(new World(t), "[access]\nallow = read,write #\n");
  const [alice, bob] = [bearer(await node.folder.line("token", "create")), await node.folder.line("id", "new", "bob")];
  await node.ok("/api/v1/topics", { ...alice, body: { name: "chat.group.team" } });
  await node.ok("/api/v1/join", { ...alice, body: { topic: `@${bob}/chat.group.team` } });
  let added = 0;
  const requests = {
    "adding an open topic": () => node.ok("/api/v1/join", { ...alice, body: { topic: `@open/${added++}`.padEnd(180, "x") } }),
    "a group by its bare name": () => node.ok(topicPath("chat.group.team", "/history"), alice),
    "listing one name": () => node.ok("/api/v1/topics?pattern=chat.group.team", alice),
  };
  const bytesRead = () => Number(readFileSync(`/proc/${node.process.child.pid}/io`, "utf8").match(/rchar: (\d+)/)[1]);
  /** For each request the least of a few tries, which leaves out checkpoints. */
  const costs = async () => {
    const least = {};
    for (const [what, request] of Array(5).fill(Object.entries(requests)).flat()) {
      const before = bytesRead();
      await request();
      least[what] = Math.min(least[what] ?? Infinity, bytesRead() - before);
    }
    return least;
  };
  const few = await costs();
  while (added < 1000) await Promise.all(Array.from({ length: 20 }, requests["adding an open topic"]));
  const many = await costs();
  t.diagnostic(JSON.stringify({ few, many }));
  for (const what of Object.keys(requests)) assert.ok(many[what] < 3 * few[what], `${what}: ${few[what]} bytes, then ${many[what]}`);
});
