// Devices at the gate of a private topic, against a peer that speaks the wire by itself.
import assert from "node:assert/strict";
import { test } from "node:test";
import { decode, encode } from "@ipld/dag-cbor";
import { topicOf, visit } from "../joining/support.mjs";
import { until, World } from "../support/alder.mjs";
import { shown, Signer } from "../support/credentials.mjs";
import { addDevice, keyOf, textOf } from "../support/devices.mjs";
import { ACCEPT, ALONE, JOIN, KEEP, LEAVE, NO_SUMMARY, UNPROVEN } from "../support/peer.mjs";

const same = (a, b) => Buffer.compare(encode(a), encode(b)) === 0;

async function privateTopic(owner) {
  const name = await owner.line("topic", "create", "plans", "--private");
  return { name, root: await Signer.of(owner), topic: await topicOf(owner, name) };
}

test("a device's proof and mandate hold until it is revoked, which ends its link and tells it why", async (t) => {
  const owner = await new World(t).node();
  const { root, topic } = await privateTopic(owner);
  const [phone, tablet, keeper] = [root.device(), root.device(), new Signer()];
  const [peer, kept] = [await visit(owner, topic), await visit(owner, topic, keeper.keeperHello)];
  const proofs = (device) => ({ proofs: [device.proof(peer)] });
  const mandates = (...devices) => ({ mandates: devices.map((device) => shown(kept, device.mandate(topic, keeper))) });
  const uncertified = Object.assign(new Signer().device(), { key: root.key });
  const borrower = Object.assign(new Signer(), { key: root.key, certificate: phone.certificate });
  for (const impostor of [uncertified, borrower]) {
    assert.ok(!(await peer.prove(proofs(impostor))).admitted);
    assert.ok(!(await kept.prove(mandates(impostor))).admitted);
  }
  assert.deepEqual(await owner.json("device", "list"), []);

  for (const [member, credentials] of [[peer, proofs(phone)], [kept, mandates(phone)]]) {
    await member.tell([JOIN, ALONE, ...NO_SUMMARY, credentials]);
    await member.take(ACCEPT);
  }
  await until("the certificate to be remembered", async () => (await owner.json("device", "list"))[0]?.id === textOf(phone.id));

  await owner.run(["device", "revoke", textOf(phone.id), "--timeout", "0.2"]);
  for (const [member, credentials] of [[peer, proofs(phone)], [kept, mandates(phone)]]) {
    assert.deepEqual(await member.take(LEAVE), [UNPROVEN, []]);
    const answer = await member.prove(credentials);
    assert.deepEqual([answer.admitted, answer.descriptor], [false, undefined]);
    assert.ok(same(answer.revoked, [root.revocation(phone.id)]));
  }
  assert.ok((await peer.prove(proofs(tablet))).admitted);
  for (const order of [[phone, tablet], [tablet, phone]]) assert.ok((await kept.prove(mandates(...order))).admitted);
});

test("a device hides its key from strangers, and believes only its root that it is revoked", async (t) => {
  const owner = await new World(t).node();
  const { name, root, topic } = await privateTopic(owner);
  const phone = await addDevice(owner, "phone");
  await phone.run(["sync", name, "--peer", owner.address]);
  await owner.server.stop();
  await phone.node();
  const id = keyOf((await phone.json("device", "list"))[0].id);
  const stranger = await visit(phone, topic);
  const { proofs } = await stranger.prove({});
  assert.equal(proofs[0].device.length, 96);
  assert.ok(!Buffer.from(proofs[0].device).includes(id));

  const forged = encode({ ...decode(new Signer().revocation(id)), peer: root.key });
  await stranger.prove({ revoked: [forged, root.revocation(new Signer().key), Buffer.of(0xff)] });
  await phone.run(["pub", name, "still here"]);
  assert.equal((await phone.json("device", "list")).length, 1);
  await stranger.prove({ revoked: [root.revocation(id)] });
  assert.match((await phone.run(["pub", name, "no more"], { code: 3 })).stderr, /this device has been revoked/);
  assert.equal((await stranger.prove({})).proofs, undefined);
});

test("rules that a revoked device signed let nobody in", async (t) => {
  const world = new World(t);
  const owner = await world.node();
  const { name, root, topic } = await privateTopic(owner);
  const [phone, outsider] = [await addDevice(owner, "phone"), world.folder()];
  await phone.run(["sync", name, "--peer", owner.address]);
  await phone.run(["peers", "forget", "--offline"]);
  await phone.run(["topic", "update", name, "--reader", await outsider.line("id"), "--offline"]);
  await phone.node();
  const source = await visit(phone, topic);
  const { descriptor } = await source.prove({ proofs: [root.proof(source)] });

  const accomplice = await visit(owner, topic);
  const credentials = { proofs: [(await Signer.of(outsider)).proof(accomplice)], descriptor };
  assert.ok((await accomplice.prove(credentials)).admitted);
  await owner.run(["device", "revoke", "phone", "--timeout", "0.2"]);
  assert.ok(!(await accomplice.prove(credentials)).admitted);
});

test("a keeper holds a mandate from each device, but one reader's devices do not crowd out another reader", async (t) => {
  const world = new World(t);
  const keeper = await world.node("--keep", "16M");
  const [owner, reader] = [world.folder(), world.folder()];
  const name = await owner.line("topic", "create", "plans", "--reader", await reader.line("id"));
  await owner.run(["sync", name, "--peer", keeper.address]);
  const [topic, alice, bob] = [await topicOf(owner, name), await Signer.of(owner), await Signer.of(reader)];
  const peer = await visit(keeper, topic);
  const give = (signer) => {
    const mandate = signer.mandate(topic, { key: peer.theirHello.keeps.key });
    peer.send([KEEP, alice.key, { name: "plans", mandate }]);
    return mandate;
  };
  const shows = async (mandate) => (await peer.prove({})).mandates.some((each) => same(each, shown(peer, mandate)));
  const devices = Array.from({ length: 20 }, () => bob.device());
  const last = devices.map(give).at(-1);
  assert.equal((await peer.prove({})).mandates.length, 16);
  assert.ok(await shows(last));
  await keeper.server.stop();
  await keeper.node(["--keep", "16M"]);
  const again = await visit(keeper, topic);
  const { mandates } = await again.prove({});
  for (const mandate of [last, alice.mandate(topic, { key: last.keeper })]) assert.ok(mandates.some((each) => same(each, shown(again, mandate))));
  assert.equal((await again.prove({ revoked: [bob.revocation(devices.at(-1).id)] })).mandates.length, 15);
});
