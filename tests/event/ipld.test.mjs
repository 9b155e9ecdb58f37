// The worked objects of SPEC.md, which tests/topic/rules/spec_test.c ties to the C code, as other libraries see them.
import assert from "node:assert/strict";
import { createHash, createPublicKey, verify } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import * as dagCbor from "@ipld/dag-cbor";

import { fileId, fileTree } from "../spec/files.mjs";
import { SOURCE } from "../support/alder.mjs";

const spec = readFileSync(join(SOURCE, "SPEC.md"), "utf8");

function example(/** @type {string} */ name) {
  const hex = spec.split("```hex " + name + "\n")[1].split("`")[0];
  return Buffer.from(hex.replace(/\s/g, ""), "hex");
}

/** @returns {any} */
function object(/** @type {string} */ name) {
  return dagCbor.decode(example(name));
}

function assertLinks(/** @type {any} */ link, /** @type {string} */ name) {
  assert.equal(link.code, dagCbor.code);
  assert.deepEqual(Buffer.from(link.multihash.digest), createHash("sha256").update(example(name)).digest());
  assert.ok(spec.includes(link.toString()));
}

function signed(/** @type {string} */ prefix, /** @type {object} */ value, /** @type {Uint8Array} */ signer, /** @type {Uint8Array} */ signature) {
  const x = Buffer.from(signer).toString("base64url");
  const key = createPublicKey({ key: { kty: "OKP", crv: "Ed25519", x }, format: "jwk" });
  return verify(null, Buffer.concat([Buffer.from(prefix), dagCbor.encode(value)]), key, signature);
}

test("@ipld/dag-cbor encodes each object to the same bytes", () => {
  const names = ["open-descriptor", "topic", "descriptor", "first-seal", "event", "request", "published-request", "second-seal", "private-event"];
  for (const name of names) assert.deepEqual(Buffer.from(dagCbor.encode(object(name))), example(name), name);
});

test("links are the CIDs of what they name", () => {
  const seal = object("second-seal");
  assertLinks(seal.topic, "topic");
  assertLinks(seal.descriptor, "descriptor");
  assertLinks(seal.after[0], "first-seal");
  assertLinks(seal.events[0], "event");
  assertLinks(seal.events[1], "published-request");
});

test("signatures cover the bytes that the specification says", () => {
  const { signature: ownerSignature, ...descriptor } = object("descriptor");
  assert.ok(signed("alder/descriptor/1", descriptor, descriptor.author, ownerSignature));
  const { signature, ...seal } = object("second-seal");
  assert.ok(signed("alder/seal/1", seal, seal.publisher, signature));

  const restored = { ...object("published-request"), parent: null };
  delete restored.metadata.publisher;
  assert.deepEqual(Buffer.from(dagCbor.encode(restored)), example("request"));
  const { authorSignature, ...metadata } = restored.metadata;
  assert.ok(signed("alder/request/1", { ...restored, metadata }, metadata.author, authorSignature));
});

test("a private event names its key by the stated hash", () => {
  const id = createHash("sha256").update("alder/key-id/1").update(example("direct-key")).digest().subarray(0, 16);
  assert.deepEqual(Buffer.from(object("private-event").metadata.key), id);
});

test("the worked file has the blocks and the id that the text prescribes", () => {
  const file = object("file");
  const event = object("event");
  const [leaves, [root]] = fileTree(Buffer.alloc(file.size, "a"), file.key);
  assert.deepEqual(leaves[1].bytes, example("file-leaf"));
  assert.deepEqual(root.bytes, example("file-root"));
  assertLinks(file.root, "file-root");
  assert.deepEqual(fileId(file, event.topic, event.metadata.author, true), example("file-id"));
});
