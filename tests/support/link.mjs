// The dialling end of a link, as SPEC.md has it under "Links". It shares no code with alder, so it checks both.
import assert from "node:assert/strict";
import { createCipheriv, createDecipheriv, createHash, createPublicKey, diffieHellman, generateKeyPairSync, hkdfSync } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";

export const [CONTROL, BULK, CIRCUITS] = [0, 1, 2];
export const MESSAGE_MAX = 10_485_760;
const LANE_BYTES_MAX = 65_518;
const TAG = 16;
const NOTHING = Buffer.alloc(0);
const X25519_SPKI = Buffer.from("302a300506032b656e032100", "hex");

export const sha256 = (/** @type {Uint8Array | string} */ bytes) => createHash("sha256").update(bytes).digest();
export const rawKey = (publicKey) => publicKey.export({ type: "spki", format: "der" }).subarray(-32);

/** The bytes behind their length, big-endian in `width` bytes. */
export function prefixed(/** @type {number} */ width, /** @type {Uint8Array} */ bytes, length = bytes.length) {
  const head = Buffer.alloc(width);
  head.writeUIntBE(length, 0, width);
  return Buffer.concat([head, bytes]);
}

function agree({ privateKey }, /** @type {Buffer} */ theirs) {
  return diffieHellman({ privateKey, publicKey: createPublicKey({ key: Buffer.concat([X25519_SPKI, theirs]), type: "spki", format: "der" }) });
}

class Cipher {
  #count = 0n;

  constructor(/** @type {Buffer} */ key) {
    this.key = key;
  }

  #start(create, /** @type {Buffer} */ data) {
    const nonce = Buffer.alloc(12);
    nonce.writeBigUInt64LE(this.#count++, 4);
    return create("chacha20-poly1305", this.key, nonce, { authTagLength: TAG }).setAAD(data);
  }

  encrypt(/** @type {Buffer} */ plain, data = NOTHING) {
    const cipher = this.#start(createCipheriv, data);
    return Buffer.concat([cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
  }

  decrypt(/** @type {Buffer} */ sealed, data = NOTHING) {
    const cipher = this.#start(createDecipheriv, data).setAuthTag(sealed.subarray(-TAG));
    return Buffer.concat([cipher.update(sealed.subarray(0, -TAG)), cipher.final()]);
  }
}

/** The initiator of Noise_XXpsk3_25519_ChaChaPoly_SHA256, with the open network's key. */
export class Handshake {
  #hash = sha256("Noise_XXpsk3_25519_ChaChaPoly_SHA256");
  #chain = this.#hash;
  #ephemeral = generateKeyPairSync("x25519");
  #cipher;
  nodeKey = generateKeyPairSync("x25519");

  #mixHash(/** @type {Buffer} */ bytes) {
    this.#hash = sha256(Buffer.concat([this.#hash, bytes]));
    return bytes;
  }

  #derive(/** @type {Buffer} */ secret) {
    const keys = Buffer.from(hkdfSync("sha256", secret, this.#chain, NOTHING, 96));
    this.#chain = keys.subarray(0, 32);
    return [this.#chain, keys.subarray(32, 64), keys.subarray(64)];
  }

  #mixKey(/** @type {Buffer} */ secret) {
    this.#cipher = new Cipher(this.#derive(secret)[1]);
  }

  #encrypt(/** @type {Buffer} */ plain) {
    return this.#mixHash(this.#cipher.encrypt(plain, this.#hash));
  }

  #decrypt(/** @type {Buffer} */ sealed) {
    const plain = this.#cipher.decrypt(sealed, this.#hash);
    this.#mixHash(sealed);
    return plain;
  }

  first(payload = NOTHING) {
    this.#mixHash(Buffer.from("alder/1"));
    const key = this.#mixHash(rawKey(this.#ephemeral.publicKey));
    this.#mixKey(key);
    return Buffer.concat([key, this.#encrypt(payload)]);
  }

  /** Reads the second frame and gives the third. Then `theirKey`, `hash`, `sending` and `receiving` are set. */
  third(/** @type {Buffer} */ second) {
    assert.equal(second.length, 96);
    const ephemeral = this.#mixHash(second.subarray(0, 32));
    this.#mixKey(ephemeral);
    this.#mixKey(agree(this.#ephemeral, ephemeral));
    this.theirKey = this.#decrypt(second.subarray(32, 80));
    this.#mixKey(agree(this.#ephemeral, this.theirKey));
    this.#decrypt(second.subarray(80));

    const key = this.#encrypt(rawKey(this.nodeKey.publicKey));
    this.#mixKey(agree(this.nodeKey, ephemeral));
    const [, mixed, cipherKey] = this.#derive(Buffer.alloc(32));
    this.#mixHash(mixed);
    this.#cipher = new Cipher(cipherKey);
    const frame = Buffer.concat([key, this.#encrypt(NOTHING)]);
    this.hash = this.#hash;
    [this.sending, this.receiving] = this.#derive(NOTHING).map((each) => new Cipher(each));
    return frame;
  }
}

/** Gathers bytes, and hands on each piece that is behind a length of `width` bytes. */
function splitter(/** @type {number} */ width, /** @type {(piece: Buffer) => void} */ onPiece) {
  let held = NOTHING;
  return (/** @type {Buffer} */ bytes) => {
    held = Buffer.concat([held, bytes]);
    while (held.length >= width && held.length >= width + held.readUIntBE(0, width)) {
      const piece = held.subarray(width, width + held.readUIntBE(0, width));
      held = held.subarray(width + piece.length);
      onPiece(piece);
    }
  };
}

/** A bare connection to a test's node. A reset is one of the ways in which a node may end it. */
export async function dial(/** @type {string} */ address) {
  const [host, port] = address.split(":");
  assert.equal(host, "127.0.0.1");
  const socket = connect({ host, port: Number(port), noDelay: true }).on("error", () => {});
  await once(socket, "connect");
  return socket;
}

export class Link {
  #handshake = new Handshake();
  id = sha256(rawKey(this.#handshake.nodeKey.publicKey));
  theirId = NOTHING;
  /** @type {(message: Buffer) => void} */
  onMessage = () => {};

  /** Starts the handshake; `up` resolves when the link is up, or has ended. */
  constructor(/** @type {import("node:net").Socket} */ socket) {
    this.socket = socket;
    const lanes = [CONTROL, BULK, CIRCUITS].map(() => splitter(4, (message) => this.onMessage(message)));
    this.up = new Promise((resolve) => {
      const onFrame = (/** @type {Buffer} */ frame) => {
        if (!this.#handshake.receiving) return this.#finishHandshake(frame);
        const plain = this.#handshake.receiving.decrypt(frame);
        resolve(this);
        lanes[plain[0]]?.(plain.subarray(1));
      };
      socket.on("data", splitter(2, onFrame)).on("close", () => resolve(this));
    });
    socket.write(prefixed(2, this.#handshake.first()));
  }

  #finishHandshake(/** @type {Buffer} */ second) {
    this.socket.write(prefixed(2, this.#handshake.third(second)));
    this.socket.write(prefixed(2, this.#handshake.sending.encrypt(NOTHING)));
    this.theirId = sha256(this.#handshake.theirKey);
  }

  /** The handshake hash, once the link is up. */
  get hash() {
    return this.#handshake.hash;
  }

  get ended() {
    return this.socket.destroyed;
  }

  /** Adds bytes to a lane's stream. Resolves when the socket has taken them, or has ended. */
  write(/** @type {number} */ lane, /** @type {Buffer} */ bytes) {
    const frames = [];
    for (let at = 0; at < bytes.length; at += LANE_BYTES_MAX) {
      const plain = Buffer.concat([Buffer.of(lane), bytes.subarray(at, at + LANE_BYTES_MAX)]);
      frames.push(prefixed(2, this.#handshake.sending.encrypt(plain)));
    }
    return new Promise((resolve) => this.socket.write(Buffer.concat(frames), resolve));
  }
}
