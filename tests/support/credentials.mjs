// Proofs and mandates, as SPEC.md has them under "Who may join". The test's peer always dials, so it is the initiator.
import { createCipheriv, createPrivateKey, createPublicKey, randomBytes, sign } from "node:crypto";
import { encode } from "@ipld/dag-cbor";
import { rawKey, sha256 } from "./link.mjs";

const ED25519_PKCS8 = Buffer.from("302e020100300506032b657004220420", "hex");
const INITIATOR = Buffer.of(0);

const joined = (/** @type {(string | Uint8Array)[]} */ ...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));

/** @typedef {import("./peer.mjs").Peer} Peer */

export function hint(/** @type {Peer} */ { topic, link }, /** @type {Uint8Array} */ named) {
  return sha256(joined("alder/hint/1", topic.id.multihash.digest, link.hash, named)).subarray(0, 16);
}

/** A proof or a mandate as credentials carry it. `device` is the certificate, unless the root signed. */
function claim(/** @type {Peer} */ peer, /** @type {Uint8Array} */ signer, /** @type {Uint8Array} */ signature, device) {
  const bare = { hint: hint(peer, signer), signature };
  if (!device) return bare;
  const key = sha256(joined("alder/mask/1", peer.topic.id.multihash.digest, peer.link.hash, signer));
  return { ...bare, device: createCipheriv("chacha20", key, joined(Buffer.alloc(4), signature.subarray(0, 12))).update(device) };
}

export class Signer {
  #secret;

  constructor(seed = randomBytes(32)) {
    this.#secret = createPrivateKey({ key: joined(ED25519_PKCS8, seed), type: "pkcs8", format: "der" });
    this.key = rawKey(createPublicKey(this.#secret));
  }

  /** The default identity of a test's folder. */
  static async of(/** @type {import("./alder.mjs").Folder} */ folder) {
    const [, seed] = (await folder.run(["id", "export"])).stdout.match(/alder-identity-([0-9a-f]{64})/);
    return new Signer(Buffer.from(seed, "hex"));
  }

  /** A new device of this root. Its `key` is the peer's, and `id` its own. */
  device() {
    const device = new Signer();
    const certificate = joined(device.key, this.sign("alder/device/1", this.key, device.key));
    return Object.assign(device, { id: device.key, key: this.key, certificate });
  }

  revocation(/** @type {Uint8Array} */ revoked) {
    return encode({ kind: 1, peer: this.key, revoked, signature: this.sign("alder/revocation/1", this.key, revoked) });
  }

  sign(/** @type {(string | Uint8Array)[]} */ ...parts) {
    return sign(null, joined(...parts), this.#secret);
  }

  proof(/** @type {Peer} */ peer) {
    return claim(peer, this.key, this.sign("alder/join/1", peer.topic.id.multihash.digest, peer.link.hash, INITIATOR), this.certificate);
  }

  /** As KEEP carries it. */
  mandate(topic, /** @type {Signer} */ keeper) {
    const bare = { topic: topic.id, keeper: keeper.key, giver: this.key, ...(this.certificate && { device: this.certificate }) };
    return { ...bare, signature: this.sign("alder/mandate/1", encode(bare)) };
  }

  /** The hello of a keeper with this lasting key. */
  keeperHello = (/** @type {import("./link.mjs").Link} */ link) => ({
    version: 2,
    keeps: { key: this.key, signature: this.sign("alder/keeper/1", link.hash, INITIATOR) },
  });
}

/** A mandate as credentials carry it. */
export const shown = (/** @type {Peer} */ peer, { giver, signature, device }) => claim(peer, giver, signature, device);
