// `sub --group --shared` on real nodes.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { World, numbered, offlineFolder, until } from "../support/alder.mjs";
import { ORDERS, done, eachOnce, lag, nodes, waitForAll, work } from "./support.mjs";

/** Prints the event, and then waits until the file exists. */
const gated = (/** @type {string} */ gate) => ["--exec", `cat; until test -e ${gate}; do sleep 0.1; done`];

describe("a shared group", { concurrency: true }, () => {
  test("does each event once, a key's in order, and a later worker repeats nothing", async (t) => {
    const world = new World(t);
    const [a, b, c] = await nodes(world, 3);
    const journal = join(world.path, "journal");
    const workers = [a, b, b].map((node) => work(node, ["--exec", `tee -a ${journal}`]));
    for (const worker of workers) await worker.waitForNote(/following/);
    const [loose, keyed] = [numbered("order", 60), numbered("step", 20)];
    await Promise.all([a.publish(ORDERS, loose), c.publish(ORDERS, keyed, "--header", "key=customer")]);
    await waitForAll(workers, [...loose, ...keyed]);
    await until("no lag", async () => (await lag(a)) + (await lag(b)) === 0);
    await a.run(["group", "delete", "billing"], { code: 1 });
    await eachOnce(workers, [...loose, ...keyed]);
    for (const worker of workers) assert.ok(worker.lines.length > 0);
    assert.deepEqual(readFileSync(journal, "utf8").split("\n").filter((line) => line.startsWith("step")), keyed);

    await a.run(["group", "reset", "billing"]);
    await c.publish(ORDERS, ["late"]);
    await until("a lag of one", async () => (await lag(a)) === 1);
    assert.deepEqual((await work(c, ["--count", "1"]).exited()).lines, ["late"]);
    assert.equal((await c.run(["sub", ORDERS, "--group", "other", "--shared", "--count", "81"])).lines.length, 81);
  });

  for (const [fate, strike] of Object.entries({
    "is killed": (worker) => worker.child.kill("SIGKILL"),
    "is killed with its node": (worker, node) => [worker, node.server].forEach(({ child }) => child.kill("SIGKILL")),
  }))
    test(`passes on the event of a worker that ${fate}`, async (t) => {
      const world = new World(t);
      const [a, b] = await nodes(world, 2);
      await a.publish(ORDERS, ["one"]);
      const first = await work(a, gated(join(world.path, "never"))).waitForLines(1);
      const second = await work(b, ["--exec", "cat"]).waitForNote(/following/);
      assert.deepEqual(second.lines, []);
      await strike(first, a);
      await eachOnce([second], ["one"]);
    });

  test("passes on the events of a suspended worker, which joins in again when it wakes", async (t) => {
    const [a, b] = await nodes(new World(t), 2);
    const [sleeper, other] = [a, b].map((node) => work(node, ["--exec", "cat"]));
    const texts = [];
    const publish = async () => {
      texts.push(...numbered(`round ${texts.length}`, 30));
      await b.publish(ORDERS, texts.slice(-30));
      await waitForAll([sleeper, other], texts);
      await until("no lag", async () => (await lag(b)) === 0);
    };
    for (const worker of [sleeper, other]) await worker.waitForNote(/following/);
    await publish();
    await sleeper.suspend();
    await publish();
    sleeper.child.kill("SIGCONT");
    for (const before = sleeper.lines.length; sleeper.lines.length === before; ) await publish();
    await eachOnce([sleeper, other], texts);
  });

  test("leaves a long job with its worker, also while the host changes", async (t) => {
    const world = new World(t);
    const [b, a] = await nodes(world, 2); // `a` remembers the address of `b`.
    const gate = join(world.path, "gate");
    await a.publish(ORDERS, ["long"]);
    const slow = await work(a, gated(gate)).waitForLines(1);
    const quick = await work(b, ["--exec", "cat"]).waitForNote(/following/);
    await a.server.stop("SIGKILL");
    await a.node();
    // These outlast the ten seconds after which a silent worker loses its events.
    const others = [];
    for (const startMs = performance.now(); performance.now() - startMs < 13_000; ) {
      others.push(...numbered(`round ${others.length}`, 4));
      await b.publish(ORDERS, others.slice(-4));
      await waitForAll([quick], others);
      await b.run(["sub", "@open/silent", "--timeout", "1"]);
    }
    writeFileSync(gate, "");
    await until("no lag", async () => (await lag(b)) === 0);
    await eachOnce([slow, quick], ["long", ...others]);
  });

  test("has a worker wait while its node is stopped", async (t) => {
    const [b, a] = await nodes(new World(t), 2);
    const worker = await work(a).waitForNote(/following/);
    await a.server.stop();
    await worker.waitForNote(/waits until it is back/);
    await a.run(["pub", ORDERS, "one", "--offline"]);
    await a.run(["sub", ORDERS, "--group", "other", "--shared", "--count", "1", "--offline"]); // As long as it would take.
    assert.deepEqual(worker.lines, []);
    await a.node();
    await b.publish(ORDERS, ["two"]);
    await eachOnce([worker], ["one", "two"]);
  });

  test("works on both sides of a split, and once again afterwards", async (t) => {
    const world = new World(t);
    const [a, b] = await nodes(world, 2);
    await a.publish(ORDERS, ["before"]);
    await b.holds(ORDERS, 1);
    for (const [index, node] of [a, b].entries()) {
      await node.server.stop();
      await node.run(["pub", ORDERS, `side ${index}`, "--offline"]);
    }
    const apart = await Promise.all([a, b].map((node) => work(node, ["--offline", "--count", "2"]).exited()));
    assert.deepEqual(done(apart), ["before", "side 0", "before", "side 1"]);
    await a.node();
    await b.node(["--peer", a.address]);
    await b.publish(ORDERS, ["after"]);
    await a.holds(ORDERS, 4);
    await eachOnce([work(a), work(b)], ["after"]);
  });

  test("in a private topic has only readers for workers, and writes one dead letter", async (t) => {
    const world = new World(t);
    const [a, b] = await nodes(world, 2);
    const rules = ["--private", "--allow", await b.line("id")];
    const [topic, failed] = [await a.line("topic", "create", "secret", ...rules), await a.line("topic", "create", "failed", ...rules)];
    const good = numbered("good", 20);
    await a.publish(topic, ["bad", ...good]);
    await eachOnce([a, b].map((node) => work(node, ["--exec", "grep good", "--dead-letter", failed], topic)), good);
    const last = work(a, ["--exec", "grep good", "--dead-letter", failed], topic);
    await until("no lag", async () => (await lag(a)) === 0);
    await last.stop();
    await a.holds(failed, 1);

    const news = await a.line("topic", "create", "news");
    await a.publish(news, ["one"]);
    assert.match((await work(b, [], news).exited(3)).stderr, /can be workers/);
  });

  test("takes over from the unshared group, keeps filters apart, and passes over what is deleted", async (t) => {
    const folder = offlineFolder(t);
    await folder.publish(ORDERS, ["old"], "--subject", "x");
    await folder.run(["sub", ORDERS, "--group", "billing", "--count", "1"]);
    await folder.publish(ORDERS, ["y"], "--subject", "y");
    const [, doomed] = await folder.publish(ORDERS, ["x", "doomed", "last"], "--subject", "x");
    const gate = join(folder.world.path, "gate");
    const worker = await work(folder, ["--filter", "x", "--count", "2", ...gated(gate)]).waitForLines(1);
    await folder.run(["delete", ORDERS, doomed]);
    writeFileSync(gate, "");
    assert.deepEqual((await worker.exited()).lines, ["x", "last"]);
    assert.deepEqual((await work(folder, ["--count", "1"]).exited()).lines, ["y"]);
  });

  test("gets through a backlog that is longer than its window, and refuses what it cannot do", async (t) => {
    const folder = offlineFolder(t);
    const texts = numbered("order", 10_000);
    await folder.publish(ORDERS, texts);
    const halves = [];
    while (halves.length < 2) halves.push(await work(folder, ["--count", "5000"]).exited());
    assert.deepEqual(done(halves).sort(), texts.sort());
    assert.equal(await lag(folder), 0);

    await folder.run(["topic", "create", "fleeting", "--ephemeral"]);
    for (const args of [[ORDERS], ["ord*", "--group", "g"], [ORDERS, "--group", "g", "--recursive"], ["fleeting", "--group", "g"]])
      await folder.run(["sub", ...args, "--shared"], { code: 2 });
  });
});
