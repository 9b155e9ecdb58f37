// A stream moves to another node, and the link breaks before that node's answer is back.
import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { test } from "node:test";
import { World, numbered, until } from "../support/alder.mjs";
import { Gateway, endpoint, gateway } from "./support.mjs";

const MESSAGE_BYTES = 50_000;

/** Passes both ways until the target has sent a message's worth; from then on the target hears nothing. */
async function deafeningRelay(/** @type {World} */ world, /** @type {string} */ target) {
  const sockets = [];
  let passed = 0;
  const server = createServer((near) => {
    const far = connect(endpoint(target));
    for (const socket of [near, far]) sockets.push(socket.on("error", () => {}));
    near.on("data", (bytes) => passed < MESSAGE_BYTES && far.write(bytes));
    far.on("data", (bytes) => (passed += bytes.length)).pipe(near);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    for (const socket of sockets) socket.destroy();
    passed = -Infinity;
  };
  world.onClose(() => server.close(cut()));
  return { address: `127.0.0.1:${server.address().port}`, cut };
}

test("a hand-over that loses its answer queues nothing twice", async (t) => {
  const world = new World(t);
  const first = await gateway(world);
  const streams = numbered("stream", 24);
  for (const id of streams) await first.send(id, id.padEnd(MESSAGE_BYTES));
  const relay = await deafeningRelay(world, first.folder.address);
  const second = await new Gateway(world).start("--peer", relay.address);
  await until("a batch to be taken", () => second.metric("stream_messages"));
  relay.cut();
  await until("the hand-overs to be answered", async () => {
    const moved = await first.metric("stream_handed_over_total");
    return moved > 0 && moved + (await first.metric("stream_messages")) === streams.length;
  });
  await first.process.stop();
  for (const id of streams) assert.equal((await second.drain(id)).length, 1, id);
});
