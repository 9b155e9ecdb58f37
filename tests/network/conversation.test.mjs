// A whole conversation crosses eight nodes, and a ninth that comes late replays the same.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { chatLog, generatedChat } from "../support/conversation.mjs";
import { SANITIZED, World, fixture, sameLog, seeded } from "../support/alder.mjs";

const NODES = 8;

/** One speaker's node: a pipelined `pub`, and a `sub` that tells which events have reached it. */
async function openSeat(folder, topic) {
  const sub = await folder.start(["--json", "sub", topic]).waitForNote(/following/);
  const pub = folder.start(["pub", topic, "--jsonl"]);
  let sent = 0;
  return {
    pub,
    hasSeen: (cid) => sub.waitFor(cid, () => sub.bytes.includes(`"cid":"${cid}"`)),
    /** Queues an event, and gives a function that waits for its CID. */
    say(event) {
      const position = sent++;
      pub.child.stdin.write(`${JSON.stringify(event)}\n`);
      return async () => (await pub.waitForLines(position + 1)).lines[position];
    },
  };
}

async function carry(t, messages) {
  const world = new World(t);
  const below = seeded(2);
  const nodes = [await world.node()];
  while (nodes.length < NODES) nodes.push(await world.node("--peer", nodes[below(nodes.length)].address));

  const speakers = new Map();
  for (const nick of new Set(messages.map((message) => message.nick))) {
    const [seat, name] = [speakers.size % NODES, `nick${speakers.size}`];
    speakers.set(nick, { seat, name, id: await nodes[seat].line("id", "new", name) });
  }
  const allowed = [...speakers.values()].flatMap(({ id }) => ["--allow", id]);
  const topic = await nodes[0].line("topic", "create", "channel", "--linking", "custom", ...allowed);
  const seats = await Promise.all(nodes.map((node) => openSeat(node, topic)));

  const pending = [];
  for (const { nick, bytes, replyTo } of messages) {
    const { seat, name } = speakers.get(nick);
    const parent = replyTo === null ? undefined : await pending[replyTo]();
    if (parent) await seats[seat].hasSeen(parent);
    pending.push(seats[seat].say({ as: name, base64: bytes.toString("base64"), parent }));
  }
  for (const { pub } of seats) pub.child.stdin.end();
  for (const { pub } of seats) await pub.exited();
  const cids = await Promise.all(pending.map((cid) => cid()));
  await sameLog(nodes, topic, messages.length);

  await nodes[0].server.stop();
  const late = await world.node("--peer", nodes[NODES - 1].address);
  await late.run(["topic", "join", topic]);
  const replay = await sameLog([...nodes, late], topic, messages.length);

  const place = new Map(replay.map((event, index) => [event.cid, index]));
  for (const [index, { nick, bytes, replyTo }] of messages.entries()) {
    const event = replay[place.get(cids[index])];
    assert.deepEqual(Buffer.from(event.text ?? event.base64, "text" in event ? "utf8" : "base64"), bytes);
    assert.equal(event.author, speakers.get(nick).id);
    assert.equal(event.parent, replyTo === null ? null : cids[replyTo]);
    if (event.parent) assert.ok(place.get(event.parent) < place.get(event.cid), "a reply replays after its parent");
  }

  // Each folder has its own names for the authors, so trees are compared by their edges.
  const edges = async (node) => (await node.run(["tree", topic, "--dot"])).lines.filter((line) => line.includes('" -> "'));
  const tree = await edges(late);
  assert.equal(tree.length, messages.filter((message) => message.replyTo !== null).length);
  const payloads = (await late.run(["log", topic])).bytes;
  for (const node of nodes) {
    assert.deepEqual(await edges(node), tree);
    assert.deepEqual((await node.run(["log", topic])).bytes, payloads);
  }
  await late.run(["verify", topic]);
}

test("a generated conversation replays the same on nine nodes", (t) => carry(t, generatedChat(120)));

test("1,500 lines of a real chat channel replay the same on nine nodes", async (t) => {
  const path = fixture(t, "chat/2008-07-14_18.raw.txt");
  if (!path) return;
  const messages = chatLog(readFileSync(path), readFileSync(path.replace(".raw.", ".annotation."), "utf8"));
  assert.equal(messages.length, 1500);
  await carry(t, SANITIZED ? messages.slice(0, 150) : messages);
});
