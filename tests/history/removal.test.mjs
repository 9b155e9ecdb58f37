// Before it removes a publisher, the owner fetches what it can of that publisher's events.
import assert from "node:assert/strict";
import { test } from "node:test";
import { World, until } from "../support/alder.mjs";
import { carry, offline, texts } from "./support.mjs";

/** A publisher's event that three members have stored, and that the owner has not. No node is running. */
async function storedApart(t, ...rules) {
  const world = new World(t);
  const [owner, publisher, ...members] = Array.from({ length: 5 }, () => offline(world));
  const id = await publisher.line("id");
  const topic = await owner.line("topic", "create", "t", "--allow", ...(rules.length > 0 ? rules : [id]));
  await carry(topic, owner, publisher);
  await publisher.run(["pub", topic, "stored apart"]);
  for (const member of members) await carry(topic, publisher, member);
  for (const folder of [owner, ...members]) folder.args = [];
  return { owner, members, topic, id };
}

for (const [what, rules, change] of [["a removal", [], (id) => ["--remove", id]], ["an end to open publishing", ["anyone"], () => ["--allow", "none"]]]) {
  test(`a running owner dials members that have come back before ${what}`, async (t) => {
    const { owner, members: [member], topic, id } = await storedApart(t, ...rules);
    await member.node();
    await member.server.stop();
    await owner.node(["--peer", member.address]);
    // By then the owner's node waits over a second between tries.
    await until("failed dials", async () => (await owner.json("status"))[0].counters.dials_failed >= 6);
    await member.node(["--listen", member.address]);
    await owner.run(["topic", "update", topic, ...change(id)]);
    await owner.run(["sync", topic]);
    for (const folder of [owner, member]) assert.deepEqual(await texts(folder, topic), ["stored apart"]);
  });
}

test("a removal that reaches nobody first says what it withdraws, and each member logs that once", async (t) => {
  const { owner, members, topic, id } = await storedApart(t);
  const { stderr } = await owner.run(["topic", "update", topic, "--remove", id]);
  assert.match(stderr, /the rest will be withdrawn, also where members have stored it/);
  assert.match(stderr, /no other member could be reached to catch up with/);

  await owner.node();
  const withdrew = new RegExp(`withdrew 1 event published by ${id}`, "g");
  for (const member of members) await member.node(["--peer", owner.address]);
  for (const member of members) {
    await member.server.waitForNote(new RegExp(withdrew.source));
    assert.deepEqual(await texts(member, topic, "--withdrawn"), ["stored apart"]);
    assert.equal((await member.server.stop()).stderr.match(withdrew).length, 1);
  }
  assert.doesNotMatch((await members[0].run(["sync", topic])).stderr, /withdrew/);
});
