// Who may use a gateway: tokens, rules, the sign-in link, Host and Origin.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { World, until } from "../support/alder.mjs";
import { Gateway, SEND, bearer, gateway, receivePath, topicPath } from "./support.mjs";

const publishing = (who = {}, more = {}) => ({ ...who, body: { text: "hi", ...more } });

test("with no token ever made", async (t) => {
  const world = new World(t);
  const node = await gateway(world, "[gateway]\nhost = hub.example\norigin = https://app.example/\n[access]\ndeny = write frozen.#\n");
  const mine = await node.folder.line("topic", "create", "mine");

  await t.test("it serves open topics only", async () => {
    const [cid] = await node.folder.publish(mine, ["secret"]);
    await node.ok(topicPath("news", "/events"), publishing());
    for (const topic of [mine, "mine", "chat.inbox.me", "presence.me"]) {
      await node.refuses(403, /only open topics/, topicPath(topic, "/events"), publishing());
      for (const rest of ["", "/history", "/events"]) await node.refuses(403, /only open topics/, topicPath(topic, rest));
      await node.refuses(403, /only open topics/, receivePath(topic, { readFromDB: true }));
    }
    await node.refuses(403, /denied/, `/api/v1/objects/${cid}`);
    await node.refuses(403, /only open topics/, "/api/v1/topics", { body: { name: "new" } });
    await node.refuses(403, /rule denies/, topicPath("frozen.lake", "/events"), publishing());
    await node.refuses(403, /admin/, "/api/v1/status");
    await node.refuses(403, /"as"/, topicPath("news", "/events"), publishing({}, { as: "me" }));
    assert.deepEqual((await node.ok("/api/v1/topics")).topics.map(({ topic }) => topic), ["@open/news"]);
  });

  await t.test("an invite link makes the node dial out for its owner only, on any route", async () => {
    const other = await world.node();
    await other.run(["topic", "join", "@open/elsewhere"]);
    const link = await other.line("topic", "invite", "elsewhere");
    await node.refuses(403, /only an admin/, "/api/v1/join", { body: { topic: link } });
    for (const rest of ["", "/history", "/events"]) await node.refuses(403, /only an admin/, topicPath(link, rest));
    await node.refuses(403, /only an admin/, receivePath(link, { readFromDB: true }));
    await node.refuses(403, /only an admin/, SEND, { body: { streamId: link, messageUuid: "u", message: 1, writeToDB: true } });
    const bus = await node.frames();
    for (const type of ["publish", "register"]) {
      bus.write({ type, address: link });
      assert.deepEqual(await bus.next(), { type: "err", message: "access_denied" });
    }
    const knows = async () => (await node.call("/api/v1/status", node.owner)).text.includes(other.address);
    assert.ok(!(await knows()));
    await node.ok("/api/v1/join", { ...node.owner, body: { topic: link } });
    await until("the owner's link to be dialled", knows);
  });

  await t.test("the sign-in link is no API token, opens no other node, and changes nobody else's access", async () => {
    await node.ok(topicPath(mine, "/history"), node.owner);
    await node.refuses(401, /unknown/, "/api/v1/me", bearer(node.owner.headers["alder-session"]));
    await node.refuses(403, /only open topics/, receivePath(mine, { readFromDB: true }), node.owner);
    await (await gateway(world)).refuses(401, /stale/, "/api/v1/me", node.owner);
    assert.equal((await node.ok("/api/v1/me")).access, "anonymous");
    assert.deepEqual(await node.folder.json("token", "list"), []);
  });

  await t.test("a page from elsewhere cannot drive it", async () => {
    const withHeaders = (headers) => ({ headers, body: { streamId: "s", messageUuid: "u", message: 1 } });
    for (const host of ["evil.example", "127.0.0.1.evil.example", "localhost.evil.example:80"]) await node.refuses(403, /Host/, SEND, withHeaders({ host }));
    for (const origin of ["https://evil.example", "null", "http://127.0.0.1:1", "https://app.example.evil.example", "https://app"]) {
      await node.refuses(403, /Origin/, SEND, withHeaders({ origin }));
      await node.refuses(403, /Origin/, "/eventbus/websocket", { headers: { origin } });
    }
    await node.refuses(403, /another site/, receivePath("s"), { headers: { "sec-fetch-site": "cross-site" } });
    assert.deepEqual(await node.drain("s"), []);
    for (const headers of [{ host: "LOCALHOST:1" }, { host: "[::1]:1" }, { host: "hub.example", origin: "https://hub.example" }]) await node.ok(SEND, withHeaders(headers));
    const preflight = await node.call(SEND, { method: "OPTIONS", headers: { origin: "https://app.example" } });
    assert.deepEqual([preflight.status, preflight.headers["access-control-allow-origin"]], [204, "https://app.example"]);
  });

  await t.test("it refuses to start on an address that is not loopback", async () => {
    for (const option of ["--http", "--bridge"]) {
      const { stderr } = await world.folder().run(["node", "--offline", option, "0.0.0.0:0"], { code: 2 });
      assert.match(stderr, /not a loopback address.*token create/);
    }
  });

  await t.test("the first token shuts anonymous clients out, and revoking it does not let them back", async () => {
    const [feed, bus] = [await node.follow(topicPath("news", "/events")), await node.frames()];
    await bus.confirm();
    await node.folder.run(["token", "revoke", await node.folder.line("token", "create")]);
    await node.refuses(401, /token is needed/, "/api/v1/topics");
    await feed.ended;
    assert.deepEqual(await bus.next(), { type: "err", message: "access_denied" });
    await node.ok("/health");
    await node.ok("/api/v1/topics", node.owner);
    const restored = new Gateway(world);
    restored.folder = world.folder();
    writeFileSync(join(node.folder.path, "tokens.json"), "[]".padEnd(1 << 20)); // As long as thousands of tokens make it.
    await node.folder.run(["backup", restored.folder.path]);
    await (await restored.start("--offline")).refuses(401, /token is needed/, "/api/v1/topics");
  });
});

test("with tokens", async (t) => {
  const rules = ["allow = read,write notify.${user}", "allow = read, write audit.${tenant}.# ; trails", "deny = write audit.*.sealed", "allow = read # scope=auditor", "allow = write drop.#", "allow = write @${user}/home.${user}"];
  const node = new Gateway(new World(t), `\ufeff[Access]\r\n${rules.join("\r\n")}\r\n`);
  const { folder } = node;
  const ids = {};
  for (const name of ["alice", "bob", "carol"]) ids[name] = await folder.line("id", "new", name);
  const tokens = {
    alice: await folder.line("token", "create", "--as", "alice", "--tenant", "acme", "--device", "phone"),
    bob: await folder.line("token", "create", "--as", "bob"),
    carol: await folder.line("token", "create", "--as", "carol", "--scope", "auditor,metrics"),
  };
  const [alice, bob, carol] = Object.values(tokens).map(bearer);
  await node.start();

  await t.test("tokens are stored hashed, and listed without their secrets", async () => {
    const listed = await folder.json("token", "list");
    assert.deepEqual(listed.map(({ identity, tenant, scopes }) => [identity, tenant, scopes]), [["alice", "acme", []], ["bob", null, []], ["carol", null, ["auditor", "metrics"]]]);
    for (const token of Object.values(tokens)) assert.ok(!(JSON.stringify(listed) + readFileSync(join(folder.path, "tokens.json"))).includes(token.slice(-20)));
    await node.refuses(401, /unknown/, "/api/v1/me", bearer(`${tokens.bob.slice(0, -1)}x`));
    await node.refuses(401, /unknown/, "/api/v1/me", bearer(listed[0].id));
    assert.equal((await node.ok(`/api/v1/me?access_token=${tokens.bob}`)).peer, ids.bob);
    assert.match((await folder.run(["token", "create", "--tenant", "a.#"], { code: 2 })).stderr, /--tenant takes/);
  });

  await t.test("the default is deny, a deny beats an allow, and a token signs as its identity", async () => {
    await node.ok(topicPath("audit.acme.log", "/events"), publishing(alice));
    assert.equal((await node.ok(topicPath("audit.acme.log", "/history"), carol)).events[0].author, ids.alice);
    await node.refuses(403, /no rule/, topicPath("audit.acme.log", "/history"), bob);
    await node.refuses(403, /rule denies/, topicPath("audit.acme.sealed", "/events"), publishing(alice));
    await node.refuses(403, /"as"/, topicPath("notify.bob", "/events"), publishing(bob, { as: "alice" }));
    await node.ok(SEND, { ...bob, body: { streamId: "notify.bob", messageUuid: "u", message: 1 } });
    await node.refuses(403, /no rule/, receivePath("notify.bob"), alice);
    await node.refuses(403, /metrics/, "/metrics", bob);
    await node.ok("/metrics", carol);
  });

  await t.test("a broad allow opens no reserved name, and decrypts nothing for a non-reader", async () => {
    await node.ok(topicPath("chat.direct.bob:alice", "/events"), publishing(alice));
    assert.equal((await node.ok(topicPath("chat.direct.alice:bob", "/history"), bob)).events[0].text, "hi");
    const group = await node.ok("/api/v1/topics", { ...alice, body: { name: "chat.group.team", allow: ["bob"], private: true } });
    await node.ok(topicPath(group.topic, "/events"), publishing(bob));
    for (const topic of ["chat.direct.alice:bob", "typing.alice:bob", "chat.inbox.bob", group.topic]) await node.refuses(403, /reserved/, topicPath(topic, "/events"), carol);
    const diary = await folder.line("topic", "create", "diary", "--private");
    const [cid] = await folder.publish(diary, ["dear diary"]);
    await node.refuses(403, /private/, topicPath(diary, "/history"), carol);
    assert.equal((await node.ok(`/api/v1/objects/${cid}`, carol)).event, undefined);
    assert.doesNotMatch((await node.call("/api/v1/topics?last=true", carol)).text, /dear diary|chat\.direct|chat\.group/);
  });

  await t.test("a removed reader gets nothing decrypted with the keys of the node's other identities", async () => {
    for (const name of ["plans", "chat.group.plans"]) {
      const topic = await folder.line("topic", "create", name, "--reader", "carol");
      const [before] = await folder.publish(topic, ["before"]);
      assert.equal((await node.ok(`/api/v1/objects/${before}`, carol)).event.text, "before");
      await folder.run(["topic", "update", topic, "--remove", "carol"]);
      const [after] = await folder.publish(topic, ["behind her back"]);
      assert.equal((await node.ok(`/api/v1/objects/${after}`, node.owner)).event.text, "behind her back");
      for (const path of [`/api/v1/objects/${after}`, topicPath(topic, "/history"), "/api/v1/topics?last=true", receivePath(topic, { readFromDB: true, timeoutSeconds: 0 })]) {
        assert.doesNotMatch((await node.call(path, carol)).text, /behind her back/, path);
      }
    }
    await node.refuses(403, /reserved/, topicPath("chat.group.plans", "/history"), carol);
  });

  await t.test("a token cannot change what a bare name means to the others", async () => {
    await node.ok("/api/v1/topics", { ...carol, body: { name: "chat.group.team" } });
    await node.ok("/api/v1/join", { ...carol, body: { topic: `@${await folder.line("id")}/chat.group.team` } });
    await node.ok(topicPath("chat.group.team", "/events"), publishing(bob, { text: "to alice's" }));
    assert.equal((await node.ok(topicPath(`@${ids.alice}/chat.group.team`, "/history"), alice)).events.at(-1).text, "to alice's");
    assert.deepEqual((await node.ok(topicPath("chat.group.team", "/history"), carol)).events, []);

    await node.refuses(403, /reserved/, topicPath("system.news", "/events"), publishing(carol));
    for (const topic of [`@${ids.carol}/system.news`, `@${ids.carol}/notify.bob`]) {
      await node.refuses(403, /takes an admin/, "/api/v1/join", { ...carol, body: { topic } });
      await node.refuses(403, /takes an admin/, topicPath(topic, "/events"), carol);
    }
    await folder.publish(await folder.line("topic", "create", "system.news"), ["down at noon"]);
    assert.equal((await node.ok(topicPath("system.news", "/history"), bob)).events[0].text, "down at noon");
  });

  await t.test("a right to write a name is no right to own it", async () => {
    for (const name of ["notify.alice", "drop.box"]) {
      await node.refuses(403, /takes an admin/, "/api/v1/topics", { ...alice, body: { name } });
      await node.refuses(403, /takes an admin/, topicPath(`@alice/${name}`, "/events"), publishing(alice));
    }
    await node.ok(topicPath("@open/drop.box", "/events"), publishing(bob));
    assert.equal((await folder.show("drop.box")).owner, null);
    assert.equal((await node.ok("/api/v1/topics", { ...alice, body: { name: "home.alice" } })).owner, ids.alice);

    const owned = await folder.line("topic", "create", "drop.zone", "--allow", "anyone");
    await node.refuses(403, /takes an admin/, topicPath("@open/drop.zone", "/events"), publishing(bob));
    for (const topic of [owned, "drop.zone"]) await node.ok(topicPath(topic, "/events"), publishing(bob));
    assert.equal((await folder.show("drop.zone")).events, 2);
  });

  await t.test("the bridge takes a token in a header, and passes it on to nobody", async () => {
    const bus = await node.frames();
    bus.write({ type: "register", address: "notify.bob" });
    assert.deepEqual(await bus.next(), { type: "err", message: "access_denied" });
    await bus.confirm({ type: "register", address: "notify.bob", ...bob });
    for (const type of ["publish", "send"]) {
      bus.write({ type, address: "notify.bob", headers: { ...bob.headers, n: 1 }, body: type });
      assert.deepEqual((await bus.next()).headers, { n: 1 });
    }
    bus.write(...["publish", "send", "register"].map((type) => ({ type, address: "notify.alice" })), { type: "register", address: "notify.alice", ...alice });
    for (let i = 0; i < 4; i++) assert.deepEqual(await bus.next(), { type: "err", message: "access_denied" });
  });

  await t.test("revoking a token ends its long polls, event streams and bus connections", async () => {
    const bus = await node.frames();
    await bus.confirm({ type: "register", address: "notify.alice", ...alice });
    const feed = await node.follow(topicPath("notify.alice", "/events"), alice);
    const polling = node.call(receivePath("notify.alice", { timeoutSeconds: 80 }), alice);
    await node.parked(2);
    await folder.run(["token", "revoke", (await folder.json("token", "list"))[0].id]);
    assert.equal((await polling).status, 401);
    await feed.ended;
    await until("the bus to close", () => bus.socket.readableEnded);
    await node.ok("/api/v1/me", bob);
  });

  await t.test("a damaged file of tokens admits nobody", async () => {
    writeFileSync(join(folder.path, "tokens.json"), "[{");
    for (const who of [bob, {}]) await node.refuses(500, /tokens\.json/, receivePath("notify.bob"), who);
  });
});

test("what a keeper only keeps takes no name from its clients, and they cannot make it take one", async (t) => {
  const world = new World(t);
  const [node, stranger] = [new Gateway(world, "[access]\nallow = read,write news\n"), world.folder()];
  const client = bearer(await node.folder.line("token", "create"));
  await node.start("--keep", "10M");
  stranger.args = ["--peer", node.folder.address];
  const theirs = await stranger.line("topic", "create", "news", "--allow", "anyone");
  await stranger.publish(theirs, ["theirs"], "--wait", "1", "--timeout", "60");

  await node.refuses(403, /takes an admin/, topicPath(theirs, "/events"), publishing(client));
  for (const topic of ["@open/news", "news"]) await node.ok(topicPath(topic, "/events"), publishing(client));
  assert.equal((await node.folder.show("@open/news")).events, 2);
});

test("a mistake in the settings is named with its line", async (t) => {
  const world = new World(t);
  const mistakes = [
    ["[access]\nallow = red news", /line 2: 'red' is not an action/],
    ["[access]\nalow = read news", /line 2: a rule is/],
    ["[gateway]\n\nmax-bdy = 1M", /line 3: .*did you mean 'max-body'/],
    ["[gateway]\nmax-wait = 3 days", /1 second to 1 day/],
    ["[gateway]\norigin = app.example", /not an origin/],
  ];
  for (const [ini, cause] of mistakes) assert.match((await new Gateway(world, ini).folder.run(["node", "--offline", "--http", "127.0.0.1:0"], { code: 2 })).stderr, cause);
});
