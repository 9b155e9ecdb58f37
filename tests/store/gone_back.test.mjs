// A folder is put back to an older copy of itself and goes on. No kind of position may then skip what is new.
import assert from "node:assert/strict";
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Gateway, receivePath, topicPath } from "../gateway/support.mjs";
import { World, numbered, offlineFolder } from "../support/alder.mjs";

/** @typedef {import("../support/alder.mjs").Folder} Folder */

const GONE_BACK = /the data folder has gone back/;
const EPOCHS = "FROM settings WHERE CAST(k AS TEXT) LIKE 'history.epoch.%'";
const FRESH = numbered("new", 5);

let copies = 0;

/** Copies the folder, or one file of it, and gives the function that puts the copy back. */
function keep(/** @type {Folder} */ folder, file = "") {
  const [original, copy] = [join(folder.path, file), `${folder.path}-copy-${copies++}`];
  cpSync(original, copy, { recursive: true, filter: (path) => !path.endsWith(".sock") });
  return () => {
    rmSync(original, { recursive: true });
    cpSync(copy, original, { recursive: true });
  };
}

/** A command for each event: a seal each, and with no node running, a start of the node each. */
async function publishEach(/** @type {Folder} */ folder, /** @type {string[]} */ texts, topic = "t") {
  for (const text of texts) await folder.run(["pub", topic, text]);
}

async function inOneRun(/** @type {Folder} */ folder, /** @type {string[]} */ texts, topic = "t") {
  const node = await folder.node();
  await publishEach(folder, texts, topic);
  await node.stop();
}

const lastCursor = async (/** @type {Folder} */ folder, topic = "t") => (await folder.json("log", topic)).at(-1).cursor;

/** All that a subscription gives before it has caught up. */
async function rest(/** @type {Folder} */ folder, /** @type {string[]} */ ...args) {
  return (await folder.start(["sub", ...args]).waitForNote(/following/)).stop();
}

/** Each way stores "old", then three events that it loses. It gives the cursor of the last. */
const WAYS = {
  async "a copy of the stopped folder"(/** @type {Folder} */ folder) {
    await publishEach(folder, ["old"]);
    const putBack = keep(folder);
    await inOneRun(folder, numbered("lost", 3));
    const cursor = await lastCursor(folder);
    putBack();
    return cursor;
  },
  async "a snapshot of the running node"(/** @type {Folder} */ folder) {
    const node = await folder.node();
    await publishEach(folder, ["old"]);
    const putBack = keep(folder);
    await publishEach(folder, numbered("lost", 3));
    const cursor = await lastCursor(folder);
    await node.stop();
    putBack();
    return cursor;
  },
  async "a copy of alder.db alone"(/** @type {Folder} */ folder) {
    await publishEach(folder, ["old"]);
    const putBack = keep(folder, "alder.db");
    await publishEach(folder, numbered("lost", 3));
    const cursor = await lastCursor(folder);
    putBack();
    return cursor;
  },
  async "a lost write-ahead log"(/** @type {Folder} */ folder) {
    await publishEach(folder, ["old"]);
    const node = await folder.node();
    await publishEach(folder, numbered("lost", 3));
    const cursor = await lastCursor(folder);
    await node.stop("SIGKILL");
    rmSync(join(folder.path, "alder.db-wal"));
    return cursor;
  },
  async "a copy from a release that kept no epochs"(/** @type {Folder} */ folder) {
    const publishWithoutEpoch = async (/** @type {string[]} */ texts) => {
      await publishEach(folder, texts);
      await folder.world.run(["sqlite3", join(folder.path, "alder.db"), `DELETE ${EPOCHS}`]);
    };
    await publishWithoutEpoch(["old"]);
    const putBack = keep(folder);
    await publishWithoutEpoch(numbered("lost", 3));
    const cursor = await lastCursor(folder);
    assert.equal(cursor.length, 30);
    putBack();
    return cursor;
  },
};

for (const [way, goBack] of Object.entries(WAYS)) {
  test(`after ${way}, a cursor gives exactly what is new`, async (t) => {
    const folder = offlineFolder(t);
    const cursor = await goBack(folder);
    const ahead = await folder.start(["sub", "t", "--from", cursor]).waitForNote(/following/);
    await publishEach(folder, FRESH);
    assert.deepEqual((await ahead.waitForLines(FRESH.length)).lines, FRESH);
    await ahead.waitForNote(GONE_BACK);
    await ahead.stop();
    for (const topic of ["t", "#"]) assert.deepEqual((await rest(folder, topic, "--from", cursor)).lines, FRESH);

    await rest(folder, "t", "--group", "g");
    await folder.run(["group", "reset", "g", "--to", cursor]);
    assert.deepEqual((await rest(folder, "t", "--group", "g")).lines, FRESH);
  });
}

test("restarts repeat nothing, and change no event's cursor", async (t) => {
  const folder = offlineFolder(t);
  const texts = numbered("run", 6);
  const cursors = [];
  for (const text of texts) {
    await publishEach(folder, [text]);
    cursors.push(await lastCursor(folder));
    await folder.run(["topic", "join", `idle.${cursors.length}`]);
  }
  assert.deepEqual((await folder.json("log", "t")).map(({ cursor }) => cursor), cursors);
  for (const [i, cursor] of cursors.entries()) {
    const { lines, stderr } = await rest(folder, "t", "--from", cursor);
    assert.deepEqual(lines, texts.slice(i + 1));
    assert.doesNotMatch(stderr, GONE_BACK);
  }
});

test("a cursor goes back by 1, 4 or 32 runs, and past that to the start", async (t) => {
  const folder = offlineFolder(t);
  const old = numbered("old", 32);
  await publishEach(folder, old);
  const putBack = keep(folder);
  await publishEach(folder, numbered("lost", 33));
  const lost = (await folder.json("log", "t")).slice(old.length);
  putBack();
  await publishEach(folder, ["new"]);
  for (const [runsLost, repeated] of [[1, 0], [2, 2], [4, 0], [5, 27], [32, 0], [33, 32]]) {
    const { lines } = await rest(folder, "t", "--from", lost[runsLost - 1].cursor);
    assert.deepEqual(lines, [...old.slice(old.length - repeated), "new"], `${runsLost} runs lost`);
  }
});

test("a cursor skips nothing when the later copy is put back in turn", async (t) => {
  const folder = offlineFolder(t);
  const node = await folder.node();
  await publishEach(folder, ["old"]);
  const putBackEarlier = keep(folder);
  await publishEach(folder, FRESH);
  await node.stop();
  const putBackLater = keep(folder);
  putBackEarlier();
  await inOneRun(folder, numbered("lost", 3));
  const cursor = await lastCursor(folder);
  putBackLater();
  assert.deepEqual((await rest(folder, "t", "--from", cursor)).lines, FRESH);
});

test("a group goes back with its folder", async (t) => {
  const folder = offlineFolder(t);
  await publishEach(folder, ["old"]);
  await rest(folder, "t", "--group", "g");
  const putBack = keep(folder);
  await publishEach(folder, numbered("lost", 3));
  await rest(folder, "t", "--group", "g");
  putBack();
  await publishEach(folder, FRESH);
  assert.deepEqual((await rest(folder, "t", "--group", "g")).lines, FRESH);
});

test("a group whose position outlives its events in the write-ahead log skips nothing", async (t) => {
  const folder = offlineFolder(t);
  await publishEach(folder, ["old"]);
  await rest(folder, "t", "--group", "g");
  const putBack = keep(folder, "alder.db");
  await publishEach(folder, numbered("lost", 3));
  await (await folder.start(["sub", "t", "--group", "g"]).waitForNote(/following/)).stop("SIGKILL");
  putBack();
  await publishEach(folder, FRESH);
  assert.deepEqual((await rest(folder, "t", "--group", "g")).lines, FRESH);
});

test("the record of runs is dropped with their events, and a cursor of a forgotten run holds", async (t) => {
  const folder = offlineFolder(t);
  await folder.run(["pub", "t", "gone"]);
  const cursor = await lastCursor(folder);
  await publishEach(folder, numbered("gone", 3));
  await folder.run(["topic", "leave", "t", "--purge"]);
  await publishEach(folder, FRESH);
  const query = `SELECT count(*) ${EPOCHS}`;
  assert.deepEqual((await folder.world.run(["sqlite3", "-readonly", join(folder.path, "alder.db"), query])).lines, [`${FRESH.length}`]);
  const { lines, stderr } = await rest(folder, "t", "--from", cursor);
  assert.deepEqual(lines, FRESH);
  assert.doesNotMatch(stderr, GONE_BACK);
});

test("Last-Event-ID and dbResumeToken give exactly what is new", async (t) => {
  const node = new Gateway(new World(t));
  const { folder } = node;
  folder.args = ["--offline"];
  const send = async (/** @type {string[]} */ messages) => {
    for (const message of messages) assert.equal((await node.send("t", message, { writeToDB: true })).status, 200);
  };
  /** The messages after a token, and the last token. */
  const receive = async (dbResumeToken = "") => {
    const messages = [];
    for (;;) {
      const { status, json } = await node.call(receivePath("t", { readFromDB: true, dbResumeToken, timeoutSeconds: messages.length > 0 ? 0 : 120 }));
      if (status === 424) return { messages, dbResumeToken };
      messages.push(json.message);
      ({ dbResumeToken } = json);
    }
  };
  const follow = async (/** @type {string} */ path, id = "") => {
    const { events, response } = await node.follow(path, { headers: { ...node.owner.headers, ...(id && { "last-event-id": id }) } });
    await node.process.waitFor("the end of the history", () => events.some(({ event }) => event === "caught-up"));
    response.destroy();
    return events.filter(({ event }) => !event);
  };
  const paths = [topicPath("t", "/events"), "/api/v1/events?pattern=%23"];

  await node.start();
  await send(["old"]);
  await node.process.stop();
  const putBack = keep(folder);
  await node.start();
  await send(numbered("lost", 3));
  const { dbResumeToken } = await receive();
  const ids = await Promise.all(paths.map(async (path) => (await follow(path)).at(-1).id));
  await node.process.stop();
  putBack();
  await node.start();
  await send(FRESH);

  assert.deepEqual((await receive(dbResumeToken)).messages, FRESH);
  const fresh = (await folder.log("t")).slice(1).map(({ cid }) => cid);
  for (const [i, path] of paths.entries()) assert.deepEqual((await follow(path, ids[i])).map(({ data }) => data.cid), fresh);
});

test("a cursor skips nothing where peers send the lost events back in another order", async (t) => {
  const world = new World(t);
  const [peer, folder] = [await world.node(), world.folder()];
  await folder.run(["--offline", "pub", "t", "old"]);
  const putBack = keep(folder);
  const node = await folder.node(["--peer", peer.address]);
  await peer.run(["topic", "join", "t"]);
  await publishEach(folder, numbered("seen", 3));
  await peer.holds("t", 4);
  const cursor = await lastCursor(folder);
  await node.stop();
  putBack();
  await folder.run(["--offline", "pub", "t", "new"]);
  await folder.run(["sync", "t", "--peer", peer.address]);
  assert.deepEqual((await rest(folder, "t", "--offline", "--from", cursor)).lines, ["new", ...numbered("seen", 3)]);
});
