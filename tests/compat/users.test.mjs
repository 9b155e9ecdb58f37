// The folders and archives of each release's users, as record_users.mjs kept them, open whole and carry on.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Gateway, bearer, receivePath, topicPath } from "../gateway/support.mjs";
import { say, status, takeTurns } from "../keeper/turns.mjs";
import { World, numbered, sameLog, until } from "../support/alder.mjs";
import { addDevice } from "../support/devices.mjs";
import { RELEASES, assertReplays } from "./releases.mjs";

const HOUR_MS = 3_600_000;
const cids = (events) => events.map(({ cid }) => cid);
const texts = (events) => events.map(({ text }) => text);

const recorded = RELEASES.filter(({ path }) => existsSync(join(path, "users")));
assert.ok(recorded.length > 0);

for (const { version, path } of recorded) {
  const kept = join(path, "users");
  const facts = JSON.parse(readFileSync(join(kept, "facts.json"), "utf8"));
  const { ids, topics, logs } = facts;

  /** Unpacks a folder as on the boot after its last use, when its release had counted `laterMs` more. */
  async function restore(folder, name, laterMs = 0) {
    mkdirSync(folder.path, { recursive: true });
    await folder.world.run(["tar", "--extract", "--no-same-owner", "--file", join(kept, `${name}.tar.gz`), "-C", folder.path]);
    const clock = join(folder.path, "clock");
    const [, ...readings] = readFileSync(clock, "utf8").trim().split(" ");
    writeFileSync(clock, `00000000-0000-0000-0000-000000000000 ${readings.map((ms) => Number(ms) + laterMs).join(" ")}\n`);
    return folder;
  }

  async function offline(t, name, laterMs = 0) {
    const folder = await restore(new World(t).folder(), name, laterMs);
    folder.args = ["--offline"];
    return folder;
  }

  test(`${version}: a folder that has lost a page is rebuilt with every event and cursor`, async (t) => {
    const bob = await offline(t, "bob");
    const held = (await bob.run(["topic", "list"])).lines.map((line) => line.split(/\s/)[0]).filter((name) => name.startsWith("@"));
    const readAll = () => Promise.all(held.map(async (topic) => (await bob.run(["--json", "log", topic], { code: null })).stdout));
    await bob.run(["topic", "join", "@open/checkpoint"]);
    const before = await readAll();
    assert.ok(before.filter(Boolean).length > 2);
    const file = readFileSync(join(bob.path, "alder.db"));
    writeFileSync(join(bob.path, "alder.db"), file.fill(0, 8192, 2 * 8192));
    assert.match((await bob.run(["verify", "--repair"])).stdout, /has been rebuilt/);
    assert.deepEqual(await readAll(), before);
  });

  test(`${version}: a folder whose node was killed has every event, name and token`, async (t) => {
    const alice = await offline(t, "alice");
    for (const [name, topic] of Object.entries(topics)) assertReplays(await alice.json("log", topic), logs[name], ["cursor"]);
    for (const listing of ["id list", "contact list", "contact blocked", "group list", "token list"]) {
      assertReplays(await alice.json(...listing.split(" ")), facts[listing], ["cursor"]);
    }
    assert.deepEqual(cids(await alice.json("log", "plant", "--withdrawn")), [facts.withdrawn]);
    assert.ok((await alice.show("window")).floor);
    await alice.run(["verify"]);
  });

  test(`${version}: cursors, groups and ids go on from where they stood`, async (t) => {
    const alice = await offline(t, "alice");
    const attic = logs["sensors.attic"];
    const again = await alice.publish("sensors.attic", ["keyed 1", "keyed 2", "keyed 3"], "--id", "batch");
    assert.deepEqual(again.slice(0, 2), cids(attic.slice(-2)));
    const added = again[2];
    const budget = ["pub", "plans", "under the first key", "--subject", "q1/budget", "--header", "lang=en", "--id", "budget"];
    assert.equal(await alice.line(...budget), logs.plans[0].cid);

    const rest = async (args, expected) => {
      const events = await alice.json("sub", ...args, "--count", `${expected.length}`);
      assert.deepEqual(cids(events).sort(), expected.toSorted(), args.join(" "));
    };
    await rest(["sensors.attic", "--from", facts.cursor], [...cids(attic.slice(2)), added]);
    const unseen = cids([...attic, ...logs["sensors.café"]]).filter((cid) => !facts.pattern.seen.includes(cid));
    await rest(["sensors.*", "--from", facts.pattern.cursor], [...unseen, added]);
    for (const { args, unread } of facts.groups) {
      const takesAdded = cids(await alice.json("log", args[0], ...args.slice(3))).includes(added);
      await rest(args, takesAdded ? [...unread, added] : unread);
    }
    assert.deepEqual(new Set((await alice.json("group", "list")).map(({ lag }) => lag)), new Set([0]));
  });

  test(`${version}: an event expires when its time is up, and not before`, async (t) => {
    const early = await offline(t, "alice", 23 * HOUR_MS);
    await early.node();
    assert.deepEqual(texts(await early.log("notices")), ["for a day", "for good"]);
    await early.run(["get", facts.expired], { code: 1 });

    const late = await offline(t, "alice", 25 * HOUR_MS);
    assert.deepEqual(texts(await late.log("notices")), ["for good"]);
    await late.node();
    assert.deepEqual(texts(await late.log("notices")), ["for good"]);
    await late.run(["verify"]);
  });

  test(`${version}: tokens, access rules and resume tokens hold`, async (t) => {
    const gateway = new Gateway(new World(t));
    await restore(gateway.folder, "alice");
    await gateway.start("--offline");
    const holder = bearer(facts.tokens.valid);
    assertReplays([await gateway.ok("/api/v1/me", holder)], [facts.me]);
    await gateway.refuses(401, /token/, "/api/v1/me", bearer(facts.tokens.revoked));
    assert.equal((await gateway.call(topicPath("notices", "/history"), holder)).status, 403);

    for (const n of [3, 4]) {
      await gateway.ok("/api/v1/streams/send", { ...holder, body: { streamId: "jobs", messageUuid: `job-${n}`, message: { n }, writeToDB: true } });
    }
    let dbResumeToken = facts.resumeToken;
    for (const n of [2, 3, 4]) {
      const received = await gateway.ok(receivePath("jobs", { readFromDB: true, dbResumeToken }), holder);
      assert.deepEqual(received.message, { n });
      dbResumeToken = received.dbResumeToken;
    }
    const stream = await gateway.follow(topicPath("jobs", "/events"), { headers: { ...holder.headers, "last-event-id": facts.lastEventId } });
    await stream.has(2);
    assert.deepEqual(stream.texts(), ['{"n":3}', '{"n":4}']);
  });

  test(`${version}: members and their keeper meet again, and finish what was under way`, async (t) => {
    const world = new World(t);
    const keeper = await restore(world.folder(), "keeper");
    await keeper.node(["--keep", "20M"]);

    // Only the keeper has Alice's first message to Carol, and the pointer to it.
    const carol = world.folder();
    await carol.run(["id", "import", "carol"], { input: facts.carolKey });
    const [alice, bob] = [await restore(world.folder(), "alice"), await restore(world.folder(), "bob")];
    await carol.node(["--peer", keeper.address, "--network-key", join(alice.path, "cluster.key")]);
    await carol.run(["topic", "join", "chat.inbox.carol"]);
    await carol.holds(topics.unopened, 1);
    assert.deepEqual(texts(await carol.log(topics.unopened)), ["hello, Carol"]);

    // Bob's folder only remembers the network key, so their meeting shows that it is still in force.
    for (const member of [alice, bob]) await member.node(["--peer", keeper.address]);
    assert.deepEqual(texts(await sameLog([alice, bob], topics.bookings, 2)), ["open for bookings", "seat 14A"]);
    await until("Bob's event to be withdrawn", async () => cids(await bob.json("log", topics.plant, "--withdrawn")).includes(facts.withdrawn));

    for (const name of ["plans", "plans.drafts", "direct", "chat.group.crew"]) {
      await alice.publish(topics[name], ["after the upgrade"]);
      const replay = await sameLog([alice, bob], topics[name], logs[name].length + 1);
      assertReplays(replay.slice(0, -1), logs[name], ["cursor"]);
    }
    assert.equal(await bob.line("sub", topics["chat.group.crew"], "--group", `chat.read.${ids.bob}`, "--count", "1"), "the boxes are here");
    await alice.run(["topic", "update", "plans", "--reader", ids.carol]);
    await carol.run(["topic", "join", topics.plans]);
    await sameLog([alice, carol], topics.plans, logs.plans.length + 1);
    for (const folder of [alice, bob, keeper]) await folder.run(["verify"]);
  });

  test(`${version}: a keeper over its quota drops nothing until the readers have it, and then takes more`, async (t) => {
    const world = new World(t);
    const [keeper, alice, bob] = await Promise.all(["keeper", "alice", "bob"].map((name) => restore(world.folder(), name)));
    const holdings = async () => (await keeper.json("topic", "list")).map(({ topic, events, pending }) => [topic, events, pending]);
    const held = await holdings();
    await keeper.node(["--keep", "8K"]);
    assert.ok((await status(keeper)).kept_pinned_bytes > 8192);
    await keeper.server.stop();
    assert.deepEqual(await holdings(), held);

    await keeper.node(["--keep", "1M"]);
    for (const user of [alice, bob]) user.args = ["--peer", keeper.address];
    for (const label of numbered("large", 4)) await say(alice, topics.direct, label, 300_000);
    await takeTurns([alice, bob], topics.direct, logs.direct.length + 4);
    await keeper.run(["verify"]);
  });

  test(`${version}: a new device is granted the keys of old private topics and conversations`, async (t) => {
    const alice = await offline(t, "alice");
    const phone = Object.assign(await addDevice(alice, "phone"), { args: ["--offline"] });
    const archive = join(alice.world.path, "carried.car");
    for (const name of ["plans", "direct"]) {
      await alice.run(["export", topics[name], archive]);
      await phone.run(["import", archive]);
      assertReplays(await phone.json("log", topics[name]), logs[name], ["cursor"]);
    }
  });

  test(`${version}: archives import, and the private ones open for their readers alone`, async (t) => {
    const owner = await offline(t, "alice");
    const [reader, stranger] = [owner.world.folder(), owner.world.folder()];
    await reader.run(["id", "import", "alice"], { input: await owner.line("id", "export") });
    for (const name of facts.archives) {
      await reader.run(["--offline", "import", join(kept, `${name}.car`)]);
      assertReplays(await reader.json("log", topics[name]), logs[name], ["cursor"]);
    }
    await reader.run(["verify"]);
    await stranger.run(["--offline", "import", join(kept, "plans.car")]);
    assert.equal((await stranger.run(["log", topics.plans], { code: 3 })).stdout, "");
  });
}
