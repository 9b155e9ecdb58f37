// kill -9 at seeded random moments, on each of a topic's three roles.
import assert from "node:assert/strict";
import { test } from "node:test";
import { SOAK, World, numbered, sameLog, seeded } from "../support/alder.mjs";

test("no acknowledged event is lost, whoever is killed and whenever", async (t) => {
  const seed = Number(process.env.ALDER_SEED ?? 1);
  t.diagnostic(`ALDER_SEED=${seed}`);
  const below = seeded(seed);
  const world = new World(t);
  const topic = "@open/rounds";
  const relay = await world.node("--keep", "1G");
  const [publisher, subscriber] = [await world.node("--peer", relay.address), await world.node("--peer", relay.address)];
  const nodes = [publisher, relay, subscriber];
  for (const node of nodes) await node.run(["topic", "join", topic]);

  const acknowledged = new Set();
  for (let round = 0; round < (SOAK ? 200 : 9); round++) {
    const victim = nodes[round % 3];
    const pub = publisher.start(["pub", topic, "--lines"]);
    const lines = numbered(`round ${round}`, 1 + below(1000));
    const fatal = below(lines.length);
    for (let sent = 0, size; sent <= fatal; sent += size) {
      size = 1 + below(200);
      if (below(2)) await pub.waitForLines(sent);
      pub.child.stdin.write(`${lines.slice(sent, sent + size).join("\n")}\n`);
    }
    if (victim === publisher) pub.child.kill("SIGKILL");
    await victim.server.stop("SIGKILL");
    pub.child.stdin.end();
    for (const cid of (await pub.exited(victim === publisher ? null : 0)).lines) acknowledged.add(cid);
    await victim.node(["--listen", victim.address, ...(victim === relay ? ["--keep", "1G"] : [])]);
  }

  const replay = await sameLog(nodes, topic, (await publisher.show(topic)).events);
  const stored = new Set(replay.map((event) => event.cid));
  assert.ok(acknowledged.size > 0);
  assert.deepEqual([...acknowledged].filter((cid) => !stored.has(cid)), []);
  assert.equal(new Set(replay.map((event) => event.text)).size, replay.length, "no line is doubled");
  for (const node of nodes) await node.run(["verify"]);
});
