// Addresses as people write them, and names with several addresses, of which some are dead.
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { World, withPreload } from "../support/alder.mjs";

const resolver = withPreload("resolver");
const ipv6 = { skip: !networkInterfaces().lo?.some(({ address }) => address === "::1") && "needs IPv6 on loopback" };
const portOf = (address) => Number(address.split(":").at(-1));

/** A node with a topic that anyone may publish to, once they have its rules. */
async function owner(world, ...args) {
  const folder = await world.node(...args);
  return Object.assign(folder, { topic: await folder.line("topic", "create", "news", "--allow", "anyone"), port: portOf(folder.address) });
}

/** Without --timeout, pub gives up once it has found nobody for a few seconds. */
const visit = (world, topic, args, options = resolver) => world.folder().run(["pub", topic, "hi", "--listen", "127.0.0.1:0", ...args], options);

async function accepts(host, port) {
  const socket = connect({ host, port });
  await once(socket, "connect");
  socket.destroy();
}

test("a name's silent IPv6 address does not hold up its IPv4 one", ipv6, async (t) => {
  const world = new World(t);
  const { topic, port } = await owner(world);
  const callers = [];
  const silent = createServer((socket) => callers.push(socket.on("error", () => {}))).listen(port, "::1");
  await once(silent, "listening");
  world.onClose(() => (callers.forEach((socket) => socket.destroy()), silent.close()));
  await visit(world, topic, ["--peer", `both.test:${port}`]);
  assert.ok(callers.length > 0, "IPv6 is tried first");
});

test("an address that answers, but is no node, does not hide one that is", ipv6, async (t) => {
  const world = new World(t);
  const { topic, port } = await owner(world);
  const other = createServer((socket) => socket.on("error", () => {}).resume().end("SSH-2.0-other\r\n")).listen(port, "::1");
  await once(other, "listening");
  world.onClose(() => other.close());
  await visit(world, topic, ["--peer", `both.test:${port}`]);
});

test("look-ups that never end hold up neither the other family, other peers, nor the exit", async (t) => {
  const world = new World(t);
  const { topic, port } = await owner(world);
  const slow = (count) => Array.from({ length: count }, (_, i) => ["--peer", `slow${i}.test:${1 + count}`]).flat();
  await visit(world, topic, [...slow(5), "--peer", `ipv4.test:${port}`, ...slow(6)]);
});

test("a peer is reached however its address is spelled", ipv6, async (t) => {
  const world = new World(t);
  const [four, six] = [await owner(world), await owner(world, "--listen", "[::1]:0")];
  for (const { topic, port, address } of [four, six]) {
    const hosts = ["localhost", "LocalHost.", "", "Both.Test."];
    await Promise.all([address, ...hosts.map((host) => `${host}:${port}`)].map((peer) => visit(world, topic, ["--peer", peer])));
    await visit(world, `alder://LOCALHOST:${port}/${topic}`, []);
    const configured = world.folder();
    mkdirSync(configured.path, { mode: 0o700 });
    writeFileSync(join(configured.path, "alder.ini"), `listen = LOCALHOST:0\npeer = [::1]:1, :${port}\n`);
    await configured.run(["pub", topic, "hi"], resolver);
  }
});

test("a name to listen on is served in both families", ipv6, async (t) => {
  for (const name of ["localhost", "Both.Test."]) {
    const folder = new World(t).folder();
    await folder.node(["--listen", `${name}:0`, "--http", `${name}:0`, "--bridge", `${name}:0`], resolver);
    for (const address of [folder.ready.listen, folder.ready.http, folder.ready.bridge])
      for (const host of ["127.0.0.1", "::1"]) await accepts(host, portOf(address));
  }
});

test("a name is not served in one family while another program has the other", ipv6, async (t) => {
  const world = new World(t);
  const { port } = await owner(world, "--listen", "[::1]:0");
  for (const args of [["--listen", `localhost:${port}`], ["--offline", "--http", `localhost:${port}`]])
    assert.match((await world.folder().run(["node", "--timeout", "20", ...args], { code: 1 })).stderr, /ddress already in use/);
});

test("an address that cannot work is refused with what to write", async (t) => {
  const folder = new World(t).folder();
  const refusals = [
    ["--peer", "tcp://box:4817/", /a URL; write box:4817$/m],
    ["--peer", "alder://box:4817/@open/news", /an invite link/],
    ["--peer", "bücher.test", /xn-- form/],
    ["--peer", "fe80::1", /needs its interface/],
    ["--listen", "4817", /such as localhost:4817/],
    ["--listen", "*:4817", /write :4817/],
    ["--listen", "[fe80::1%lo]:0", /write \[::\]:0/],
    ["--http", "http://localhost:8080/", /a URL; write localhost:8080$/m],
    ["--http", "bücher.test:8080", /xn-- form/],
    ["--http", "localhost", /such as 127.0.0.1:8080/],
  ];
  for (const [option, address, advice] of refusals) {
    const { stderr } = await folder.run(["node", "--listen", "127.0.0.1:0", option, address], { ...resolver, code: 2 });
    assert.match(stderr, advice);
  }
});

test("pub says that it reached nobody, and why", async (t) => {
  const world = new World(t);
  const topic = `@${await world.folder().line("id")}/news`;
  const lastLine = async (code, ...args) => (await visit(world, topic, args, { ...resolver, code })).stderr.trim().split("\n").at(-1);
  assert.match(await lastLine(1, "--peer", "127.0.0.1:1"), /no other node was reached.*127.0.0.1:1: connection refused/);
  assert.match(await lastLine(4, "--peer", "[fe80::1%Absent0]", "--timeout", "2"), /no other node was reached.*no interface named 'Absent0'/);
  assert.match(await lastLine(1), /no other node was reached.*--peer/);
  assert.match(await lastLine(1, "--peer", (await world.node()).address), /rules are not on this node/);
});
