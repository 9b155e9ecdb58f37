// Lays a forest out in lanes, one event a row, so that no line passes through another event.

/**
 * @typedef {object} Spot
 * @property {number} lane
 * @property {number | undefined} parentRow Undefined for a root, and where the parent is not among the events.
 */

/**
 * An event holds its lane down to its last child, which takes the lane over; earlier children branch off it.
 * @param {{ cid: string, parent: string | null }[]} events Parents first.
 * @returns {Spot[]}
 */
export function layOut(events) {
  /** @type {Map<string | null, number>} */
  const rowOf = new Map();
  const parentRows = events.map(({ cid, parent }, row) => {
    const parentRow = rowOf.get(parent);
    rowOf.set(cid, row);
    return parentRow;
  });
  const lastChildRow = new Map(parentRows.map((parentRow, row) => [parentRow, row]));

  /** For each lane, the last row that needs it. @type {number[]} */
  const heldUntil = [];
  /** @type {Spot[]} */
  const spots = [];
  parentRows.forEach((parentRow, row) => {
    const inherits = parentRow !== undefined && lastChildRow.get(parentRow) === row;
    const free = heldUntil.findIndex((until) => until < row);
    const lane = inherits ? spots[parentRow].lane : free < 0 ? heldUntil.length : free;
    heldUntil[lane] = lastChildRow.get(row) ?? row;
    spots.push({ lane, parentRow });
  });
  return spots;
}
