// Workers over HTTP.
import assert from "node:assert/strict";
import { test } from "node:test";
import { bearer, gateway, topicPath } from "../gateway/support.mjs";
import { World, until } from "../support/alder.mjs";
import { ORDERS, lag } from "./support.mjs";

const given = (stream) => stream.events.filter(({ event }) => !event).map(({ data }) => data);

test("a stream has a window of events in hand, finishes them in any order, and leaves the rest to the next", async (t) => {
  const node = await gateway(new World(t));
  const cids = await node.folder.publish(ORDERS, ["0", "1", "2", "3"]);
  const finish = (index, more = {}) => [topicPath(ORDERS, `/work/${cids[index]}`), { body: { group: "billing", ...more } }];
  const first = await node.follow(topicPath(ORDERS, "/work?group=billing&window=2"));
  await until("two events", () => given(first).length === 2);
  await node.refuses(404, /in hand/, ...finish(2));
  await node.refuses(404, /in hand/, ...finish(2, { dead_letter: "failed" }));
  await node.refuses(404, /in hand/, ...finish(1, { group: "other" }));
  await node.refuses(404, /in hand/, finish(1)[0], { ...finish(1)[1], ...node.owner });
  await node.refuses(400, /come from/, ...finish(1, { dead_letter: ORDERS }));
  await node.ok(...finish(1, { dead_letter: "failed", reason: "no stock", tries: 3 }));
  await until("a third", () => given(first).length === 3);
  await node.ok(...finish(2));
  const [letter, ...more] = await node.folder.log("failed");
  assert.deepEqual([letter.text, letter.headers["dead-letter-reason"], letter.headers["dead-letter-tries"], more], ["1", "no stock", "3", []]);

  first.response.destroy();
  const second = await node.follow(topicPath(ORDERS, "/work?group=billing&window=9"), { headers: { "last-event-id": "nonsense" } });
  await until("the rest", () => given(second).length === 2);
  assert.deepEqual(given(second).map(({ text }) => text).sort(), ["0", "3"]);
  for (const index of [0, 3]) await node.ok(...finish(index));
  await until("no lag", async () => (await lag(node.folder)) === 0);
  await node.refuses(400, /needs a group/, topicPath(ORDERS, "/work"));
  await node.refuses(400, /window/, topicPath(ORDERS, "/work?group=g&window=257"));
});

test("one who may only read cannot take work from others", async (t) => {
  const node = await gateway(new World(t), "[access]\nallow = read #\n");
  await node.folder.publish(ORDERS, ["0"]);
  const reader = bearer(await node.folder.line("token", "create"));
  await node.ok(topicPath(ORDERS, "/history"), reader);
  assert.equal((await node.open(topicPath(ORDERS, "/work?group=billing"), reader)).statusCode, 403);
});
