// node tests/compat/record_users.mjs NAME: keeps, in tests/compat/NAME/users/, the folders of three nodes that have been
// in use, their archives, and what each command printed. ALDER_COMMAND names the release's command.
// Run it once for each release that changes a format; never change what it wrote before.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Gateway, bearer, receivePath, topicPath } from "../gateway/support.mjs";
import { SOURCE, World, numbered, until } from "../support/alder.mjs";

const kept = join(SOURCE, "tests/compat", process.argv[2], "users");
mkdirSync(kept);
const world = new World();
const facts = {};

// The folders remember these addresses, and dial them when a test opens them. No test listens there.
const listen = (host) => ["--listen", `127.48.17.${host}:0`];
const gateway = new Gateway(world, "network-key = cluster.key\n\n[access]\nallow = read,write jobs\nallow = read audit.${tenant}\n");
const [alice, bob, keeper] = [gateway.folder, world.folder(), world.folder()];
const keyFile = join(alice.path, "cluster.key");
writeFileSync(keyFile, (await bob.run(["network-key"])).stdout, { mode: 0o600 });
await keeper.node([...listen(3), "--keep", "20M", "--network-key", keyFile]);
await bob.node([...listen(2), "--peer", keeper.address, "--network-key", keyFile]);
await gateway.start(...listen(1), "--peer", keeper.address);

const ids = (facts.ids = { alice: await alice.line("id"), bob: await bob.line("id") });
for (const name of ["pump", "dave"]) ids[name] = await alice.line("id", "new", name);
const carol = world.folder();
ids.carol = await carol.line("id");
facts.carolKey = await carol.line("id", "export");
ids.pest = await world.folder().line("id");
await alice.run(["contact", "add", "Bob Ross", ids.bob]);
await alice.run(["contact", "block", ids.pest]);
await bob.run(["contact", "add", "alice", ids.alice]);

const topics = (facts.topics = {});
const create = async (name, ...rules) => (topics[name] = await alice.line("topic", "create", name, ...rules));
const bobGets = async (topic, count) => {
  await bob.run(["topic", "join", topic]);
  await bob.holds(topic, count);
};

// A private topic under its second key, and a sub-topic that shares the key.
await create("plans", "--private", "--allow", ids.bob, "--reader", ids.dave);
await alice.run(["pub", "plans", "under the first key", "--subject", "q1/budget", "--header", "lang=en", "--id", "budget"]);
await alice.run(["topic", "update", "plans", "--remove", ids.dave]);
await alice.run(["pub", "plans"], { input: Buffer.from([0xff, 0, 0xfe, 13, 10]) });
await create("plans.drafts", "--under", "plans");
await alice.publish("plans.drafts", ["a draft"]);
await bobGets(topics.plans, 2);
await bobGets(topics["plans.drafts"], 1);

// Conversations: a direct one, a group, and one whose other end has never been online.
topics.direct = `@open/chat.direct.${[ids.alice, ids.bob].sort().join(":")}`;
const [question] = await alice.publish(topics.direct, ["lunch?"]);
await bobGets(topics.direct, 1);
await bob.run(["pub", topics.direct, "at noon", "--header", `reply-to=${question}`]);
await alice.holds(topics.direct, 2);
await create("chat.group.crew", "--allow", ids.bob);
await alice.publish("chat.group.crew", ["welcome", "the boxes are here"]);
await bobGets(topics["chat.group.crew"], 2);
await bob.run(["sub", topics["chat.group.crew"], "--group", `chat.read.${ids.bob}`, "--count", "1"]);
topics.unopened = `@open/chat.direct.${[ids.alice, ids.carol].sort().join(":")}`;
await alice.publish(topics.unopened, ["hello, Carol"], "--wait", "1", "--timeout", "60");

// Positions of every kind, partway through two topics.
for (const name of ["sensors.attic", "sensors.café"]) {
  topics[name] = `@open/${name}`;
  for (const line of numbered(name, 4)) await alice.run(["pub", topics[name], line, "--subject", `cafe\u0301/${line.at(-1)}`]);
}
await alice.publish(topics["sensors.attic"], ["keyed 1", "keyed 2"], "--id", "batch");
const firstOf = async (count, ...args) => alice.json("sub", ...args, "--count", `${count}`);
facts.cursor = (await firstOf(2, "sensors.attic")).at(-1).cursor;
const ofPattern = await firstOf(5, "sensors.*");
facts.pattern = { cursor: ofPattern.at(-1).cursor, seen: ofPattern.map(({ cid }) => cid) };
facts.groups = [];
for (const args of [["sensors.attic", "--group", "billing"], ["sensors.*", "--group", "cafe\u0301"], ["sensors.attic", "--group", "halves", "--partition", "1/2"]]) {
  const all = await alice.json("log", args[0], ...args.slice(3));
  const seen = (await firstOf(1, ...args)).map(({ cid }) => cid);
  facts.groups.push({ args, unread: all.map(({ cid }) => cid).filter((cid) => !seen.includes(cid)) });
}

// Expiry: one event that has gone, and one with a day left.
await create("notices");
facts.expired = await alice.line("pub", "notices", "gone by now", "--ttl", "1");
facts.expiring = await alice.line("pub", "notices", "for a day", "--ttl", "1d");
await alice.publish("notices", ["for good"]);
await until("the event to expire", async () => (await alice.log("notices")).length === 2);

// Retention that has dropped the start of a topic.
await create("window", "--retain", "20K");
for (const line of numbered("x".repeat(2000), 30)) await alice.publish("window", [line], "--wait", "1", "--timeout", "60");
await until("retention", async () => (await alice.show("window")).floor);

// Tokens, and what their holder was given.
const token = (...args) => alice.line("token", "create", ...args);
facts.tokens = { valid: await token("--as", "pump", "--device", "rack", "--tenant", "acme"), revoked: await token() };
await alice.run(["token", "revoke", facts.tokens.revoked]);
const holder = bearer(facts.tokens.valid);
await until("the token to count", async () => (await gateway.call("/api/v1/me", holder)).json.peer === ids.pump);
facts.me = await gateway.ok("/api/v1/me", holder);
for (const n of [1, 2, 3]) {
  await gateway.ok("/api/v1/streams/send", { ...holder, body: { streamId: "jobs", messageUuid: `job-${n}`, message: { n }, writeToDB: true } });
}
facts.resumeToken = (await gateway.ok(receivePath("jobs", { readFromDB: true }), holder)).dbResumeToken;
const stream = await gateway.follow(topicPath("jobs", "/events"), holder);
await stream.has(3);
facts.lastEventId = stream.events.find(({ data }) => data.text === '{"n":2}').id;
stream.response.destroy();

// Bob and Alice write apart. She removes him from one topic, and he asks her to publish in another.
await create("plant", "--allow", ids.bob);
await create("bookings", "--requests", ids.bob);
await alice.publish("plant", ["by the owner"]);
await alice.publish("bookings", ["open for bookings"]);
await bobGets(topics.plant, 1);
await bobGets(topics.bookings, 1);
await bob.server.stop();
facts.withdrawn = await bob.line("--offline", "pub", topics.plant, "never seen by the owner");
const late = join(world.path, "late.car");
await bob.run(["export", topics.plant, late]);
await bob.run(["--offline", "pub", topics.bookings, "seat 14A", "--timeout", "1"], { code: 4 });
await alice.run(["topic", "update", "plant", "--remove", ids.bob]);
await alice.run(["import", late]);

facts.logs = {};
for (const [name, topic] of Object.entries(topics)) facts.logs[name] = await alice.json("log", topic);
facts.archives = ["plans", "direct", "chat.group.crew", "notices", "window"];
for (const name of facts.archives) await alice.run(["export", topics[name], join(kept, `${name}.car`)]);
for (const listing of ["id list", "contact list", "contact blocked", "group list", "token list"]) {
  facts[listing] = await alice.json(...listing.split(" "));
}
writeFileSync(join(kept, "facts.json"), `${JSON.stringify(facts)}\n`);

// Alice's node is killed, so that her last commits are only in the write-ahead log.
await alice.server.stop("SIGKILL");
await keeper.server.stop();
for (const [name, folder] of Object.entries({ alice, bob, keeper })) {
  await world.run(["tar", "--create", "--gzip", "--owner=0", "--group=0", "--file", join(kept, `${name}.tar.gz`), "-C", folder.path, "."]);
}
await world.close();
