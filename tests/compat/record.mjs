// node tests/compat/record.mjs: keeps a data folder, an archive and a wire exchange of the built release, in a folder
// named after its version. Run it once for each release that changes a format; never change what it wrote before.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SOURCE, World, numbered } from "../support/alder.mjs";
import { ALL_KEYS, COMPARE, FETCH, JOIN } from "../support/peer.mjs";
import { converse, toHex } from "./exchange.mjs";

const world = new World();
const node = await world.node();
const [version] = (await node.line("--version")).match(/[\d.]+$/);
const kept = join(SOURCE, "tests/compat", version);
mkdirSync(kept);

const guest = await node.line("id", "new", "guest");
const topic = await node.line("topic", "create", "board", "--requests", guest);
const [first] = await node.publish(topic, numbered("line", 3));
await node.run(["pub", topic, "asked for", "--as", "guest"]);
await node.run(["topic", "update", topic, "--linking", "custom"]);
await node.run(["pub", topic, "a reply", "--parent", first, "--subject", "a/b", "--header", "lang=en", "--id", "once"]);
await node.run(["sub", topic, "--group", "readers", "--count", "2"]);
await node.publish(await node.line("topic", "create", "secret", "--private"), ["hidden"]);
await node.run(["export", topic, join(kept, "board.car")]);

const { id } = await node.show(topic);
const { peer, ask } = await converse(world, node, id, { version: 2 });
const [nothing, noDigest] = [Buffer.alloc(0), Buffer.alloc(16)];
const exchange = [];
for (const question of [[JOIN, 2, noDigest, nothing, nothing], [COMPARE, 1, [[...ALL_KEYS, 1, noDigest]]], [FETCH, 2, nothing, [ALL_KEYS]]]) {
  exchange.push({ question: toHex(question), answer: toHex(await ask(question)) });
}
const facts = { topic, id, me: await node.line("id"), board: await node.json("log", topic), hello: toHex([peer.theirHello]), exchange };
writeFileSync(join(kept, "facts.json"), `${JSON.stringify(facts, null, 1)}\n`);

await node.server.stop();
await world.run(["tar", "--create", "--gzip", "--owner=0", "--group=0", "--file", join(kept, "folder.tar.gz"), "-C", node.path, "."]);
await world.close();
