// A file's blocks and id, written from SPEC.md alone.
import { createCipheriv, createHash } from "node:crypto";

import * as dagCbor from "@ipld/dag-cbor";
import { CID } from "multiformats/cid";
import * as Digest from "multiformats/hashes/digest";

const LEAF_SIZE = 65536;
const FANOUT = 1024;
const RAW = 0x55;

const sha256 = (/** @type {Uint8Array[]} */ ...parts) => createHash("sha256").update(Buffer.concat(parts)).digest();

function block(/** @type {number} */ codec, /** @type {Uint8Array} */ bytes, /** @type {number} */ span) {
  return { cid: CID.createV1(codec, Digest.create(0x12, sha256(bytes))), bytes: Buffer.from(bytes), span };
}

function encrypt(/** @type {Buffer} */ text, /** @type {number} */ index, /** @type {Uint8Array} */ key) {
  const nonce = Buffer.alloc(12);
  nonce.writeUInt32BE(index, 8);
  const cipher = createCipheriv("chacha20-poly1305", key, nonce, { authTagLength: 16 });
  return Buffer.concat([cipher.update(text), cipher.final(), cipher.getAuthTag()]);
}

/** The blocks of each level, from the leaves to the root. */
export function fileTree(/** @type {Buffer} */ text, /** @type {Uint8Array | undefined} */ key) {
  let level = Array.from({ length: Math.ceil(text.length / LEAF_SIZE) }, (_, index) => {
    const part = text.subarray(index * LEAF_SIZE, (index + 1) * LEAF_SIZE);
    return block(RAW, key ? encrypt(part, index, key) : part, part.length);
  });
  const levels = [level];
  do {
    const below = level;
    level = Array.from({ length: Math.max(1, Math.ceil(below.length / FANOUT)) }, (_, index) => {
      const children = below.slice(index * FANOUT, (index + 1) * FANOUT);
      const span = children.reduce((sum, child) => sum + child.span, 0);
      return block(dagCbor.code, dagCbor.encode([span, children.map((child) => child.cid)]), span);
    });
    levels.push(level);
  } while (level.length > 1);
  return levels;
}

/** @param {{root: CID, size: number, salt: Uint8Array}} file */
export function fileId(file, /** @type {CID} */ topic, /** @type {Uint8Array} */ author, /** @type {boolean} */ encrypted) {
  const size = Buffer.alloc(8);
  size.writeBigUInt64BE(BigInt(file.size));
  return sha256(Buffer.from("alder/file/1"), topic.multihash.digest, author, file.root.multihash.digest, size, file.salt, Buffer.of(Number(encrypted)));
}
