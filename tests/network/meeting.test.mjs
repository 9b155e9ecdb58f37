// How members find each other, and what they hold once they have.
import assert from "node:assert/strict";
import { readFileSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { World, numbered, sameLog } from "../support/alder.mjs";

const TOPIC = "@open/news";

test("two members meet across a chain of non-members, which store nothing of theirs", async (t) => {
  const world = new World(t);
  const chain = [await world.node()];
  while (chain.length < 5) chain.push(await world.node("--peer", chain.at(-1).address));
  const alice = await world.node("--peer", chain[0].address);
  const bob = await world.node("--peer", chain.at(-1).address);

  const [cid] = await alice.publish(TOPIC, ["for members only"]);
  await bob.publish(TOPIC, ["for members too"]);
  await sameLog([alice, bob], TOPIC, 2);

  const holdsText = ({ path }) =>
    readdirSync(path)
      .map((name) => join(path, name))
      .some((file) => statSync(file).isFile() && readFileSync(file).includes("for members"));
  assert.ok(holdsText(bob));
  for (const stranger of chain) {
    assert.deepEqual(await stranger.json("topic", "list"), []);
    await stranger.run(["get", cid], { code: 1 });
    assert.ok(!holdsText(stranger));
  }
});

test("one-shot commands meet through a node that is no member", async (t) => {
  const world = new World(t);
  const via = ["--peer", (await world.node()).address, "--listen", "127.0.0.1:0"];
  const sub = await world.folder().start(["sub", TOPIC, "--count", "1", ...via]).waitForNote(/following/);
  await world.folder().run(["pub", TOPIC, "hello", ...via]);
  assert.deepEqual((await sub.exited()).lines, ["hello"]);
});

test("both halves of a split network publish, and every log is identical once they meet", async (t) => {
  const world = new World(t);
  const half = async () => {
    const first = await world.node();
    return [first, await world.node("--peer", first.address), await world.node("--peer", first.address)];
  };
  const [left, right] = [await half(), await half()];
  const all = [...left, ...right];
  const cids = (await Promise.all(all.map((node, i) => node.publish(TOPIC, numbered(`node ${i}`, 300))))).flat();
  await sameLog(left, TOPIC, 900);
  await sameLog(right, TOPIC, 900);

  await left[2].run(["topic", "join", TOPIC, "--peer", right[2].address]);
  const replay = await sameLog(all, TOPIC, 1800);
  assert.deepEqual(replay.map((event) => event.cid).sort(), cids.sort());
});

test("a peer that is not up yet is retried, and so is one that restarts", async (t) => {
  const world = new World(t);
  const alice = await world.node();
  await alice.publish(TOPIC, ["before"]);
  await alice.server.stop();
  const bob = await world.node("--peer", alice.address.replace("127.0.0.1", "localhost"));
  await bob.run(["topic", "join", TOPIC]);

  await alice.node(["--listen", alice.address]);
  await bob.holds(TOPIC, 1);
  await alice.server.stop("SIGKILL");
  await bob.publish(TOPIC, ["meanwhile"]);
  await alice.node(["--listen", alice.address]);
  await sameLog([alice, bob], TOPIC, 2);
});

test("two settled islands merge when a node that is no member joins their networks", async (t) => {
  const world = new World(t);
  const island = async (/** @type {string} */ name) => {
    const members = [await world.node()];
    while (members.length < 5) members.push(await world.node("--peer", members[0].address));
    await Promise.all(members.map((member, i) => member.publish(TOPIC, [`${name} ${i}`])));
    await sameLog(members, TOPIC, 5);
    return members;
  };
  const [left, right] = await Promise.all([island("left"), island("right")]);
  await world.node("--peer", left[1].address, "--peer", right[1].address);
  await sameLog([...left, ...right], TOPIC, 10);
});
