// Gateways for a test, and plain clients for them.
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { createRequire } from "node:module";
import { connect } from "node:net";
import { join } from "node:path";
import { until } from "../support/alder.mjs";

const { Client: WebSocket } = createRequire(createRequire(import.meta.url).resolve("sockjs-client"))("faye-websocket");

export const SEND = "/api/v1/streams/send";
export const receivePath = (/** @type {string} */ streamId, more = {}) => `/api/v1/streams/receive?${new URLSearchParams({ streamId, ...more })}`;
export const topicPath = (/** @type {string} */ topic, rest = "") => `/api/v1/topics/${encodeURIComponent(topic)}${rest}`;
export const bearer = (/** @type {string} */ token) => ({ headers: { authorization: `Bearer ${token}` } });

export function endpoint(/** @type {string} */ address) {
  const [host, port] = address.split(":");
  return { host, port: Number(port) };
}

export class Gateway {
  agent = new Agent({ keepAlive: true });

  constructor(/** @type {import("../support/alder.mjs").World} */ world, ini = "") {
    this.world = world;
    this.folder = world.folder();
    mkdirSync(this.folder.path, { mode: 0o700 });
    writeFileSync(join(this.folder.path, "alder.ini"), ini);
    world.onClose(() => this.agent.destroy());
  }

  async start(/** @type {string[]} */ ...args) {
    this.process = await this.folder.node(["--http", "127.0.0.1:0", "--bridge", "127.0.0.1:0", ...args]);
    ({ http: this.http, bridge: this.bridge, web: this.link } = this.folder.ready);
    this.owner = { headers: { "alder-session": this.link.split("#key=")[1] } };
    return this;
  }

  /** Gives the response as soon as its headers arrive. A body that is not text is sent as JSON. */
  async open(/** @type {string} */ path, { body = undefined, method = body === undefined ? "GET" : "POST", headers = {} } = {}) {
    const sending = request({ ...endpoint(this.http), agent: this.agent, path, method, headers });
    sending.end(typeof body === "object" ? JSON.stringify(body) : body);
    return (await once(sending, "response"))[0].setEncoding("utf8");
  }

  async call(/** @type {string} */ path, options = {}) {
    const response = await this.open(path, options);
    let text = "";
    for await (const chunk of response) text += chunk;
    const json = response.headers["content-type"] === "application/json" ? JSON.parse(text) : undefined;
    return { status: response.statusCode, headers: response.headers, text, json };
  }

  async ok(/** @type {string} */ path, options = {}) {
    const { status, text, json } = await this.call(path, options);
    assert.equal(status, 200, `${path}: ${text}`);
    return json ?? text;
  }

  async refuses(/** @type {number} */ status, /** @type {RegExp} */ cause, /** @type {string} */ path, options = {}) {
    const answer = await this.call(path, options);
    assert.equal(answer.status, status, `${path}: ${answer.text}`);
    assert.match(answer.json.error, cause);
  }

  send(/** @type {string} */ streamId, /** @type {unknown} */ message, more = {}) {
    return this.call(SEND, { body: { streamId, messageUuid: `id-${JSON.stringify(message).slice(0, 40)}`, message, ...more } });
  }

  /** Every message that a stream holds. */
  async drain(/** @type {string} */ streamId) {
    const messages = [];
    for (;;) {
      const { status, json, text } = await this.call(receivePath(streamId, { timeoutSeconds: 0 }));
      if (status === 424) return messages;
      assert.equal(status, 200, text);
      messages.push(json.message);
    }
  }

  async metric(/** @type {string} */ name) {
    return Number((await this.ok("/metrics", this.owner)).match(new RegExp(`^alder_gateway_${name} (\\d+)$`, "m"))[1]);
  }

  /** Waits until so many requests wait for their answers. */
  parked(/** @type {number} */ count) {
    return until(`${count} waiting requests`, async () => (await this.metric("waiting_requests")) === count + 1);
  }

  /** Follows server-sent events. `events` grows; `ended` settles when the server ends the stream. */
  async follow(/** @type {string} */ path, options = {}) {
    const response = await this.open(path, options);
    assert.equal(response.statusCode, 200);
    assert.equal(response.headers["content-type"], "text/event-stream");
    const events = [];
    let rest = "";
    response.on("error", () => {});
    response.on("data", (text) => {
      const blocks = (rest + text).split("\n\n");
      rest = blocks.pop();
      for (const block of blocks.filter((each) => !each.startsWith(":"))) {
        const fields = Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s, 2)));
        events.push({ ...fields, data: JSON.parse(fields.data) });
      }
    });
    const texts = () => events.filter(({ event }) => !event).map(({ data }) => data.text);
    const ended = new Promise((resolve) => response.on("close", resolve));
    return { response, events, texts, ended, has: (count) => until(`${count} events`, () => texts().length >= count) };
  }

  /** A bare TCP connection; `received` grows. */
  async socket(address = this.http) {
    const socket = Object.assign(connect(endpoint(address)), { received: Buffer.alloc(0) });
    socket.on("data", (chunk) => (socket.received = Buffer.concat([socket.received, chunk]))).on("error", () => {});
    this.world.onClose(() => socket.destroy());
    await once(socket, "connect");
    return socket;
  }

  /** A client of the TCP bridge that shows every frame as it is. */
  async frames() {
    const socket = await this.socket(this.bridge);
    const nextText = async () => {
      const whole = () => socket.received.length >= 4 && socket.received.length >= 4 + socket.received.readUInt32BE();
      await until("a frame", whole);
      const end = 4 + socket.received.readUInt32BE();
      const text = socket.received.subarray(4, end).toString();
      socket.received = socket.received.subarray(end);
      return text;
    };
    const write = (...frames) => socket.write(Buffer.concat(frames.map(framed)));
    const next = async () => JSON.parse(await nextText());
    /** Writes frames, and checks that nothing but the pong comes back. */
    const confirm = async (...frames) => {
      write(...frames, { type: "ping" });
      assert.deepEqual(await next(), { type: "pong" });
    };
    return { socket, write, next, nextText, confirm };
  }
}

export function framed(/** @type {object | string} */ frame) {
  const json = Buffer.from(typeof frame === "string" ? frame : JSON.stringify(frame));
  const length = Buffer.alloc(4);
  length.writeUInt32BE(json.length);
  return Buffer.concat([length, json]);
}

export async function websocket(t, node, path) {
  const socket = Object.assign(new WebSocket(`ws://${node.http}${path}`), { messages: [] });
  socket.on("message", ({ data }) => socket.messages.push(data));
  socket.closed = once(socket, "close").then(([{ code }]) => code);
  socket.next = async () => (await until("a message", () => socket.messages.length)) && socket.messages.shift();
  t.after(() => socket.close());
  await once(socket, "open");
  return socket;
}

export const gateway = (world, ini = "") => new Gateway(world, ini).start();

let probes = 0;

/** Waits until the gateways agree where streams live: each hands a message to each other, hand to hand. */
export async function agreed(/** @type {Gateway[]} */ gateways) {
  const pairs = gateways.flatMap((from) => gateways.filter((to) => to !== from).map((to) => [from, to]));
  const matches = async ([from, to]) => {
    const id = `probe-${probes++}`;
    const sent = from.send(id, 0, { inMemoryStreamSize: 0, blockingSendTimeoutSeconds: 2 });
    return (await to.call(receivePath(id, { timeoutSeconds: 2 }))).status === 200 && (await sent).status === 200;
  };
  await until("the gateways to meet", async () => (await Promise.all(pairs.map(matches))).every(Boolean));
}

export async function cluster(world, /** @type {number} */ count) {
  const gateways = [await gateway(world)];
  while (gateways.length < count) gateways.push(await new Gateway(world).start("--peer", gateways[0].folder.address));
  await agreed(gateways);
  return gateways;
}

/** The id of an empty stream that lives on that gateway. */
export async function streamOn(/** @type {Gateway} */ home) {
  for (;;) {
    const id = `probe-${probes++}`;
    const before = await home.metric("stream_sent_total");
    await home.send(id, 0, { inMemoryStreamSize: 1000 });
    await home.drain(id);
    if ((await home.metric("stream_sent_total")) > before) return id;
  }
}

/** Blocking sends from every gateway to competing receivers on every gateway. Gives how often each number came. */
export async function compete(/** @type {Gateway[]} */ gateways, /** @type {number} */ count, /** @type {number} */ size, clientsEach = 24) {
  const times = new Array(count).fill(0);
  const streamId = `contest-${probes++}`;
  let [next, sending] = [0, true];
  const sender = async (from) => {
    while (next < count) {
      const { status, text } = await from.send(streamId, next++, { inMemoryStreamSize: size, blockingSendTimeoutSeconds: 60 });
      assert.equal(status, 200, text);
    }
  };
  const receiver = async (to) => {
    for (let last = false; !last; ) {
      const wasSending = sending;
      const { status, json, text } = await to.call(receivePath(streamId, { timeoutSeconds: 1 }));
      if (status === 200) times[json.message]++;
      else assert.equal(status, 424, text);
      last = status === 424 && !wasSending;
    }
  };
  const crew = (work) => Promise.all(gateways.flatMap((each) => Array.from({ length: clientsEach }, () => work(each))));
  await Promise.all([crew(receiver), crew(sender).finally(() => (sending = false))]);
  return times;
}

/** Parks `count` long polls, each on a stream of its own. */
export async function park(/** @type {Gateway} */ on, /** @type {number} */ count) {
  const sockets = [];
  while (sockets.length < count) sockets.push(...(await Promise.all(Array.from({ length: Math.min(250, count - sockets.length) }, () => on.socket()))));
  for (const [i, socket] of sockets.entries()) socket.write(`GET ${receivePath(`parked-${i}`, { timeoutSeconds: 600 })} HTTP/1.1\r\nHost: localhost\r\n\r\n`);
  await on.parked(count);
  return sockets;
}
