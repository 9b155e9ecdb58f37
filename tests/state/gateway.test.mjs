// Values over HTTP.
import assert from "node:assert/strict";
import { test } from "node:test";
import { bearer, gateway, topicPath } from "../gateway/support.mjs";
import { World, until } from "../support/alder.mjs";

const path = (route, topic, query = {}) => `/api/v1/${route}/${encodeURIComponent(topic)}?${new URLSearchParams(query)}`;

test("values are written, read one by one or in pages, and followed", async (t) => {
  const node = await gateway(new World(t));
  const write = (body) => node.ok(topicPath("@open/prices", "/events"), { body });
  const read = (query) => node.ok(path("state", "prices", query));
  for (const subject of ["c", "a/2", "b & c", "a/1"]) await write({ subject, text: `of ${subject}`, set: true });
  assert.equal((await read({ subject: "b & c" })).text, "of b & c");
  await node.refuses(404, /has no value/, path("state", "prices", { subject: "d" }));
  await node.refuses(404, /does not hold/, path("state", "@open/other"));
  await node.refuses(400, /one value/, path("state", "prices", { subject: "c", filter: "#" }));

  const page = async (query) => (({ values, more }) => [values.map(({ subject }) => subject), more])(await read(query));
  assert.deepEqual(await page({ limit: 3 }), [["a/1", "a/2", "b & c"], true]);
  assert.deepEqual(await page({ limit: 3, after: "b & c" }), [["c"], false]);
  assert.deepEqual(await page({ filter: "a/*", after: "a/1" }), [["a/2"], false]);

  const stream = await node.follow(path("state-changes", "prices", { filter: "a/*" }));
  await until("the snapshot", () => stream.events.some(({ event }) => event === "caught-up"));
  await write({ subject: "a/1", unset: true });
  await write({ subject: "a/3", text: "new", set: true });
  await stream.has(3);
  assert.deepEqual(stream.events.map(({ event, data, id }) => [event, data.text ?? data.unset, id]), [
    [undefined, "of a/1", undefined],
    [undefined, "of a/2", undefined],
    ["caught-up", undefined, undefined],
    ["unset", "a/1", undefined],
    [undefined, "new", undefined],
  ]);
});

test("a token reads a private topic's values only as a reader", async (t) => {
  const node = await gateway(new World(t), "[access]\nallow = read #\n");
  const topic = await node.folder.line("topic", "create", "secret", "--private");
  await node.folder.run(["set", topic, "code", "1234"]);
  await node.folder.run(["id", "new", "guest"]);
  const guest = bearer(await node.folder.line("token", "create", "--as", "guest"));
  const mine = bearer(await node.folder.line("token", "create"));
  assert.equal((await node.ok(path("state", topic, { subject: "code" }), mine)).text, "1234");
  await node.refuses(403, /readers/, path("state", topic), guest);
  assert.doesNotMatch((await node.call(path("state-changes", topic), guest)).text, /1234|code/);
  assert.equal((await node.call(path("state", topic))).status, 401);
});
