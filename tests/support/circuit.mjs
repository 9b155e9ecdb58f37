// The end of a circuit, as SPEC.md has it under "Circuits". It is a stream, so a Link can run inside it.
import { Duplex } from "node:stream";
import { CIRCUITS } from "./link.mjs";
import { CIRCUIT } from "./peer.mjs";

const [OPEN, SEND, , CLOSE, JOINED, DATA, CREDIT, CLOSED] = Array(8).keys();
const PIECE_MAX = 32_768;

export class Circuit extends Duplex {
  #credit = 256;
  #onCredit = () => {};
  joined = false;
  /** Why the relay closed it. @type {number | undefined} */
  reason;

  /** Asks the node that `peer` is linked to for the target. */
  static open(/** @type {import("./peer.mjs").Peer} */ peer, /** @type {number} */ number, /** @type {Uint8Array} */ target) {
    const circuit = new Circuit(peer, number);
    circuit.#tell(OPEN, target);
    return circuit;
  }

  constructor(/** @type {import("./peer.mjs").Peer} */ peer, /** @type {number} */ number) {
    super({ read() {} });
    Object.assign(this, { peer, number });
    peer.circuits.set(number, (kind, field) => this.#receive(kind, field));
    peer.link.socket.once("close", () => this.destroy());
  }

  #tell(/** @type {number} */ kind, /** @type {unknown[]} */ ...fields) {
    this.peer.send([CIRCUIT, [kind, this.number, ...fields]], CIRCUITS);
  }

  #receive(/** @type {number} */ kind, field) {
    if (kind === JOINED) this.joined = true;
    if (kind === DATA) this.push(field);
    if (kind === CREDIT) {
      this.#credit += field;
      this.#onCredit();
    }
    if (kind === CLOSED) {
      this.reason = field;
      this.destroy();
    }
  }

  async _write(/** @type {Buffer} */ bytes, _, /** @type {() => void} */ done) {
    while (bytes.length > 0) {
      if (this.#credit === 0) await new Promise((resolve) => (this.#onCredit = resolve));
      const piece = bytes.subarray(0, Math.min(this.#credit, PIECE_MAX));
      bytes = bytes.subarray(piece.length);
      this.#credit -= piece.length;
      this.#tell(SEND, bytes.length, piece);
    }
    done();
  }

  _destroy(error, /** @type {(error: Error | null) => void} */ done) {
    this.peer.circuits.delete(this.number);
    if (this.reason === undefined) this.#tell(CLOSE);
    done(error);
  }
}
