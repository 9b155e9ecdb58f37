// What a bad peer can do to a node that a test or a benchmark has started.
import { randomBytes } from "node:crypto";
import { Author, NO_BYTES, block, parcel, sealKey } from "./forge.mjs";
import { BULK, Handshake, MESSAGE_MAX, dial, prefixed } from "./link.mjs";
import { ALL_KEYS, COMPARE, FETCH, HAVE, Peer, RANGES } from "./peer.mjs";

const PER_MESSAGE = 250;
const times = (/** @type {number} */ count, make) => Array.from({ length: count }, (_, i) => make(i));

/** Opens connections that say nothing, half a frame, or only the first frame. Gives the sockets. */
export async function stallHandshakes(/** @type {string} */ address, /** @type {number} */ count) {
  const first = prefixed(2, new Handshake().first());
  const sockets = [];
  for (let i = 0; i < count; i++) {
    sockets.push((await dial(address)).resume());
    sockets[i].write(first.subarray(0, [0, 20, first.length][i % 3]));
  }
  return sockets;
}

/** Starts a message of the greatest size, and stops a byte short. */
export async function hoard(/** @type {string} */ address) {
  const peer = await Peer.meet(address);
  await peer.link.write(BULK, prefixed(4, Buffer.alloc(MESSAGE_MAX - 1), MESSAGE_MAX));
  return peer;
}

/** Stops reading, and asks for the whole history again and again. */
export async function askWithoutReading(/** @type {Peer} */ peer, /** @type {number} */ count) {
  peer.link.socket.pause();
  for (let round = 1; round <= count; round++) {
    await peer.tell([COMPARE, round, [[...ALL_KEYS, 1, Buffer.alloc(16)]]]);
    await peer.tell([FETCH, round, NO_BYTES, [ALL_KEYS]]);
  }
}

/** Announces seals that do not exist, lists them when it is asked to compare, and counts the fetches that it ignores. */
export async function announcePhantoms(/** @type {Peer & { ignored?: number }} */ peer, /** @type {number} */ count) {
  const phantom = () => sealKey({ value: { clock: 2 ** 52 }, cid: block(randomBytes(8)).cid });
  const listed = phantom();
  const covers = ([from, to]) => Buffer.compare(from, listed) <= 0 && Buffer.compare(listed, to) < 0;
  peer.ignored ??= 0;
  peer.handlers[COMPARE] = (round, ranges) => peer.tell([RANGES, round, ranges.map((range) => (covers(range) ? [1, listed] : [0]))]);
  peer.handlers[FETCH] = () => peer.ignored++;
  for (let i = 0; i < count; i++) await peer.tell([HAVE, randomBytes(16), phantom(), NO_BYTES, true]);
}

/** Well-signed parcels, each after a seal that nobody has. */
export function orphans(topic, /** @type {number} */ count) {
  const author = new Author();
  const event = author.event(topic, randomBytes(4000));
  return times(count, (i) => parcel(author.seal(topic, [block({ clock: i })], [event])));
}

/** Valid, empty parcels that all follow the node's first seal, so each is a head. Signing can outlast a silent link. */
export async function siblings(/** @type {string} */ address, topic, /** @type {number} */ count) {
  const scout = await Peer.join(address, topic);
  const [parent] = await scout.fetch();
  scout.close();
  const author = new Author();
  return times(count, (i) => parcel(author.seal(topic, [parent], [], { clock: parent.value.clock + 1 + i })));
}

/** Valid parcels of a little over 1,000,000 bytes each, as one chain from a new root. */
export function* filler(topic) {
  const author = new Author();
  const payload = randomBytes(1_000_000);
  for (let after = []; ; ) {
    after = [author.seal(topic, after, [author.event(topic, payload, after[0]?.value.events[0])])];
    yield parcel(after[0]);
  }
}

export async function pushAll(/** @type {Peer} */ peer, /** @type {unknown[]} */ parcels) {
  for (let at = 0; at < parcels.length; at += PER_MESSAGE) await peer.push(parcels.slice(at, at + PER_MESSAGE));
}
