// A refusal that comes after its author has stopped waiting.
import assert from "node:assert/strict";
import { test } from "node:test";
import { NO_TMUX, Terminal } from "../chat/terminal.mjs";
import { until, World } from "../support/alder.mjs";
import { closedDesk } from "../support/desk.mjs";

async function ask(author, topic, ...args) {
  const before = (await author.show(topic)).pending;
  const pub = author.start(["pub", topic, ...args, "--timeout", "600"]);
  await until("it to be kept", async () => (await author.show(topic)).pending === before + 1);
  await pub.stop();
}

const answered = (author, topic) => until("every answer", async () => (await author.show(topic)).pending === 0);

test("a late refusal is logged, listed with its words, and given to a retry", async (t) => {
  const { author, topic, open, close } = await closedDesk(new World(t));
  await author.node();
  await ask(author, topic, "spam\x1b[2J", "--id", "k", "--subject", "ads/1");
  await ask(author, topic, "fine");
  await open("--peer", author.address);
  await answered(author, topic);
  await author.server.waitForNote(/desk: .*refused the request: no spam here/);
  await Promise.all([close(), author.server.stop()]);

  author.args = ["--offline"];
  assert.equal((await author.show(topic)).refused, 1);
  const [refusal, ...more] = await author.json("topic", "show", topic, "--refused");
  assert.deepEqual([refusal.text, refusal.subject, refusal.author, more], ["spam\x1b[2J", "ads/1", await author.line("id"), []]);
  assert.match(refusal.reason, /no spam here$/);
  assert.match((await author.run(["topic", "show", topic, "--refused"])).stdout, /no spam here\n[^]*spam\\x1b\[2J\n/);
  assert.match((await author.run(["pub", topic, "spam\x1b[2J", "--id", "k", "--subject", "ads/1"], { code: 3 })).stderr, /no spam here/);
  await ask(author, topic, "other words", "--id", "k");
});

test("a request that new rules forbid is listed too", async (t) => {
  const { publisher, author, topic, open } = await closedDesk(new World(t));
  await author.node();
  await ask(author, topic, "too late");
  await publisher.run(["--offline", "topic", "update", topic, "--requests", "none"]);
  await open("--peer", author.address);
  await answered(author, topic);
  const [{ text, reason }] = await author.json("topic", "show", topic, "--refused");
  assert.equal(text, "too late");
  assert.match(reason, /no longer let/);
});

test("the terminal chat gives back what was refused while it was closed", { skip: NO_TMUX }, async (t) => {
  const { author, topic, open } = await closedDesk(new World(t));
  const first = new Terminal(author, [topic]);
  await first.shows(/welcome/);
  await first.say("//spam and eggs");
  await until("it to be kept", async () => (await author.show(topic)).pending === 1);
  assert.match((await first.quit()).stderr, /is kept, and offered/);
  await author.node();
  await open("--peer", author.address);
  await answered(author, topic);
  await author.server.stop();

  const second = new Terminal(author, [topic]);
  await second.shows(/1 message of yours refused: \/refused/);
  await second.say("/refused");
  assert.match(await second.shows(/no spam here/), /^> \/\/spam and eggs$/m);
});
