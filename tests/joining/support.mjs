import { CID } from "multiformats/cid";
import { Peer } from "../support/peer.mjs";

/** A topic as the test's peer names it. */
export const topicOf = async (folder, /** @type {string} */ name) => ({ id: CID.parse((await folder.show(name)).id) });

/** A new link to the node, for messages about that topic. */
export async function visit(node, topic, hello = undefined) {
  const peer = Object.assign(await Peer.meet(node.address, hello), { topic });
  node.world.onClose(() => peer.close());
  return peer;
}

/** What `topic show` says, or undefined if the folder does not hold the topic. */
export const held = async (folder, /** @type {string} */ topic) =>
  (await folder.run(["--json", "topic", "show", topic], { code: null })).json[0];
