// Changing a group's rules and leaving it, as the users of one gateway.
import assert from "node:assert/strict";
import { test } from "node:test";
import { World } from "../support/alder.mjs";
import { bearer, gateway, topicPath } from "./support.mjs";

test("each user has only its own rights, although the node holds the owner's key", async (t) => {
  const node = await gateway(new World(t));
  const users = {};
  for (const name of ["olga", "ann", "bob"]) {
    const id = await node.folder.line("id", "new", name);
    users[name] = { id, ...bearer(await node.folder.line("token", "create", "--as", name)) };
  }
  const { olga, ann, bob } = users;
  const made = await node.ok("/api/v1/topics", { ...olga, body: { name: "chat.group.crew", allow: [ann.id], admins: [ann.id], history: "all" } });
  assert.deepEqual([made.admins, made.history], [[ann.id], "all"]);
  const rules = topicPath(made.topic, "/rules");

  const changed = await node.ok(rules, { ...ann, body: { allow: [bob.id] } });
  assert.equal(changed.descriptor.signer, ann.id);
  await node.refuses(403, /only the owner/, rules, { ...ann, body: { history: "joined" } });
  await node.refuses(403, /or an admin/, rules, { ...bob, body: { remove: [ann.id] } });
  await node.refuses(400, /unknown member/, rules, { ...olga, body: { admin: [bob.id] } });

  assert.deepEqual(await node.ok(topicPath(made.topic, "/leave"), { ...bob, method: "POST" }), { heard: false });
  const after = await node.ok("/api/v1/join", { ...ann, body: { topic: made.topic } });
  assert.deepEqual([after.left, after.joined, after.leaving], [[bob.id], true, false]);
  assert.deepEqual((await node.ok("/api/v1/join", { ...bob, body: { topic: made.topic } })).left, []);

  // Writing brings back the writer, and nobody else.
  const left = async () => (await node.ok(topicPath(made.topic), olga)).left;
  const write = (user) => node.ok(topicPath(made.topic, "/events"), { ...user, body: { text: "back" } });
  for (const user of [ann, bob]) await node.ok(topicPath(made.topic, "/leave"), { ...user, method: "POST" });
  await write(ann);
  assert.deepEqual(await left(), [bob.id]);
  await node.folder.run(["topic", "leave", made.topic, "--local"]);
  await write(olga);
  assert.deepEqual(await left(), [bob.id]);
});
