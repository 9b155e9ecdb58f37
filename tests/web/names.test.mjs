import assert from "node:assert/strict";
import test from "node:test";
import { readPeople } from "../../src/gateway/web/names.js";

const NAMES = ["Mary", "Ann", "Mary Ann", "mary", "Smith", "Jo", "Smith, Jo", "Lee; Kim", "Zoë", "Bo", "Bo\u00a0", '"Q"'];
const known = [...NAMES.map((name) => ({ name, peer: `<${name}>` })), { name: "twin", peer: "1" }, { name: "twin", peer: "2" }];
const [A, B] = ["a", "b"].map((letter) => `12D3KooW${letter.repeat(44)}`);

test("a list gives exactly the people that it names", () => {
  const cases = [
    ["", []],
    ["Mary Ann", ["Mary Ann"]],
    ["Mary, Ann", ["Mary", "Ann"]],
    [" Mary Ann ;mary,, Mary Ann,", ["Mary Ann", "mary"]],
    ['"Smith, Jo"', ["Smith, Jo"]],
    ['"Smith", Jo', ["Smith", "Jo"]],
    ["Ann, Lee; Kim", ["Ann", "Lee; Kim"]],
    ["Zoe\u0308", ["Zoë"]],
    ['"Bo\u00a0"', ["Bo\u00a0"]],
    ['"Q"', ['"Q"']],
  ];
  for (const [typed, names] of cases) assert.deepEqual(readPeople(typed, known), names.map((name) => `<${name}>`), typed);
  assert.deepEqual(readPeople(`${A} ${B}, Ann`, known), [A, B, "<Ann>"]);
});

test("a pasted list of 2,000 peer ids is read", () => {
  const peers = Array.from({ length: 2000 }, (_, i) => `12D3KooW${String(i).padStart(44, "a")}`);
  let looks = 0;
  const counted = [{ peer: "1", get name() { assert.ok(++looks < 10 * peers.length, "the work grows faster than the list"); return "Smith, Jo"; } }];
  assert.deepEqual(readPeople(peers.join(", "), counted), peers);
});

test("a list with two meanings, or none, is refused", () => {
  const cases = [
    ["Ann, Smith, Jo", /Write either "Ann", "Smith, Jo" or "Ann", "Smith", "Jo"/],
    ["Bo", /different people/],
    ["twin", /Two people have one name/],
    ["Ann Mary", /“Ann Mary” is neither/],
    ["Mary, ANN", /“ANN” is neither/],
    ["anyone", /“anyone” is neither/],
  ];
  for (const [typed, cause] of cases) assert.throws(() => readPeople(typed, known), cause);
});
