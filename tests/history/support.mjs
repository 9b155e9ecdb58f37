// Folders that never touch the network, and archives to carry history between them.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { CarBufferReader, CarBufferWriter } from "@ipld/car";
import { decode } from "@ipld/dag-cbor";
import { SOURCE } from "../support/alder.mjs";
import { Author } from "../support/forge.mjs";

/** @typedef {import("../support/alder.mjs").Folder} Folder */
/** @typedef {import("../support/alder.mjs").World} World */

export const EARLIER = join(SOURCE, "tests/history/earlier.tar.gz");

export function offline(/** @type {World} */ world, /** @type {string=} */ name) {
  return Object.assign(world.folder(name), { args: ["--offline"] });
}

/** The folder that record-earlier.mjs kept. */
export async function earlier(/** @type {World} */ world) {
  const folder = offline(world);
  mkdirSync(folder.path, { mode: 0o700 });
  await world.run(["tar", "--extract", "--no-same-owner", "--file", EARLIER, "-C", folder.path]);
  return folder;
}

/** Imports one folder's export of the topic into another, and gives the import's counts. */
export async function carry(/** @type {string} */ topic, /** @type {Folder} */ from, /** @type {Folder} */ to) {
  const input = (await from.run(["export", topic, "-"])).bytes;
  return (await to.run(["--json", "import", "-"], { input })).json[0];
}

export async function texts(/** @type {Folder} */ folder, /** @type {string[]} */ ...args) {
  return (await folder.json("log", ...args)).map((event) => event.text);
}

/** An archive's roots, and its blocks with their values. */
export function readCar(/** @type {Uint8Array} */ archive) {
  const reader = CarBufferReader.fromBytes(archive);
  return { roots: reader.getRoots(), blocks: reader.blocks().map(({ cid, bytes }) => ({ cid, bytes, value: decode(bytes) })) };
}

export function writeCar(roots, blocks) {
  const size = blocks.reduce((sum, block) => sum + CarBufferWriter.blockLength(block), CarBufferWriter.headerLength({ roots }));
  const writer = CarBufferWriter.createWriter(new ArrayBuffer(size), { roots });
  for (const block of blocks) writer.write(block);
  return Buffer.from(writer.close());
}

/** A publisher that seals each event by itself, which the command would take a sync of the disk each to do. */
export function oneEventSeals() {
  const author = new Author();
  const onTopOf = (/** @type {Uint8Array} */ archive, /** @type {number} */ count) => {
    const { roots, blocks } = readCar(archive);
    let head = blocks.find(({ cid }) => cid.equals(roots[0]));
    const topic = { id: head.value.topic, descriptor: head.value.descriptor };
    for (let i = 0; i < count; i++) {
      const event = author.event(topic, `event ${i}`, head.value.events.at(-1));
      head = author.seal(topic, [head], [event]);
      blocks.push(head, event);
    }
    return writeCar([head.cid], blocks);
  };
  return { id: author.id, onTopOf };
}
