import assert from "node:assert/strict";
import test from "node:test";
import { layOut } from "../../src/gateway/web/lanes.js";
import { seeded } from "../support/alder.mjs";

const forest = (parents) =>
  parents.map((parent, row) => ({ cid: `${row}`, parent: parent === null ? null : `${parent}` }));

const SHAPES = [
  ["a chain keeps to one lane", [null, 0, 1, 2], [0, 0, 0, 0]],
  ["any number of answers to one event need two", [null, 0, 0, 0, 0], [0, 1, 1, 1, 0]],
  ["two chains run side by side", [null, null, 0, 1, 2], [0, 1, 0, 1, 0]],
  ["a parent outside the window holds none", [99, 99, 0], [0, 1, 0]],
];

for (const [name, parents, lanes] of SHAPES) {
  test(name, () =>
    assert.deepEqual(
      layOut(forest(parents)).map(({ lane }) => lane),
      lanes,
    ),
  );
}

test("no line passes through another event", () => {
  for (let seed = 1; seed <= 200; seed++) {
    const below = seeded(seed);
    const parents = Array.from({ length: 60 }, (_, row) => (row === 0 || below(6) === 0 ? null : below(row)));
    const spots = layOut(forest(parents));
    for (const [row, { parentRow }] of spots.entries()) {
      assert.equal(parentRow ?? null, parents[row]);
      if (parentRow === undefined) continue;
      const crossed = spots.slice(parentRow + 1, row).filter(({ lane }) => lane === spots[parentRow].lane);
      assert.deepEqual(crossed, [], `seed ${seed}, row ${row}`);
    }
  }
});
