// Second devices of a folder's identity, made as a user would.
import { base58btc } from "multiformats/bases/base58";

const KEY_PREFIX = Buffer.from("002408011220", "hex");
/** A key as `device list` shows it, and back. */
export const textOf = (/** @type {Uint8Array} */ key) => base58btc.baseEncode(Buffer.concat([KEY_PREFIX, key]));
export const keyOf = (/** @type {string} */ text) => base58btc.baseDecode(text).subarray(KEY_PREFIX.length);

/**
 * A new folder that acts as `root`'s identity with a key of its own. `args` go to `device add` and `device accept`;
 * without any, neither touches the network, unless a node runs on `root`.
 * @param {import("./alder.mjs").Folder} root
 */
export async function addDevice(root, /** @type {string} */ name, /** @type {string[]} */ ...args) {
  const device = root.world.folder();
  const request = await device.line("device", "request");
  const certificate = await root.line("device", "add", name, request, ...args);
  await device.run(["device", "accept", certificate, ...args]);
  return device;
}

/** Makes the folder a device of that name, and gives the line that is now the only copy of its root. */
export async function detach(/** @type {import("./alder.mjs").Folder} */ folder, /** @type {string} */ name) {
  const paper = await folder.line("id", "export");
  await folder.run(["id", "detach", "--name", name], { input: paper });
  return paper;
}
