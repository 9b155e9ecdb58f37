// Who the user is, and what this node calls other peers.
/** @import { Caller, Person } from "./types.js" */
import { get } from "./api.js";
import { visible } from "./format.js";

const TONES = 11;
const TONE_STRIDE = 4;

class People extends EventTarget {
  /** @type {Caller} */
  me = { name: null, peer: "", admin: false, names: [] };
  /** @type {Map<string, Person>} */
  #byPeer = new Map();
  /** @type {Map<string, number>} */
  #turns = new Map();

  async refresh() {
    /** @type {Caller} */
    const me = await get("me");
    if (JSON.stringify(me) === JSON.stringify(this.me)) return;
    this.me = me;
    this.#byPeer = new Map([...this.contacts, ...this.identities].map((person) => [person.peer, person]));
    this.#turns = new Map([...this.identities, ...this.contacts].map(({ peer }, turn) => [peer, turn]));
    this.dispatchEvent(new Event("change"));
  }

  get contacts() {
    return this.me.names.filter((person) => !person.own);
  }

  /** Those that the user can publish as, the default first. @returns {Person[]} */
  get identities() {
    const { name, peer, names } = this.me;
    return [{ name: name ?? "", peer, own: true }, ...names.filter((person) => person.own && person.peer !== peer)];
  }

  isOwn(/** @type {string} */ peer) {
    return Boolean(this.#byPeer.get(peer)?.own);
  }

  isKnown(/** @type {string} */ peer) {
    return this.#byPeer.has(peer);
  }

  /** Names are only ever this node's own, so nobody can pick the name that they are shown under. */
  nameOf(/** @type {string} */ peer) {
    if (peer === this.me.peer) return "You";
    return visible(this.#byPeer.get(peer)?.name ?? `…${peer.slice(-8)}`);
  }

  /** Which of the style sheet's colours stands for a peer. Named peers take them in turn, to be told apart. */
  toneOf(/** @type {string} */ peer) {
    const turn = this.#turns.get(peer) ?? [...peer].reduce((sum, character) => sum + character.charCodeAt(0), 0);
    return ((turn + 1) * TONE_STRIDE) % TONES;
  }
}

export const people = new People();
