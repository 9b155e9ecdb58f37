// Reads a typed list of people. A name can hold spaces, commas and quotes, so the list is matched against the known
// names, and one that could mean two sets of people is refused.
/** @import { Person } from "./types.js" */

/** Loose on purpose: the node checks an id, and says what is wrong with it. */
const PEER_ID = /^(12D3Koo\w*|\w{50,})$/;

/** @typedef {{ name: string, peer: string }[]} Reading */

/** Each set of people that the text between two separators could stand for. @returns {Reading[]} */
function readPiece(/** @type {string} */ piece, /** @type {Person[]} */ known) {
  const quoted = piece.match(/^["“](.*)["”]$/)?.[1];
  const named = known.filter(({ name }) => name.trim() === piece || name === quoted);
  if (named.length > 0) return named.map((person) => [person]);
  const words = piece.split(/\s+/).filter(Boolean);
  return words.every((word) => PEER_ID.test(word)) ? [words.map((peer) => ({ name: peer, peer }))] : [];
}

const peersOf = (/** @type {Reading} */ reading) => [...new Set(reading.map(({ peer }) => peer))];
const spell = (/** @type {Reading} */ reading) => reading.map(({ name }) => `"${name}"`).join(", ");

/** The peer ids of the people in the list. Throws unless the list has exactly one meaning. */
export function readPeople(/** @type {string} */ typed, /** @type {Person[]} */ known) {
  const text = typed.normalize();
  const ends = [...text.matchAll(/[,;]|$/g)].map(({ index }) => index);
  const starts = [0, ...ends.map((end) => end + 1)];
  /** For each start, up to two readings of the text before it, by who is in them. @type {Map<string, Reading>[]} */
  const readings = starts.map(() => new Map());
  readings[0].set("", []);
  const separatorsMax = known.reduce((most, { name }) => Math.max(most, name.split(/[,;]/).length - 1), 0);
  ends.forEach((end, last) => {
    const found = readings[last + 1];
    for (let first = Math.max(0, last - separatorsMax); first <= last; first++)
      for (const people of readPiece(text.slice(starts[first], end).trim(), known))
        for (const before of readings[first].values()) {
          const reading = [...before, ...people];
          if (found.size < 2) found.set(peersOf(reading).sort().join(), reading);
        }
  });
  const [one, other] = readings[ends.length].values();
  if (other && spell(one) === spell(other)) throw new Error("Two people have one name here. Give the peer id.");
  if (other) throw new Error(`That can mean different people. Write either ${spell(one)} or ${spell(other)}.`);
  if (one) return peersOf(one);
  const stuck = readings.findLastIndex((found) => found.size > 0);
  const piece = text.slice(starts[stuck], ends[stuck]).trim();
  throw new Error(`“${piece}” is neither a contact nor a peer id. Put commas between people.`);
}
