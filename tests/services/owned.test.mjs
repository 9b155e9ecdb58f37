// Owned addresses, as the command and the bridge give them to users.
import assert from "node:assert/strict";
import { test } from "node:test";
import { gateway } from "../gateway/support.mjs";
import { World } from "../support/alder.mjs";
import { addDevice } from "../support/devices.mjs";

const WHO = 'echo "$ALDER_ADDRESS from <$ALDER_SENDER>"';
const handle = (folder, address, options = {}) => folder.start(["reply", address, "--exec", WHO], options).waitForNote(/handling/);

test("only its owner handles an owned address, and is told who sent each message", async (t) => {
  const world = new World(t);
  const alice = await world.node();
  const bob = await world.node("--peer", alice.address);
  const [aliceId, bobId, workId] = [await alice.line("id"), await bob.line("id"), await bob.line("id", "new", "work")];
  await bob.run(["contact", "add", "alice", aliceId]);
  const inherited = { env: { ALDER_SENDER: "inherited" } };
  await handle(alice, "@open/door", inherited);
  assert.match((await bob.run(["request", "@alice/door", "hi"], { code: 1 })).stderr, /no handler/);
  assert.match((await bob.run(["reply", "@alice/door"], { code: 3 })).stderr, /only its owner/);

  await handle(alice, "@me/door", inherited);
  assert.equal(await bob.line("request", "@alice/door", "hi"), `@${aliceId}/door from <${bobId}>`);
  assert.equal(await bob.line("request", `@${aliceId}/door`, "hi", "--as", "work"), `@${aliceId}/door from <${workId}>`);
  assert.equal(await alice.line("request", "@me/door", "hi"), `@${aliceId}/door from <${aliceId}>`);
  assert.equal(await bob.line("request", "door", "hi", "--header", `ALDER_SENDER=${aliceId}`), "door from <>");

  const echo = await alice.start(["--json", "reply", "@me/echo", "--count", "1"]).waitForNote(/handling/);
  await bob.run(["request", "@alice/echo", "hi"]);
  assert.equal((await echo.exited()).json[0].sender, bobId);

  const longest = "n".repeat(500 - `@${aliceId}/`.length);
  await handle(alice, `@me/${longest}`);
  await bob.run(["request", `@alice/${longest}`, "hi"]);
  const refusals = [["@alice", /lacks a name/], ["@alice/", /not empty/], ["@carol/door", /not a peer id/], ["@open/@me/door", /starts with @/], [`@alice/${longest}n`, /limit of 500/]];
  for (const [address, cause] of refusals) assert.match((await bob.run(["request", address, "hi"], { code: null })).stderr, cause);
});

test("a device handles and sends as its peer, until it is revoked", async (t) => {
  const laptop = await new World(t).node();
  const [id, phone] = [await laptop.line("id"), await addDevice(laptop, "phone")];
  await phone.node(["--peer", laptop.address]);
  await Promise.all([handle(phone, "@me/camera"), handle(laptop, "@me/files")]);
  assert.equal(await laptop.line("request", "@me/camera", "hi"), `@${id}/camera from <${id}>`);
  assert.equal(await phone.line("request", "@me/files", "hi"), `@${id}/files from <${id}>`);

  await laptop.run(["device", "revoke", "phone", "--timeout", "0.2"]);
  assert.match((await laptop.run(["request", "@me/camera", "hi"], { code: 1 })).stderr, /no handler/);
  assert.match((await phone.run(["request", "@me/files", "hi"], { code: 3 })).stderr, /revoked/);
  await phone.run(["sync", "chat.inbox.me", "--timeout", "1"], { code: null });
  await phone.server.waitForNote(/revoked, and no longer handles/);
  assert.match((await phone.run(["reply", "@me/other"], { code: 3 })).stderr, /revoked/);
});

test("a client of the bridge handles and sends only as its token's identity", async (t) => {
  const node = await gateway(new World(t), "[access]\nallow = read,write door\nallow = read,write @${user}/own\nallow = read,write @open/#\n");
  const { folder } = node;
  const [nodeId, aliceId, bobId] = [await folder.line("id"), await folder.line("id", "new", "alice"), await folder.line("id", "new", "bob")];
  const ask = (address, more = {}) => ({ type: "send", address, replyAddress: "r", body: 1, ...more });
  const DENIED = { type: "err", message: "access_denied" };
  const refused = async (bus, frame) => {
    bus.write(frame);
    assert.deepEqual(await bus.next(), DENIED);
  };
  const anonymous = await node.frames();
  await refused(anonymous, ask("@me/door"));
  await refused(anonymous, { type: "register", address: "@me/door" });
  await refused(anonymous, ask("@open/alder:streams"));

  const signIn = async (name) => {
    // Before connecting, since the first token ends every anonymous connection.
    const token = await folder.line("token", "create", "--as", name);
    const bus = await node.frames();
    bus.write({ type: "ping", headers: { authorization: `Bearer ${token}` } });
    assert.deepEqual(await bus.next(), { type: "pong" });
    return bus;
  };
  const [alice, bob] = [await signIn("alice"), await signIn("bob")];
  await refused(bob, ask("@alice/own"));
  await refused(bob, { type: "register", address: "@alice/door" });
  await folder.run(["topic", "create", "door", "--as", "alice"]);
  await bob.confirm({ type: "register", address: "@alice/door" });
  bob.write(ask("@alice/door"));
  assert.equal((await bob.next()).failureType, "NO_HANDLERS", "a registration for another's topic takes no sends");

  await alice.confirm({ type: "register", address: "@me/door" }, { type: "register", address: "@me/own" }, { type: "register", address: "plain" });
  await bob.confirm({ type: "register", address: "@me/door" });
  bob.write(ask(`@${aliceId}/door`, { sender: nodeId }));
  const message = await alice.next();
  assert.deepEqual([message.address, message.sender], ["@me/door", bobId]);
  alice.write({ type: "send", address: message.replyAddress, body: 2 });
  assert.equal((await bob.next()).body, 2);

  for (const [address, bus, sender] of [["@bob/door", bob, nodeId], ["@alice/own", alice, nodeId], ["plain", alice, undefined]]) {
    const asking = folder.start(["request", address, "hi"]);
    const { replyAddress, ...rest } = await bus.next();
    assert.equal(rest.sender, sender);
    bus.write({ type: "send", address: replyAddress, body: "ok" });
    await asking.exited();
  }
});
