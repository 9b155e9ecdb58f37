// Requests to publish, between real nodes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { World, numbered, sameLog, until } from "../support/alder.mjs";

test("ten nodes request 1,000 events each while the publisher is killed twice: one chain of 10,000", async (t) => {
  const world = new World(t);
  const publisher = await world.node();
  const topic = await publisher.line("topic", "create", "ledger", "--requests", "anyone");
  const authors = await Promise.all(Array.from({ length: 10 }, () => world.node("--peer", publisher.address)));
  await Promise.all(authors.map((author) => author.run(["sync", topic])));

  // The input comes in thirds, so that each kill is sure to fall in the middle of the work.
  const texts = numbered("entry", 1000);
  const pubs = authors.map((author) => author.start(["pub", topic, "--lines", "--timeout", "170"]));
  const feed = (from, to) => pubs.forEach((pub) => pub.child.stdin.write(`${texts.slice(from, to).join("\n")}\n`));
  for (const third of [0, 1]) {
    feed(third * 333, (third + 1) * 333);
    await until("some of them to be sealed", () => pubs.some((pub) => pub.lines.length > third * 333));
    await publisher.server.stop("SIGKILL");
    await publisher.node(["--listen", publisher.address]);
  }
  feed(666, 1000);
  for (const pub of pubs) pub.child.stdin.end();
  for (const pub of pubs) await pub.exited();

  const chain = await sameLog([publisher, ...authors], topic, 10_000);
  const publisherId = await publisher.line("id");
  for (const [index, event] of chain.entries()) {
    assert.equal(event.parent, chain[index - 1]?.cid ?? null);
    assert.equal(event.publisher, publisherId);
  }
  for (const [index, author] of authors.entries()) {
    const id = await author.line("id");
    const own = chain.filter((event) => event.author === id);
    assert.deepEqual(own.map((event) => event.text), texts);
    assert.deepEqual(own.map((event) => event.cid), pubs[index].lines);
  }
  await authors[0].run(["verify", topic]);
  assert.equal((await authors[0].show(topic)).pending, 0);
});

test("a request waits for an absent publisher, across a restart of its author", async (t) => {
  const world = new World(t);
  const publisher = await world.node();
  const topic = await publisher.line("topic", "create", "desk", "--requests", "anyone");
  const author = await world.node("--peer", publisher.address);
  await author.run(["sync", topic]);
  await publisher.server.stop();

  const asked = await author.run(["pub", topic, "please", "--timeout", "1"], { code: 4 });
  assert.match(asked.stderr, /kept/);
  await until("the request to be on disk", async () => (await author.show(topic)).pending === 1);
  await author.server.stop("SIGKILL");
  await author.node();
  await publisher.node(["--listen", publisher.address]);

  const [event] = await sameLog([publisher, author], topic, 1);
  assert.deepEqual([event.text, event.author, event.publisher], ["please", await author.line("id"), await publisher.line("id")]);
});

test("only listed peers may ask, and the publisher's refusal reaches the author", async (t) => {
  const world = new World(t);
  const publisher = await world.node("--approve", "if grep -q spam; then echo no spam here; exit 1; fi");
  const [listed, stranger] = [await world.node("--peer", publisher.address), await world.node("--peer", publisher.address)];
  const topic = await publisher.line("topic", "create", "desk", "--requests", await listed.line("id"));

  await stranger.run(["pub", topic, "let me in"], { code: 3 });
  assert.match((await listed.run(["pub", topic, "spam", "--timeout", "60"], { code: 3 })).stderr, /no spam here/);
  await listed.run(["pub", topic, "news", "--timeout", "60"]);
  const replay = await sameLog([publisher, listed, stranger], topic, 1);
  assert.equal(replay[0].text, "news");
  assert.equal((await listed.show(topic)).pending, 0);
});

test("sync hands kept requests on, and one that new rules forbid holds up no other", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const topic = await owner.line("topic", "create", "board", "--requests", "anyone", "--linking", "custom");
  const [root] = await owner.publish(topic, ["root"]);
  const author = Object.assign(world.folder(), { args: ["--listen", "127.0.0.1:0"] });
  await author.run(["sync", topic, "--peer", owner.address]);
  author.args = ["--offline"];
  for (const [index, args] of [["before"], ["reply", "--parent", root], ["after"]].entries()) {
    const pub = author.start(["pub", topic, ...args, "--timeout", "60"]);
    await until("it to be kept", async () => (await author.show(topic)).pending === index + 1);
    await pub.stop();
  }
  await owner.run(["topic", "update", topic, "--linking", "last-seen"]);

  author.args = ["--listen", "127.0.0.1:0"];
  let notes = "";
  await until("the requests to be settled", async () => {
    const { stderr } = await author.run(["sync", topic]);
    notes += stderr;
    const { pending } = await author.show(topic);
    if (pending > 0) assert.match(stderr, /still waiting for a publisher/);
    return pending === 0;
  });
  assert.match(notes, /rules changed while the request waited/);
  assert.deepEqual((await author.run(["log", topic])).lines, ["root", "before", "after"]);
});

test("pub with --timeout waits that long for the topic's rules", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const topic = await owner.line("topic", "create", "board", "--requests", "anyone");
  await owner.server.stop();
  const author = Object.assign(world.folder(), { args: ["--listen", "127.0.0.1:0", "--peer", owner.address] });
  assert.match((await author.run(["pub", topic, "no"], { code: 1 })).stderr, /no other node was reached, and this one does not have/);
  assert.match((await author.run(["pub", topic, "no", "--timeout", "0.2"], { code: 4 })).stderr, /timed out: no other node was reached/);

  const pub = await author.start(["pub", topic, "early", "--timeout", "60"]).waitForNote(/cannot reach/);
  await owner.node(["--listen", owner.address]);
  await pub.exited();
  assert.deepEqual((await owner.run(["log", topic])).lines, ["early"]);
});
