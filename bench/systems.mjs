// Starts each system as one publishing and one subscribing process, linked over loopback.
import { join } from "node:path";
import { BUILD, SOURCE, until } from "../tests/support/alder.mjs";
import { Pipeline } from "./pipeline.mjs";

/** @typedef {import("../tests/support/alder.mjs").World} World */

export const ANY_PORT = ["--listen", "127.0.0.1:0"];
export const driver = (/** @type {string} */ name) => [process.execPath, join(SOURCE, "bench/peers", `${name}.mjs`)];

/** `pub --lines` and `sub` each host their own node. */
export async function alder(/** @type {World} */ world, { subscribers = 1, size = undefined, isPrivate = false } = {}) {
  const source = world.folder();
  const sinks = Array.from({ length: subscribers }, () => world.folder());
  const readers = isPrivate ? ["--private", "--reader", await sinks[0].line("id")] : [];
  const topic = await source.line("topic", "create", "bench", "--offline", ...readers);
  const pub = source.start(["pub", topic, "--lines", ...ANY_PORT]);
  const address = await until("the publisher to listen", async () => (await source.json("status"))[0].listen);
  const subs = await Promise.all(sinks.map((sink) => sink.start(["sub", topic, "--peer", address, ...ANY_PORT]).waitForNote(/following/)));
  return Object.assign(new Pipeline({ pub, subs, size }), { source, sinks, topic, address });
}

/** Starts a driver's two roles; the publisher says where it can be found. */
async function pair(/** @type {World} */ world, pubArgv, subArgv, parts) {
  const pub = await world.start(pubArgv).waitForNote(/ready .*\n/);
  const [, address] = pub.stderr.match(/ready (.*)/);
  const sub = await world.start([...subArgv, address]).waitForNote(/ready/);
  return Object.assign(new Pipeline({ pub, subs: [sub], ...parts }), { address });
}

export async function natsServer(/** @type {World} */ world, /** @type {string} */ folder) {
  const argv = ["nats-server", "--addr", "127.0.0.1", "--port", "-1", "--jetstream", "--store_dir", folder];
  const server = await world.start(argv, { env: { PATH: `${process.env.PATH}:/usr/sbin` } }).waitForNote(/Server is ready/);
  return { server, address: server.stderr.match(/client connections on (\S+)/)[1] };
}

async function jetstream(/** @type {World} */ world, /** @type {string[]} */ client) {
  const { server, address } = await natsServer(world, world.path);
  return pair(world, [...client, "pub", address], [...client, "sub"], { window: 32_768, others: [server] });
}

/** The two slow ones get fewer events, so that a run takes seconds. */
export const SYSTEMS = {
  alder: { events: 1_000_000, start: alder },
  "JetStream, Node client": { events: 1_000_000, start: (world) => jetstream(world, driver("jetstream")) },
  "JetStream, C client": { events: 1_000_000, start: (world) => jetstream(world, [join(BUILD, "bench/jetstream")]) },
  Hypercore: {
    events: 100_000,
    start: (world) => pair(world, [...driver("hypercore"), "pub", join(world.path, "a")], [...driver("hypercore"), "sub", join(world.path, "b")], { window: 16_000 }),
  },
  gossipsub: {
    events: 50_000,
    start: (world) => pair(world, [...driver("gossipsub"), "pub"], [...driver("gossipsub"), "sub"], { window: 4096 }),
  },
};
