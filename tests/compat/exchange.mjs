// Saying recorded topic messages to a node, and hearing its answers.
import { decode, encode } from "@ipld/dag-cbor";
import { CID } from "multiformats/cid";
import { ACCEPT, COMPARE, FETCH, JOIN, Peer, RANGES, SEALS } from "../support/peer.mjs";

const ANSWER = { [JOIN]: ACCEPT, [COMPARE]: RANGES, [FETCH]: SEALS };

export const toHex = (/** @type {unknown[]} */ message) => Buffer.from(encode(message)).toString("hex");
export const fromHex = (/** @type {string} */ hex) => decode(Buffer.from(hex, "hex"));

/** Meets the node with that hello, and gives a function that sends a question and waits for its answer. */
export async function converse(world, node, /** @type {string} */ topicId, /** @type {object} */ hello) {
  const peer = Object.assign(await Peer.meet(node.address, hello), { topic: { id: CID.parse(topicId) } });
  world.onClose(() => peer.close());
  const ask = async (/** @type {any[]} */ question) => {
    await peer.tell(question);
    return [ANSWER[question[0]], ...(await peer.take(ANSWER[question[0]]))];
  };
  return { peer, ask };
}
