// A gateway with no room for a newcomer says so, to the client and in the log, and serves the rest.
import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { test } from "node:test";
import { SANITIZED, World, until } from "../support/alder.mjs";
import { allHave, crowd, subscribe } from "./subscribers.mjs";
import { Gateway, gateway } from "./support.mjs";

const KINDS = /** @type {const} */ (["sse", "websocket", "tcp"]);

/** Changes a soft limit of the running node. */
const limit = (node, /** @type {string} */ setting) => node.world.run(["prlimit", `--pid=${node.process.child.pid}`, `--${setting}:`]);

/** What a new HTTP connection is answered, if that is a refusal. */
async function knock(node) {
  const socket = await node.socket();
  socket.write("GET /eventbus/info HTTP/1.1\r\nHost: localhost\r\n\r\n");
  await until("an answer", () => socket.received.includes("}"));
  return socket.received.includes("HTTP/1.1 503") && JSON.parse(socket.received.toString().split("\r\n\r\n")[1]).error;
}

async function assertServes(node, subscribers) {
  await node.folder.publish("@open/news", ["still here"]);
  await allHave(subscribers, 1);
}

test("clients that say nothing cannot keep a newcomer waiting", async (t) => {
  const node = await gateway(new World(t), "[gateway]\nmax-connections = 3\n");
  const subscribers = await crowd(3, (i) => subscribe(node, KINDS[i], "@open/news"));
  for (let i = 0; i < 100; i++) await node.socket();
  assert.match(await knock(node), /no room/);
  assert.match((await (await node.frames()).next()).message, /no room/);
  await node.process.waitForNote(/refusing clients: .*\b3 \(max-connections/);
  await assertServes(node, subscribers);
});

test("with no descriptor left", async (t) => {
  const node = await gateway(new World(t));
  const subscribers = await crowd(3, (i) => subscribe(node, KINDS[i], "@open/news"));
  const publisher = node.folder.start(["pub", "@open/news", "--lines"]);
  publisher.child.stdin.write("before\n");
  await allHave(subscribers, 1);
  const open = readdirSync(`/proc/${node.process.child.pid}/fd`).map(Number);
  const files = Math.max(...open) + 1;
  await limit(node, `nofile=${files}`);
  for (let i = open.length; i < files; i++) await node.socket();
  assert.match(await until("a refusal", () => knock(node)), /no room/);
  assert.match((await (await node.frames()).next()).message, /no room/);
  await node.process.waitForNote(/refusing clients: .*open files/);
  publisher.child.stdin.write("meanwhile\n");
  await allHave(subscribers, 2);
  await limit(node, "nofile=1024");
  assert.equal(await knock(node), false);
});

test("with little memory left", { skip: SANITIZED && "a sanitizer maps terabytes" }, async (t) => {
  const node = await gateway(new World(t));
  const subscribers = await crowd(3, (i) => subscribe(node, KINDS[i], "@open/news"));
  const bus = await node.frames();
  await bus.confirm();
  const mappedKib = Number(readFileSync(`/proc/${node.process.child.pid}/status`, "utf8").match(/VmData:\s+(\d+)/)[1]);
  await limit(node, `data=${(mappedKib + 8192) * 1024}`);
  assert.match(await until("a refusal", () => knock(node)), /no room/);
  bus.write({ type: "register", address: "news" });
  assert.match((await bus.next()).message, /memory/);
  await node.process.waitForNote(/refusing clients: .*memory/);
  await assertServes(node, subscribers);
  await limit(node, "data=unlimited");
  assert.equal(await knock(node), false);
});

test("1,024 open files allow 640 subscribers, and leave the node room for its peers and commands", async (t) => {
  const node = new Gateway(new World(t));
  node.folder.options = { prefix: ["prlimit", "--nofile=1024:1024"] };
  await node.start();
  const subscribers = await crowd(640, (i) => subscribe(node, KINDS[i % 3], "@open/news"));
  assert.match(await knock(node), /\b640 \(max-connections/);
  assert.match((await (await node.frames()).next()).message, /\b640 \(max-connections/);
  await node.process.waitForNote(/refusing clients: .*\b640 \(max-connections/);
  await node.folder.run(["status"]);
  const peer = await node.world.node("--peer", node.folder.address);
  await peer.publish("@open/news", ["from a peer"]);
  await allHave(subscribers, 1);
  subscribers[0].stream.destroy();
  await until("room for one", async () => !(await knock(node)));
});
