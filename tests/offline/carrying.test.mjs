// Events that were published where no member's window reaches, and receipts that no longer hold.
import assert from "node:assert/strict";
import { cpSync, rmSync } from "node:fs";
import { test } from "node:test";
import { direct, person, secondDevice } from "../chat/people.mjs";
import { say, takeTurns } from "../keeper/turns.mjs";
import { SOAK, World, numbered, until, withClock } from "../support/alder.mjs";
import { awayTooLong } from "./behind.mjs";

/** @typedef {import("../support/alder.mjs").Folder} Folder */

const CHATTER = 150;
const WAIT = ["--wait", "1", "--timeout", "170"];

/** Waits until `only_here`, `left_behind` and `stored_by` start as given. */
async function counts(/** @type {Folder} */ folder, /** @type {string} */ topic, /** @type {string} */ wanted) {
  let shown = "";
  await until(() => `the counts ${wanted}, not ${shown}`, async () => {
    const { only_here, left_behind, stored_by } = await folder.show(topic);
    return (shown = `${only_here} ${left_behind} ${stored_by}`).startsWith(wanted);
  });
}

async function follow(/** @type {Folder} */ folder, /** @type {string} */ topic) {
  return folder.start(["--json", "sub", topic]).waitForNote(/following/);
}

/** @type {Record<string, { box?: string, member?: string }>} */
const CLOCKS = {
  "is an hour slow": { box: "-1h" },
  "says 1970": { box: "@1970-01-02 00:00:00" },
  "is right, but a member once published from 2038": { member: "@2038-06-01 00:00:00" },
};

for (const [name, clocks] of Object.entries(CLOCKS)) {
  test(`a box that was away reaches every subscriber once, if its clock ${name}`, async (t) => {
    const world = new World(t);
    const [home, box] = [await world.node(), world.folder()];
    const topic = await home.line("topic", "create", "sensors", "--allow", "anyone", "--retain", "200K");
    const other = await world.node("--peer", home.address);
    await other.run(["sync", topic]);
    const visit = ["--peer", home.address, "--listen", "127.0.0.1:0"];
    if (clocks.box) box.options = withClock(clocks.box);
    await box.run(["sync", topic, ...visit]);
    if (clocks.member) await world.folder().run(["pub", topic, "from the future", ...visit, ...WAIT], withClock(clocks.member));
    for (let i = 0; i < 6; i++) await home.publish(topic, numbered("x".repeat(5000), 10), ...WAIT);
    await other.run(["sync", topic]);

    const cid = await box.line("pub", topic, "new", "--id", "reading", "--offline");
    const subscribers = [await follow(home, topic), await follow(other, topic)];
    await box.run(["sync", topic, ...visit, "--timeout", "170"]);
    await counts(box, topic, "0 0");
    assert.equal(await box.line("pub", topic, "new", "--id", "reading", "--offline"), cid);

    const [last] = await home.publish(topic, ["last"]);
    for (const subscriber of subscribers) {
      await subscriber.waitFor("the last event", () => subscriber.json.some((event) => event.cid === last));
      assert.deepEqual(subscriber.json.filter((event) => event.cid === cid).map((event) => event.carried), [true]);
    }
    for (const member of [home, other, box]) {
      assert.equal((await member.log(topic)).filter((event) => event.cid === cid).length, 1);
      await member.run(["verify"]);
    }
    const [importer, archive] = [world.folder(), `${world.path}/window.car`];
    await home.run(["export", topic, archive]);
    await importer.run(["import", archive, "--offline"]);
    assert.deepEqual(await importer.log(topic), await home.log(topic));
  });
}

test("a member that keeps everything neither stops the carrying nor shows an event twice", async (t) => {
  const world = new World(t);
  const { home, away, topic, late } = await awayTooLong(world);
  const archive = await world.node("--peer", home.address);
  await archive.run(["topic", "join", topic, "--retain", "all"]);
  await archive.run(["sync", topic]);
  const own = await follow(archive, topic);
  await away.node(["--peer", archive.address, "--peer", home.address]);
  await counts(away, topic, "0 0");
  const [last] = await away.publish(topic, ["last"], "--wait", "2", "--timeout", "170");
  await own.waitFor("the last event", () => own.json.some((event) => event.cid === last));
  for (const events of [own.json, await archive.log(topic), await home.log(topic)])
    assert.deepEqual(events.map(({ cid }) => cid).filter((cid) => late.includes(cid)), late);

  const copy = world.folder();
  await archive.run(["export", topic, `${world.path}/all.car`]);
  await copy.run(["import", `${world.path}/all.car`, "--offline"]);
  assert.equal((await copy.log(topic)).filter(({ cid }) => late.includes(cid)).length, 3);
  await copy.run(["verify"]);
});

test("a message from a device in 1970 is carried past a keeper's window", async (t) => {
  const world = new World(t);
  const keeper = await world.node("--keep", "512K");
  const [alice, bob] = await Promise.all([person(world, keeper.address), person(world, keeper.address)]);
  const topic = direct(alice, bob);
  for (const user of [alice, bob]) await user.run(["sync", topic]);
  const tablet = Object.assign(await secondDevice(alice), { options: withClock("@1970-01-02 00:00:00") });
  const offline = Object.assign(world.folder(), { path: tablet.path, options: tablet.options });
  const cid = await offline.line("pub", topic, "late", "--offline");
  // A keeper's floor rises only once it has given up the events of many seals.
  const chatter = alice.start(["pub", topic, "--lines"]);
  for (let i = 1; i <= CHATTER; i++) {
    chatter.child.stdin.write("hm\n");
    await chatter.waitForLines(i);
  }
  chatter.child.stdin.end();
  await chatter.exited();
  for (let count = 1; !(await keeper.show(topic)).floor; count++) {
    assert.ok(count < 10, "the keeper has no floor");
    await say(alice, topic, "filler", 200 << 10);
    await takeTurns([alice, bob], topic, CHATTER + count);
  }

  await tablet.run(["sync", topic, "--timeout", "170"]);
  await counts(tablet, topic, "0 0 1");
  await bob.run(["sync", topic]);
  assert.deepEqual((await bob.log(topic)).filter((event) => event.cid === cid).map(({ text, carried }) => [text, carried]), [["late", true]]);
});

test("only what has outlived the topic's age is left behind, and it is counted", async (t) => {
  const { away: box, topic, late: [old], outliveAnAge } = await awayTooLong(new World(t));
  await outliveAnAge();
  await (await box.node()).waitForNote(/3 of the events published here were left behind/);
  await counts(box, topic, "0 3");
  assert.match((await box.run(["sync", topic, "--timeout", "170"])).stderr, /leaves out 3 events/);
  await until("retention to go on", async () => (await box.run(["get", old], { code: null })).code === 1);
  await box.run(["verify"]);
});

test("what may no longer be published is left behind, and counted", async (t) => {
  const { away, topic } = await awayTooLong(new World(t), { barred: true });
  await (await away.node()).waitForNote(/3 of the events published here were left behind/);
  await counts(away, topic, "0 3");
});

test("a long backlog by two identities arrives whole through a small window, though its box is killed", async (t) => {
  const world = new World(t);
  const { home, witness, away, topic, late, passTheWindow } = await awayTooLong(world);
  const size = SOAK ? 50_000 : 3000;
  await away.run(["id", "new", "second"]);
  const cids = [...late, ...(await away.publish(topic, numbered("a", size), "--offline")), ...(await away.publish(topic, numbered("b", size), "--offline", "--as", "second"))];
  await passTheWindow();
  await witness.server.stop();
  await home.run(["topic", "join", topic, "--retain", "all"]);
  const subscriber = await follow(home, topic);
  await away.node();
  await subscriber.waitForLines(100);
  await away.server.stop("SIGKILL");
  await away.node();
  await counts(away, topic, "0 0");
  await subscriber.waitFor("the last event", () => subscriber.lines.at(-1)?.includes(`${cids.at(-1)}`));
  assert.deepEqual(subscriber.json.filter((event) => event.carried).map(({ cid }) => cid), cids);
  for (const member of [home, away]) await member.run(["verify"]);
});

test("a flood through a small window is not carried", async (t) => {
  const world = new World(t);
  const home = await world.node();
  const topic = await home.line("topic", "create", "sensors", "--allow", "anyone", "--retain", "200K");
  const member = await world.node("--peer", home.address);
  await member.run(["sync", topic]);
  await home.run(["topic", "join", topic, "--retain", "all"]);
  await member.publish(topic, ["quiet"]);
  await home.publish(topic, numbered("x".repeat(200), 30_000), ...WAIT);
  for (const each of [home, member]) await counts(each, topic, "0 0");
  assert.deepEqual((await member.log(topic)).filter((event) => event.carried), []);
  assert.equal((await home.show(topic)).events, 30_001);
});

for (const fate of ["wiped", "restored"]) {
  test(`a holder that was ${fate} loses its receipt at the next meeting`, async (t) => {
    const world = new World(t);
    const [holder, author, backup] = [await world.node(), world.folder(), `${world.path}/backup`];
    const topic = "@open/receipts";
    await holder.run(["topic", "join", topic]);
    const visit = ["--peer", holder.address, "--listen", "127.0.0.1:0"];
    await author.publish(topic, ["early"], ...visit, ...WAIT);
    await holder.server.stop();
    cpSync(holder.path, backup, { recursive: true });
    await holder.node(["--listen", holder.address]);
    await author.publish(topic, ["x".repeat(100_000), "precious"], ...visit, ...WAIT);
    await counts(author, topic, "0 0 1");

    await holder.server.stop();
    rmSync(holder.path, { recursive: true });
    if (fate === "restored") cpSync(backup, holder.path, { recursive: true });
    await holder.node(["--listen", holder.address, "--topic-quota", "50K"]);
    await holder.run(["topic", "join", topic]);
    await author.node(visit);
    await until("the receipt to go", async () => (({ only_here, stored_by }) => only_here >= 2 && stored_by === 0)(await author.show(topic)));

    await holder.server.stop();
    await holder.node(["--listen", holder.address]);
    await counts(author, topic, "0 0 1");
    assert.deepEqual((await holder.log(topic)).map((event) => event.carried), [undefined, undefined, undefined]);
  });
}
