// Numbers in the command's JSON input keep their digits.
import assert from "node:assert/strict";
import { test } from "node:test";
import { World } from "../support/alder.mjs";

test("an integer of any size fills a slot and finds its bucket, and harms no other field", async (t) => {
  const folder = new World(t).folder();
  const payloads = ['{"kind":"a","id":7,"trace":18446744073709551615}', '{"kind":1.50,"id":18446744073709551615}', '{"kind":true,"id":-0}'];
  await folder.publish("t", payloads, "--offline", "--template", "{kind}/{hash}/{id}", "--hash", "id:10");
  const events = await folder.json("log", "t");
  assert.deepEqual(events.map(({ text }) => text), payloads);
  assert.deepEqual(events.map(({ subject }) => subject), ["a/7/7", "1.5/5/18446744073709551615", "true/0/0"]);
  const twice = await folder.run(["pub", "t", '{"id":1,"id":2}', "--offline", "--template", "{id}"], { code: 2 });
  assert.match(twice.stderr, /"id" is given twice/);
});

test("a number as an id stands for its digits", async (t) => {
  const ids = ["18446744073709551615", '"18446744073709551615"', "18446744073709551614"];
  const input = ids.map((id) => `{"text":"x","id":${id}}\n`).join("");
  const [first, retry, other] = (await new World(t).folder().run(["pub", "t", "--offline", "--jsonl"], { input })).lines;
  assert.equal(retry, first);
  assert.notEqual(other, first);
});
