// A folder's device key: requesting, adding, accepting, detaching and recovering, with no network.
import assert from "node:assert/strict";
import { linkSync, openSync, readFileSync, closeSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { offlineFolder } from "../support/alder.mjs";
import { addDevice, detach } from "../support/devices.mjs";
import { filesWith } from "../support/erasure.mjs";

const names = async (folder) => (await folder.json("device", "list")).map((each) => [each.name, each.revoked, each.this]);

async function refuses(folder, args, code, pattern, input = "") {
  assert.match((await folder.run(args, { code, input })).stderr, pattern);
}

test("a device acts as the same peer, and cannot do what needs the root", async (t) => {
  const root = offlineFolder(t);
  const phone = await addDevice(root, "phone", "--offline");
  assert.equal(await phone.line("id"), await root.line("id"));
  assert.deepEqual(await names(root), [["phone", false, false]]);
  assert.deepEqual(await names(phone), [["phone", false, true]]);
  const request = await root.world.folder().line("device", "request");
  for (const args of [["id", "export"], ["device", "add", "other", request], ["device", "revoke", "phone"]])
    await refuses(phone, args, 3, /needs the root key/);

  await refuses(root, ["device", "add", "phone", request], 1, /another device is named/);
  await refuses(root, ["device", "revoke", "watch"], 1, /no device named/);
  await refuses(root, ["device", "revoke", await root.line("id")], 2, /root cannot be revoked/);
  await root.run(["device", "revoke", "phone"]);
  await refuses(root, ["device", "add", "phone", await phone.line("device", "request")], 3, /was revoked/);
  await root.run(["device", "add", "phone", request]);
  assert.deepEqual((await names(root)).sort(), [["phone", false, false], ["phone", true, false]]);
  await root.run(["device", "revoke", "phone"]);
  assert.deepEqual(await names(root), [["phone", true, false], ["phone", true, false]]);
});

test("each line is taken as it was pasted, and for nothing but its own step", async (t) => {
  const root = offlineFolder(t);
  const [phone, other] = [root.world.folder(), root.world.folder()];
  const pasted = (line) => `\ufeff "${line.toUpperCase().replace(/.{40}/g, "$&\r\n")}"\r\n`;
  assert.deepEqual(await names(phone), []);
  await refuses(phone, ["device", "revoke", "phone"], 3, /needs the root key/);
  const request = await phone.line("device", "request");
  assert.equal(await phone.line("device", "request"), request);
  await refuses(phone, ["id"], 1, /waiting to become a device/);
  const certificate = await root.line("device", "add", " cafe\u0301\r\n", pasted(request));
  assert.equal(await root.line("device", "add", "caf\u00e9", request), certificate);

  await refuses(root, ["device", "request"], 1, /already has an identity/);
  await refuses(root, ["device", "add", "x", certificate], 3, /it is a device's certificate/);
  await refuses(root, ["device", "add", "x", await root.line("id", "export")], 3, /it is a secret identity key/);
  await refuses(root, ["device", "add", "x", request.replace(/.$/, (last) => (last === "0" ? "1" : "0"))], 3, /mistyped/);
  await refuses(phone, ["device", "accept", request], 3, /it is a device's request/);
  await refuses(phone, ["device", "accept", certificate.slice(0, -2)], 3, /mistyped/);
  await refuses(other, ["device", "accept", certificate], 3, /for another device/);
  await other.run(["device", "request"]);
  await refuses(other, ["device", "accept", certificate], 3, /for another device/);
  for (const line of [pasted(certificate), certificate])
    assert.equal(await phone.line("device", "accept", line, "--offline"), await root.line("id"));
  assert.deepEqual(await names(phone), [["caf\u00e9", false, true]]);
});

test("detaching erases the root only against proof that it is saved, and importing brings it back", async (t) => {
  const folder = offlineFolder(t);
  const id = await folder.line("id");
  const paper = await folder.line("id", "export");
  await refuses(folder, ["id", "detach"], 2, /stdin is empty/);
  await refuses(folder, ["id", "detach"], 3, /digits/, paper.slice(0, -1));
  await refuses(folder, ["id", "detach"], 3, /another identity/, await folder.world.folder().line("id", "export"));
  assert.equal(await folder.line("id", "export"), paper);

  const file = join(folder.path, "identities/me.key");
  const old = openSync(file, "r");
  t.after(() => closeSync(old));
  await detach(folder, "desk");
  await folder.run(["id", "detach"], { input: paper });
  assert.ok(readFileSync(old).every((byte) => byte === 0));
  assert.deepEqual(filesWith(folder, paper.slice(15, 79)), []);
  assert.equal(await folder.line("id"), id);
  await refuses(folder, ["id", "export"], 3, /needs the root key/);

  await folder.run(["id", "import", "me"], { input: paper });
  assert.equal(await folder.line("id", "export"), paper);
  const backup = join(folder.world.path, "linked.key");
  linkSync(file, backup);
  await folder.run(["id", "detach"], { input: paper });
  assert.equal(readFileSync(backup, "utf8").trim(), paper);
  assert.deepEqual(await names(folder), [["desk", false, true]]);

  for (const name of ["me", "twin"]) await folder.run(["id", "import", name], { input: paper });
  await refuses(folder, ["id", "detach"], 3, /as both "me" and "twin"/, paper);
});

test("a running node follows its folder between root and device, and retries by id stay retries", async (t) => {
  const folder = offlineFolder(t);
  await folder.node();
  await folder.run(["topic", "create", "notes"]);
  const publish = (id) => folder.line("pub", "notes", id, "--id", id);
  const first = await publish("one");
  const paper = await detach(folder, "desk");
  const second = await publish("two");
  assert.equal(await publish("one"), first);
  await folder.run(["id", "import", "me"], { input: paper });
  assert.equal(await publish("two"), second);
  await publish("three");
  const [desk] = await folder.json("device", "list");
  assert.deepEqual((await folder.log("notes")).map((event) => event.device), [undefined, desk.id, undefined]);
});

test("a node that runs on a new folder becomes a device without a restart", async (t) => {
  const root = offlineFolder(t);
  const phone = await root.world.node();
  const request = await phone.line("device", "request");
  await refuses(phone, ["pub", "@open/news", "early"], 1, /waiting to become a device/);
  await phone.run(["device", "accept", await root.line("device", "add", "phone", request)]);
  await phone.run(["pub", "@open/news", "hello"]);
  assert.equal((await phone.log("@open/news"))[0].author, await root.line("id"));
});
