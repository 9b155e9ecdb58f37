// alder and a verifier written from SPEC.md must agree on what an archive holds, and on its order.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { cpSync } from "node:fs";
import { test } from "node:test";
import { CarIndexer } from "@ipld/car";
import { carry, offline, writeCar } from "../history/support.mjs";
import { World, numbered, until } from "../support/alder.mjs";
import { addDevice } from "../support/devices.mjs";
import { Author, block, openTopic } from "../support/forge.mjs";
import { replayArchive } from "./verifier.mjs";

async function archiveOf(folder, topic) {
  return (await folder.run(["export", topic, "-"])).bytes;
}

async function agree(folder, topic, count) {
  const events = (await folder.log(topic)).map((event) => event.cid);
  assert.equal(events.length, count);
  assert.deepEqual(await replayArchive(await archiveOf(folder, topic)), { events, invalid: [] });
}

test("an open topic that three nodes wrote apart, with an expired event", async (t) => {
  const world = new World(t);
  const topic = "@open/commons";
  const [a, b, c] = [offline(world), offline(world), offline(world)];
  for (const folder of [a, b, c, b, a]) await folder.publish(topic, numbered("line", 300));
  await b.publish(topic, ["brief"], "--ttl", "0.05");
  await until("the expiry", async () => (await b.log(topic)).length === 600);
  await b.publish(topic, ["after it"]);
  for (const other of [b, c]) await carry(topic, other, a);
  await a.publish(topic, ["joined"]);
  await agree(a, topic, 1502);
});

test("an owned topic with requests, changed rules, a removal and a copied folder", async (t) => {
  const world = new World(t);
  const [owner, writer, copy] = [offline(world), offline(world), offline(world)];
  const writerId = await writer.line("id");
  await owner.run(["id", "new", "guest"]);
  const topic = await owner.line("topic", "create", "board", "--allow", writerId, "--requests", "anyone");
  await owner.publish(topic, numbered("asked", 3), "--as", "guest", "--timeout", "60");
  await carry(topic, owner, writer);
  await writer.publish(topic, ["built on"]);
  await carry(topic, writer, owner);
  await writer.publish(topic, ["withdrawn"]);

  cpSync(owner.path, copy.path, { recursive: true });
  await copy.publish(topic, ["on the copy"]);
  await owner.run(["topic", "update", topic, "--remove", writerId, "--linking", "custom"]);
  const [root] = await owner.publish(topic, ["a root"]);
  await owner.publish(topic, ["a reply"], "--parent", root, "--as", "guest", "--timeout", "60");
  for (const other of [writer, copy]) await carry(topic, other, owner);
  await agree(owner, topic, 7);
});

test("admins that change the rules apart and delete, and an owner's device that is revoked", async (t) => {
  const world = new World(t);
  const [owner, admin, fresh] = [offline(world), offline(world), offline(world)];
  const phone = await addDevice(owner, "phone", "--offline");
  phone.args = owner.args;
  const [adminId, guestId] = [await admin.line("id"), await fresh.line("id")];
  const topic = await owner.line("topic", "create", "board", "--admin", adminId, "--retain", "100M");
  const [spam] = await owner.publish(topic, ["spam", "news"]);
  await carry(topic, owner, phone);
  await phone.run(["topic", "update", topic, "--requests", guestId]);
  await phone.publish(topic, ["from the phone"]);
  await carry(topic, owner, admin);
  await admin.run(["topic", "update", topic, "--allow", adminId]);
  await admin.run(["delete", topic, spam]);
  await owner.run(["device", "revoke", "phone"]);
  await carry(topic, phone, owner);

  await phone.run(["topic", "update", topic, "--allow", guestId]);
  await phone.publish(topic, ["stolen"]);
  for (const other of [admin, phone]) await carry(topic, other, owner);
  await owner.publish(topic, ["last"]);
  await agree(owner, topic, 3);
  await carry(topic, owner, fresh);
  await agree(fresh, topic, 3);
  const { allowedPublishers, requestToPublish } = (await fresh.show(topic)).descriptor.metadata;
  assert.deepEqual([allowedPublishers.peers.length, allowedPublishers.peers.includes(adminId), requestToPublish.peers], [2, true, [guestId]]);
});

test("deletions by an author, the owner and one who asked, which an older archive does not undo", async (t) => {
  const world = new World(t);
  const [owner, writer, fresh] = [offline(world), offline(world), offline(world)];
  await owner.run(["id", "new", "guest"]);
  const topic = await owner.line("topic", "create", "board", "--allow", await writer.line("id"), "--requests", "anyone");
  const asked = await owner.publish(topic, numbered("asked", 3), "--as", "guest", "--timeout", "60");
  await carry(topic, owner, writer);
  const written = await writer.publish(topic, numbered("written", 5));
  await carry(topic, writer, owner);
  const before = await archiveOf(owner, topic);

  await writer.run(["delete", topic, written[0]]);
  await owner.run(["delete", topic, written[4]]);
  await owner.run(["delete", topic, asked[1], "--as", "guest", "--timeout", "60"]);
  await carry(topic, writer, owner);
  await carry(topic, owner, fresh);
  for (const folder of [owner, fresh]) {
    await folder.run(["import", "-"], { input: before });
    await agree(folder, topic, 5);
    await folder.run(["verify"]);
  }
  assert.equal((await archiveOf(fresh, topic)).includes("written 0"), false);
  assert.ok(before.includes("written 0"));
});

test("an absent event needs its author's deletion, and is lacking until a seal lists that", async (t) => {
  const [topic, author, other] = [openTopic("t"), new Author(), new Author()];
  const [kept, absent] = author.chain(topic, ["kept", "absent"]);
  const seal = author.seal(topic, [], [kept, absent]);
  const archive = (...blocks) => writeCar([seal.cid], [block({ name: "t", author: new Uint8Array() }), seal, kept, ...blocks]);
  const world = new World(t);
  const [folder, next] = [offline(world), offline(world)];
  const input = archive(other.deletion(topic, absent.cid));
  await assert.rejects(replayArchive(input), /missing events/);
  assert.match((await folder.run(["import", "-"], { input, code: 3 })).stderr, /is missing/);

  await folder.run(["import", "-"], { input: archive(author.deletion(topic, absent.cid)) });
  await carry("@open/t", folder, next);
  await agree(next, "@open/t", 1);
  await next.run(["import", "-"], { input: archive(absent) });
  await agree(next, "@open/t", 2);
});

test("fields of format 2 that lack their form are unknown ones, as they were in format 1", async (t) => {
  const [topic, author] = [openTopic("t"), new Author()];
  const event = author.event(topic, "from long ago");
  const seal = author.seal(topic, [], [event], { deletes: 7, requests: ["text"], carried: "no link", unlinked: 1 });
  const folder = offline(new World(t));
  await folder.run(["import", "-"], { input: writeCar([], [block({ name: "t", author: new Uint8Array() }), seal, event]) });
  assert.deepEqual((await folder.log("@open/t")).map(({ cid }) => cid), [`${event.cid}`]);
});

test("an event that two seals list, in a topic with two heads", async (t) => {
  const [topic, author] = [openTopic("t"), new Author()];
  const event = author.event(topic, "twice");
  const seals = [1, 2].map((clock) => author.seal(topic, [], [event], { clock }));
  const folder = offline(new World(t));
  await folder.run(["import", "-"], { input: writeCar([], [block({ name: "t", author: new Uint8Array() }), event, ...seals]) });
  await agree(folder, "@open/t", 2);
});

test("a private topic, which the verifier checks without the key", async (t) => {
  const owner = offline(new World(t));
  const topic = await owner.line("topic", "create", "secret", "--private");
  await owner.publish(topic, numbered("hidden", 5));
  await agree(owner, topic, 5);
});

test("both refuse a seal whose clock was changed, though every hash is mended", async (t) => {
  const world = new World(t);
  const owner = offline(world);
  await owner.publish("@open/forged", ["one"]);
  const archive = await archiveOf(owner, "@open/forged");
  const [{ seal }] = await owner.log("@open/forged");
  for await (const { cid, blockOffset, blockLength } of await CarIndexer.fromBytes(Buffer.from(archive))) {
    if (`${cid}` !== seal) continue;
    const bytes = archive.subarray(blockOffset, blockOffset + blockLength);
    bytes[bytes.indexOf("clock") + 13] ^= 1;
    const digest = createHash("sha256").update(bytes).digest();
    for (let at; (at = archive.indexOf(cid.multihash.digest)) >= 0; ) digest.copy(archive, at);
  }
  await assert.rejects(replayArchive(archive), /forged seal/);
  assert.match((await offline(world).run(["import", "-"], { input: archive, code: 3 })).stderr, /signature/);
});

test("a history that holds late events twice", async (t) => {
  const world = new World(t);
  const [home, box] = [await world.node(), world.folder()];
  const topic = await home.line("topic", "create", "sensors", "--allow", "anyone", "--retain", "20K");
  const visit = ["--peer", home.address, "--listen", "127.0.0.1:0"];
  const archive = await world.node("--peer", home.address);
  await archive.run(["topic", "join", topic, "--retain", "all"]);
  await box.run(["sync", topic, ...visit]);
  await box.publish(topic, ["one", "two"], "--offline");
  for (let i = 0; i < 3; i++) await home.publish(topic, ["x".repeat(15_000)], "--wait", "1", "--timeout", "170");
  await archive.server.stop();
  await carry(topic, box, archive);
  await box.run(["sync", topic, ...visit, "--timeout", "170"]);
  await carry(topic, box, archive);
  assert.equal((await home.log(topic)).filter((event) => event.carried).length, 2);
  await agree(archive, topic, 5);
});
