// What stands around a gateway: the manual's reverse proxy, a load balancer's health check, and large uploads.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { Agent } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { SOURCE, World, until } from "../support/alder.mjs";
import { Gateway, SEND, cluster, gateway, receivePath, streamOn, topicPath } from "./support.mjs";

const NGINX = "/usr/sbin/nginx";
const PAYLOAD_MAX = 8 << 20;
const EVENTS = topicPath("news", "/events");
const handshake = (version) => ({ headers: { connection: "Upgrade", upgrade: "websocket", "sec-websocket-key": "dGhlIHNhbXBsZSBub25jZQ==", "sec-websocket-version": version } });

test("the largest payload fits in a body and in a frame, as base64", async (t) => {
  const [node, other] = await cluster(new World(t), 2);
  const base64 = randomBytes(PAYLOAD_MAX).toString("base64");
  await node.ok(EVENTS, { body: { base64 } });
  assert.ok((await node.ok(topicPath("news", "/history"))).events[0].base64 === base64);
  await node.refuses(413, /8388608/, EVENTS, { body: { base64: randomBytes(PAYLOAD_MAX + 1).toString("base64") } });

  const photo = randomBytes(3_500_000).toString("base64");
  await (await node.frames()).confirm({ type: "publish", address: "photos", body: photo });
  assert.ok((await node.ok(receivePath("photos", { readFromDB: true }))).message === photo);

  const streamId = await streamOn(other);
  const message = "x".repeat(PAYLOAD_MAX - 4096 - 2);
  await node.refuses(413, /8384512/, SEND, { body: { streamId, messageUuid: "u", message: `${message}x` } });
  await node.ok(SEND, { body: { streamId, messageUuid: "\x01".repeat(256), message } });
  assert.ok((await node.ok(receivePath(streamId))).message === message);
});

test("a WebSocket of another version is told which to use", async (t) => {
  const { status, headers } = await (await gateway(new World(t))).call("/eventbus/websocket", handshake("8"));
  assert.deepEqual([status, headers["sec-websocket-version"]], [426, "13"]);
});

test("/health fails while writes do, and recovers with no other request", async (t) => {
  const node = new Gateway(new World(t));
  node.folder.options = { prefix: ["env", "--ignore-signal=XFSZ"] };
  await node.start();
  const limitFiles = (bytes) => execFileSync("prlimit", [`--pid=${node.process.child.pid}`, `--fsize=${bytes}:`]);
  const failedWrites = async () => Number((await node.ok("/metrics", node.owner)).match(/^alder_commits_failed\w* (\d+)/m)[1]);
  const failures = {
    "through the gateway": async () => assert.ok((await node.call(EVENTS, { body: { text: "lost" } })).status >= 500),
    "of the command": async () => assert.notEqual((await node.folder.run(["pub", "news", "lost"], { code: null })).code, 0),
  };
  for (const [whose, fail] of Object.entries(failures)) {
    await node.ok(EVENTS, { body: { text: whose } });
    await node.ok("/health");
    limitFiles(1024);
    await fail();
    const before = await failedWrites();
    for (let i = 0; i < 2; i++) await Promise.all(Array.from({ length: 10 }, () => node.refuses(503, /cannot write/, "/health")));
    for (let i = 0; i < 5; i++) await node.refuses(503, /cannot write/, "/health");
    assert.ok((await failedWrites()) - before <= 2, "each check costs a failed write");
    limitFiles("unlimited");
    await until("it to recover", async () => (await node.call("/health")).status === 200);
  }
});

test("the manual's nginx block", { skip: !existsSync(NGINX) && "nginx is not installed" }, async (t) => {
  const world = new World(t);
  const node = await gateway(world);
  const block = readFileSync(join(SOURCE, "docs/gateway.md"), "utf8").match(/```nginx\n([^]*?)```/)[1];
  const socketPath = join(world.path, "nginx.sock");
  const scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`).join(" ");
  const server = `server { listen unix:${socketPath}; ${block.replace("127.0.0.1:8080", node.http)} }`;
  writeFileSync(join(world.path, "nginx.conf"), `daemon off; master_process off; pid nginx.pid; events {} http { access_log off; ${scratch} ${server} }`);
  const nginx = world.start([NGINX, "-p", world.path, "-c", "nginx.conf", "-e", "stderr"]);
  await nginx.waitFor("its socket", () => existsSync(socketPath));
  const proxied = Object.assign(Object.create(node), { agent: Object.assign(new Agent(), { createConnection: () => connect(socketPath) }) });

  await t.test("passes the largest event, and the gateway's own refusal of a larger body", async () => {
    await proxied.ok(topicPath("large", "/events"), { body: { base64: randomBytes(PAYLOAD_MAX).toString("base64") } });
    await proxied.refuses(413, /max-body/, EVENTS, { body: "{}".padEnd((12 << 20) + 1) });
  });

  await t.test("passes live events and a WebSocket handshake", async () => {
    const feed = await proxied.follow(EVENTS);
    await proxied.ok(EVENTS, { body: { text: "live" } });
    await feed.has(1);
    feed.response.destroy();
    const socket = connect(socketPath);
    t.after(() => socket.destroy());
    socket.write(`GET /eventbus/websocket HTTP/1.1\r\nHost: localhost\r\n${Object.entries(handshake("13").headers).map((pair) => `${pair.join(": ")}\r\n`).join("")}\r\n`);
    assert.match(String((await socket[Symbol.asyncIterator]().next()).value), /^HTTP\/1.1 101/);
  });

  await t.test("tells an EventSource to come back while the node is down, and others the truth", async () => {
    await node.process.stop();
    const { status, headers } = await proxied.call(EVENTS, { headers: { accept: "text/event-stream", origin: "https://app.example" } });
    assert.deepEqual([status, headers["content-type"], headers["access-control-allow-origin"]], [200, "text/event-stream", "https://app.example"]);
    assert.equal((await proxied.call("/health")).status, 502);
    assert.equal((await proxied.call(EVENTS, { body: { text: "" } })).status, 502);
  });
});
