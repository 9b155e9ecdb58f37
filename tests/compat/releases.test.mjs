// What each release stored and said, as record.mjs kept it, must work with this one.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { World, until } from "../support/alder.mjs";
import { Peer, SEALS } from "../support/peer.mjs";
import { converse, fromHex } from "./exchange.mjs";
import { RELEASES, assertReplays } from "./releases.mjs";

/** The part of a message that no node's clock affects, and that later releases may only add to. */
const lasting = (message, length) => (message[0] === SEALS ? message[3].map(([bundle]) => bundle) : message.slice(0, length));

for (const { version, path } of RELEASES) {
  const { topic, id, me, board, hello, exchange } = JSON.parse(readFileSync(join(path, "facts.json"), "utf8"));
  const restore = async (world) => {
    const folder = world.folder();
    mkdirSync(folder.path);
    await world.run(["tar", "--extract", "--no-same-owner", "--file", join(path, "folder.tar.gz"), "-C", folder.path]);
    await folder.node();
    return folder;
  };

  test(`a data folder of ${version} opens whole`, async (t) => {
    const folder = await restore(new World(t));
    assert.equal(await folder.line("id"), me);
    assertReplays(await folder.json("log", "board"), board);
    assert.deepEqual((await folder.run(["log", "secret"])).lines, ["hidden"]);
    assert.equal(await folder.line("sub", "board", "--group", "readers", "--count", "1"), board[2].text);
    assert.equal(await folder.line("pub", "board", "a reply", "--parent", board[0].cid, "--subject", "a/b", "--header", "lang=en", "--id", "once"), board.at(-1).cid);
    await folder.run(["pub", "board", "today", "--parent", board[0].cid]);
    await folder.run(["verify"]);
  });

  test(`an archive of ${version} imports`, async (t) => {
    const folder = new World(t).folder();
    await folder.run(["import", join(path, "board.car"), "--offline"]);
    assertReplays(await folder.json("log", topic), board, ["cursor"]);
  });

  test(`a peer of ${version} is named, and told of this link protocol`, async (t) => {
    const node = await new World(t).node();
    const [theirHello] = fromHex(hello);
    for (const port of [1, 1, 2]) {
      const peer = await Peer.meet(node.address, { ...theirHello, listen: Buffer.of(127, 0, 0, 1, 0, port) });
      await until("the link to end", () => peer.link.ended);
      assert.equal(peer.theirHello.version, 2);
    }
    await node.server.waitForNote(/127\.0\.0\.1:2 speaks/);
    assert.equal(node.server.stderr.match(/the peer at 127\.0\.0\.1:1 speaks link protocol 1 .* upgrade alder on that peer/g).length, 1);
  });

  test(`the topic messages of ${version} get the same answers, and its seals are taken`, async (t) => {
    const world = new World(t);
    const theirHello = { version: 2 };
    const { ask } = await converse(world, await restore(world), id, theirHello);
    for (const { question, answer } of exchange) {
      const recorded = fromHex(answer);
      assert.deepEqual(lasting(await ask(fromHex(question)), recorded.length), lasting(recorded));
    }

    const newcomer = await world.node();
    await newcomer.run(["topic", "join", topic]);
    const old = await converse(world, newcomer, id, theirHello);
    await old.ask(fromHex(exchange[0].question));
    await old.peer.push(fromHex(exchange.at(-1).answer)[3]);
    await newcomer.holds(topic, board.length);
    assertReplays(await newcomer.json("log", topic), board, ["cursor"]);
  });
}
