// A peer that wastes a node's resources gets a bounded share of them, and honest traffic goes on meanwhile.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { SANITIZED, SOAK, World, until } from "../support/alder.mjs";
import { openTopic } from "../support/forge.mjs";
import { BULK, MESSAGE_MAX, prefixed } from "../support/link.mjs";
import * as mischief from "../support/mischief.mjs";
import { Peer, counters } from "../support/peer.mjs";
import { usage } from "../support/usage.mjs";

const NAME = "@open/square";
const TOPIC = openTopic("square");

/** A target that follows the topic, and an honest member behind it. */
async function scene(/** @type {import("node:test").TestContext} */ t, /** @type {string[]} */ ...args) {
  const world = new World(t);
  const target = await world.node(...args);
  const honest = await world.node("--peer", target.address);
  await target.publish(NAME, ["first"]);
  await honest.run(["sync", NAME]);
  const atStart = usage(target.server);
  let sent = 0;
  return {
    target,
    honest,
    /** One event each way. */
    async honestTraffic(name = NAME) {
      for (const [from, to] of [[honest, target], [target, honest]]) {
        const [cid] = await from.publish(name, [`honest ${sent++}`]);
        await until("an honest event", async () => (await to.run(["get", cid], { code: null })).code === 0);
      }
    },
    /** Checks how far the target's peak memory has risen, and the processor time that it has used. */
    assertCost(/** @type {{ mib: number, seconds: number }} */ bound) {
      const now = usage(target.server);
      const [mib, seconds] = [now.peakMib - atStart.peakMib, now.cpuSeconds - atStart.cpuSeconds];
      t.diagnostic(`cost ${mib.toFixed(1)} MiB and ${seconds.toFixed(2)} s`);
      if (!SANITIZED) assert.ok(mib < bound.mib && seconds < bound.seconds, `cost ${mib} MiB and ${seconds} s`);
    },
  };
}

/** For a signature check and a write: several times what they take, and far below work that grows with the square. */
const secondsFor = (/** @type {number} */ seals) => 2 + seals / 1000;

// These wait for the node's time-outs, so they wait together.
describe("a bad peer", { concurrency: !SOAK }, () => {
  test("that stalls in the handshake holds at most 64 descriptors, and only for a while", async (t) => {
    const { target, honestTraffic, assertCost } = await scene(t);
    const idle = usage(target.server).descriptors;
    const sockets = await mischief.stallHandshakes(target.address, SOAK ? 10_000 : 300);
    (await Peer.meet(target.address)).close();
    assert.ok(usage(target.server).descriptors <= idle + 64 + 2);
    await honestTraffic();
    await until("every stalled connection to be ended", () => sockets.every((socket) => socket.destroyed));
    assert.equal((await counters(target)).links_refused, sockets.length);
    assertCost({ mib: 4, seconds: secondsFor(sockets.length) });
  });

  test("that announces what it will not send does not hold up sync with others", async (t) => {
    const { target, honest, honestTraffic, assertCost } = await scene(t);
    await honest.server.stop();
    await honest.publish(NAME, ["only sync can bring this"], "--offline");
    const peer = await Peer.join(target.address, TOPIC);
    await mischief.announcePhantoms(peer, SOAK ? 20_000 : 2000);
    await until("the node to ask for them", () => peer.ignored > 0);
    await honest.node(["--peer", target.address]);
    await target.holds(NAME, 2);
    await honestTraffic();
    assert.ok((await counters(target)).sync_rounds < 50);
    assertCost({ mib: 4, seconds: 3 });
  });
});

// These take turns: while one signs or encrypts, another's links would fall silent and be ended.
describe("a busy bad peer", () => {
  test("that never finishes its messages is ended once 64 MiB of them are held", async (t) => {
    const { target, honestTraffic, assertCost } = await scene(t);
    const peers = [];
    while (peers.length < (SOAK ? 100 : 9)) peers.push(await mischief.hoard(target.address));
    await until("the hoarders to be ended", () => peers.filter(({ link }) => !link.ended).length <= 6);
    await honestTraffic();
    assertCost({ mib: 2 * 64, seconds: 2 + peers.length / 10 }); // With what the allocator keeps of freed buffers.
  });

  test("that sends a message of 10 MiB keeps its link, and loses it for one byte more", async (t) => {
    const node = await new World(t).node();
    const peer = await Peer.meet(node.address);
    const head = 8; // Of the array, its type and the bytes.
    await peer.send([99, Buffer.alloc(MESSAGE_MAX - head)], BULK);
    await until("it to be taken", async () => (await counters(node)).messages_unknown === 1);
    assert.ok(!peer.link.ended);
    await peer.link.write(BULK, prefixed(4, Buffer.alloc(0), MESSAGE_MAX + 1));
    await until("the link to end", () => peer.link.ended);
  });

  test("that never reads is not buffered for", async (t) => {
    const { target, honest, honestTraffic, assertCost } = await scene(t);
    const peers = await Promise.all([1, 2, 3, 4].map(() => Peer.join(target.address, TOPIC)));
    const megabytes = SOAK ? 500 : 16;
    for (let done = 0; done < megabytes; done += 4) {
      await Promise.all(peers.map((peer) => mischief.askWithoutReading(peer, 100)));
      await target.publish(NAME, Array(40).fill("x".repeat(100_000)));
    }
    await honest.holds(NAME, 1 + megabytes * 10);
    await honestTraffic();
    assertCost({ mib: 48, seconds: 2 + megabytes / 10 });
  });

  test("that sends orphans has at most 250 a second checked, and none stored", async (t) => {
    const { target, honestTraffic, assertCost } = await scene(t);
    const parcels = mischief.orphans(TOPIC, SOAK ? 50_000 : 4000);
    const peer = await Peer.join(target.address, TOPIC);
    const startMs = performance.now();
    await mischief.pushAll(peer, parcels);
    assert.equal((await peer.fetch()).length, 1);
    const checked = (await counters(target)).seals_received;
    assert.ok(checked >= 500 && checked <= 751 + (performance.now() - startMs) / 4, `${checked} were checked`);
    await honestTraffic();
    assertCost({ mib: 12, seconds: secondsFor(parcels.length) });
  });

  test("that makes thousands of heads has them merged by the next event", async (t) => {
    const { target, honest, honestTraffic, assertCost } = await scene(t);
    const count = SOAK ? 50_000 : 3000;
    const parcels = await mischief.siblings(target.address, TOPIC, count);
    await mischief.pushAll(await Peer.join(target.address, TOPIC), parcels);
    for (const node of [target, honest]) await until(`${count} heads`, async () => (await node.show(NAME)).heads === count);
    await honestTraffic();
    for (const node of [target, honest]) assert.equal((await node.show(NAME)).heads, 1);
    assertCost({ mib: 40, seconds: secondsFor(count) });
  });

  test("that fills an open topic stops at the quota, and other topics go on", async (t) => {
    const quotaMib = SOAK ? 500 : 8;
    const { target, honest, honestTraffic, assertCost } = await scene(t, "--topic-quota", `${quotaMib}M`);
    for (const node of [target, honest]) await node.run(["topic", "join", "@open/other"]);
    const peer = await Peer.join(target.address, TOPIC);
    const parcels = mischief.filler(TOPIC);
    for (let i = 0; i < 2 * quotaMib; i++) await peer.push([parcels.next().value]);
    await target.server.waitForNote(/cannot store more.*quota/);
    await honestTraffic("@open/other");
    await target.holds(NAME, 1 + Math.floor((quotaMib * 2 ** 20) / 1_001_000));
    assertCost({ mib: 48, seconds: 2 + quotaMib / 10 });
  });
});
