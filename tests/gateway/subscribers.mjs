// Subscribers of every kind, light enough that one process can hold ten thousand, or stall them at large events.
import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { until } from "../support/alder.mjs";
import { endpoint, framed, topicPath } from "./support.mjs";

/** @typedef {"sse" | "websocket" | "sockjs" | "tcp"} Kind */

/** Calls `take` with each frame. `measure` gives where the first one's content starts and ends, once its head is there. */
function onFrames(stream, /** @type {(head: Buffer) => number[] | undefined} */ measure, /** @type {(text: string) => void} */ take) {
  let [chunks, have, need] = [[], 0, 0];
  stream.on("data", (chunk) => {
    chunks.push(chunk);
    if ((have += chunk.length) < need) return;
    let rest = Buffer.concat(chunks);
    for (let bounds; (need = (bounds = measure(rest))?.[1] ?? rest.length + 1) <= rest.length; rest = rest.subarray(need)) take(rest.toString("utf8", ...bounds));
    [chunks, have] = [[rest], rest.length];
  });
}

const tcpFrame = (/** @type {Buffer} */ head) => (head.length < 4 ? undefined : [4, 4 + head.readUInt32BE()]);

function websocketFrame(/** @type {Buffer} */ head) {
  const start = { 126: 4, 127: 10 }[head[1]] ?? 2;
  if (head.length < start) return undefined;
  return [start, start + (start === 2 ? head[1] : start === 4 ? head.readUInt16BE(2) : Number(head.readBigUInt64BE(2)))];
}

/** A short text frame, masked with zeros. */
const masked = (/** @type {string} */ text) => Buffer.concat([Buffer.from([0x81, 0x80 | text.length, 0, 0, 0, 0]), Buffer.from(text)]);

async function followEvents(node, /** @type {string} */ topic, take) {
  const [response] = await once(request({ ...endpoint(node.http), agent: false, path: topicPath(topic, "/events?from=now") }).end(), "response");
  assert.equal(response.statusCode, 200);
  let line = "";
  response.setEncoding("utf8").on("data", (text) => {
    const lines = text.split("\n");
    lines[0] = line + lines[0];
    line = lines.pop();
    for (const each of lines) if (each.startsWith('data: {"cid"')) take(JSON.parse(each.slice(6)).text);
  });
  return response;
}

export async function upgrade(node, /** @type {string} */ path) {
  const headers = { connection: "Upgrade", upgrade: "websocket", "sec-websocket-version": 13, "sec-websocket-key": "A".repeat(22) + "==" };
  const [, socket, early] = await once(request({ ...endpoint(node.http), agent: false, path, headers }).end(), "upgrade");
  socket.unshift(early);
  return socket;
}

async function register(node, /** @type {Kind} */ kind, /** @type {string} */ address, take) {
  const socket = kind === "tcp" ? connect(endpoint(node.bridge)) : await upgrade(node, kind === "sockjs" ? "/eventbus/0/0/websocket" : "/eventbus/websocket");
  const encode = { tcp: framed, websocket: masked, sockjs: (json) => masked(JSON.stringify([json])) }[kind];
  const answer = new Promise((resolve) => {
    onFrames(socket, kind === "tcp" ? tcpFrame : websocketFrame, (text) => {
      if (!/^[a{]/.test(text)) return;
      const frame = JSON.parse(kind === "sockjs" ? JSON.parse(text.slice(1))[0] : text);
      (frame.type === "err" ? resolve : take)(frame.body ?? frame.message);
    });
  });
  // Frames take effect in order, so the failure of the second confirms the first.
  for (const frame of [{ type: "register", address }, { type: "unregister", address: "nobody" }]) socket.write(encode(JSON.stringify(frame)));
  assert.equal(await answer, "unknown_address");
  return socket;
}

/** Subscribes from now on. `texts` grows by what `keep` makes of each payload; `stream.pause()` stalls the subscriber. */
export async function subscribe(node, /** @type {Kind} */ kind, /** @type {string} */ topic, keep = (/** @type {string} */ text) => text) {
  const texts = [];
  const take = (text) => texts.push(keep(text));
  const stream = await (kind === "sse" ? followEvents(node, topic, take) : register(node, kind, topic, take));
  node.world.onClose(() => stream.destroy());
  return { stream: stream.on("error", () => {}), texts };
}

/** `count` subscribers, the i-th made by `make(i)`, a few hundred at a time. */
export async function crowd(/** @type {number} */ count, /** @type {(i: number) => ReturnType<typeof subscribe>} */ make) {
  const all = [];
  while (all.length < count) all.push(...(await Promise.all(Array.from({ length: Math.min(250, count - all.length) }, (_, i) => make(all.length + i)))));
  return all;
}

export const allHave = (subscribers, /** @type {number} */ count) => until(`${count} events for all`, () => subscribers.every(({ texts }) => texts.length >= count));

/** Text of that many bytes, which starts with its number and needs escaping here and there. */
export const largeText = (/** @type {number} */ number, /** @type {number} */ bytes) => `${number} `.padEnd(bytes, `${"x".repeat(997)}"\\y`);

/** For `keep`: the number of a largeText that has come intact. */
export const numberOf = (/** @type {number} */ bytes) => (/** @type {string} */ text) => (text === largeText(parseInt(text), bytes) ? parseInt(text) : "damaged");

/** Stalls a subscriber, and waits until the node has begun to send it what `publish` publishes. */
export async function stall(subscribers, /** @type {() => Promise<unknown>} */ publish) {
  for (const { stream } of subscribers) stream.pause();
  await publish();
  await until("the first bytes", () => subscribers.every(({ stream }) => stream.readableLength > 1000));
}
