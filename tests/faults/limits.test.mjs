// The stated limits, on both sides, as a user or a peer meets them. Every process has a cap on memory and CPU time.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { SOAK, World, caps, until } from "../support/alder.mjs";
import { Author, NO_BYTES, openTopic } from "../support/forge.mjs";
import { Handshake, dial, prefixed } from "../support/link.mjs";
import { ALL_KEYS, COMPARE, FETCH, HAVE, Peer, counters } from "../support/peer.mjs";

const MIB = 1 << 20;
const NEWS = "@open/news";
const x = (/** @type {number} */ length) => "x".repeat(length);

function capped(/** @type {World} */ world) {
  return Object.assign(world.folder(), { options: caps() });
}

/** A header whose map encodes to that size: 1 byte for the map, 2 for the name, and 3 before the value. */
const header = (/** @type {number} */ size) => ["--header", `k=${x(size - 6)}`];

test("a command takes a value at its limit, and names the limit for one more", async (t) => {
  const world = new World(t);
  const folder = capped(world);
  await folder.node(["--offline"]);
  await folder.publish(NEWS, ["first"]);
  const key = await folder.line("network-key");
  const keyFile = (size) => {
    const path = join(world.path, `${size}.key`);
    writeFileSync(path, key.padEnd(size, "\n"));
    return path;
  };
  const limits = {
    subject: [1024, (n) => folder.start(["pub", NEWS, "a", "--subject", x(n)])],
    headers: [65_536, (n) => folder.start(["pub", NEWS, "a", ...header(n)])],
    "--id": [1024, (n) => folder.start(["pub", NEWS, "a", "--id", x(n)])],
    "a topic name": [200, (n) => folder.start(["topic", "create", x(n)])],
    "a percent-encoded name": [200, (n) => folder.start(["topic", "create", "é".repeat(33) + x(n - 33 * 6)])],
    "an identity's name": [64, (n) => folder.start(["id", "new", x(n)])],
    "a group's name": [200, (n) => folder.start(["sub", NEWS, "--count", "1", "--group", x(n)])],
    "a filter": [4096, (n) => folder.start(["log", NEWS, "--filter", x(n)])],
    "a line of --jsonl": [50 * MIB, (n) => folder.start(["pub", NEWS, "--jsonl"], { input: `${'{"text":"a"}'.padEnd(n)}\n` })],
    "a key file": [4096, (n) => capped(world).start(["pub", NEWS, "a", "--offline", "--network-key", keyFile(n)])],
  };
  for (const [what, [limit, start]] of Object.entries(limits)) {
    await t.test(what, async () => {
      await start(limit).exited(0);
      const over = await start(limit + 1).exited(null);
      assert.ok([2, 3].includes(over.code), `exit ${over.code} from ${over}`);
      assert.match(over.stderr, new RegExp(`\\b(${limit}|${limit / 1024}(.0)? KiB|${limit / MIB}(.0)? MiB)\\b`));
    });
  }
});

test("an invite link names four addresses at most", async (t) => {
  const world = new World(t);
  const node = await world.node();
  await node.publish(NEWS, ["first"]);
  for (const expected of [2, 3, 4, 4]) {
    await node.run(["topic", "join", `alder://${(await world.node()).address}/${NEWS}`]);
    await node.publish(NEWS, ["a commit, which saves the address too"]);
    assert.equal((await node.line("topic", "invite", NEWS)).split(",").length, expected);
  }
});

test("the largest event crosses the network, encrypted and by way of a request", async (t) => {
  const world = new World(t);
  const [owner, asker] = [capped(world), capped(world)];
  await owner.node();
  await asker.node(["--peer", owner.address]);
  const topic = await owner.line("topic", "create", "large", "--private", "--requests", await asker.line("id"));
  await asker.run(["sync", topic]);
  const payload = randomBytes(8 * MIB);
  const args = ["pub", topic, "--subject", x(1024), ...header(65_536), "--timeout", "80"];
  const [cid] = (await asker.run(args, { input: payload })).lines;
  for (const node of [owner, asker]) assert.ok((await node.run(["get", cid, "--payload"])).bytes.equals(payload));
  assert.match((await asker.run(args, { input: Buffer.alloc(8 * MIB + 1), code: 3 })).stderr, /8(.0)? MiB|8388608/);
});

test("rules that list 10,000 peers cross the network, and one more is refused", async (t) => {
  const world = new World(t);
  const [owner, member] = [capped(world), capped(world)];
  await owner.node();
  await member.node(["--peer", owner.address]);
  const ids = [await member.line("id"), ...Array.from({ length: 9998 }, () => new Author().id)]; // And the owner.
  const rules = SOAK ? ["--private"] : []; // Wrapping a key for each of them takes seconds.
  const topic = await owner.line("topic", "create", "crowd", ...rules, ...ids.map((id) => `--allow=${id}`));
  await member.run(["sync", topic]);
  await member.publish(topic, ["listed"]);
  await owner.holds(topic, 1);
  assert.match((await owner.run(["topic", "update", topic, "--allow", new Author().id], { code: 3 })).stderr, /limit of 10000/);
});

test("a node takes a message at each limit of the protocol, and counts one past it as malformed", async (t) => {
  const node = capped(new World(t));
  await node.node();
  await node.publish(NEWS, ["first"]);
  const nested = (depth) => (depth === 0 ? 0 : [nested(depth - 1)]);
  const found = { t: 1, k: Buffer.alloc(32, 1) };
  const contact = [Buffer.alloc(32, 2), NO_BYTES]; // Without an address, so there is nothing to dial.
  const limits = {
    "ranges to compare": [16, (peer, n) => peer.tell([COMPARE, 1, Array(n).fill([...ALL_KEYS, 1, Buffer.alloc(16)])])],
    "ranges to fetch": [256, (peer, n) => peer.tell([FETCH, 99, NO_BYTES, Array(n).fill(ALL_KEYS)])],
    "bytes in a key": [40, (peer, n) => peer.tell([HAVE, Buffer.alloc(16), Buffer.alloc(n, 1), NO_BYTES, false])],
    "contacts in an answer": [20, (peer, n) => peer.send([3, { ...found, c: Array(n).fill(contact) }])],
    "records in an answer": [2048, (peer, n) => peer.send([3, { ...found, r: Array(n).fill([0, contact, false, 1, 0, NO_BYTES]) }])],
    "bytes in a service's name": [512, (peer, n) => peer.send([6, [4, 0, Buffer.from(x(n)), NO_BYTES]])],
    "levels of nesting": [64, (peer, n) => peer.send([0, { version: 2, later: nested(n - 1) }])],
  };
  for (const [what, [limit, send]] of Object.entries(limits)) {
    await t.test(what, async () => {
      const before = (await counters(node)).messages_malformed;
      const peer = await Peer.join(node.address, openTopic("news"));
      await send(peer, limit);
      await peer.fetch();
      assert.equal((await counters(node)).messages_malformed, before);
      await send(peer, limit + 1);
      await until("it to be counted", async () => (await counters(node)).messages_malformed === before + 1);
      peer.close();
    });
  }
});

test("a handshake frame of 1,024 bytes is answered, and one of 1,025 is not", async (t) => {
  const node = capped(new World(t));
  await node.node();
  for (const [size, answer] of [[1024, 98], [1025, 0]]) {
    const socket = (await dial(node.address)).resume();
    socket.write(prefixed(2, new Handshake().first(Buffer.alloc(size - 48))));
    await until("an answer or the end", () => socket.bytesRead > 0 || socket.destroyed);
    assert.equal(socket.bytesRead, answer);
    socket.destroy();
  }
});
