// Identities, topics, archives and the data folder.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ALDER, World, numbered } from "../support/alder.mjs";
import { shell } from "./shell.mjs";

test("identities and contacts", async (t) => {
  const world = new World(t);
  const [a, b] = [world.folder(), world.folder()];
  const me = await a.line("id");
  const work = await a.line("id", "new", "work");
  assert.match(me, /^12D3KooW\w{44}$/);
  assert.equal(await a.line("id", "--as", "work"), work);
  assert.deepEqual(await a.json("id", "list"), [{ id: me, name: "me" }, { id: work, name: "work" }]);
  await a.run(["id", "new", "work"], { code: 1 });

  const key = await a.line("id", "export");
  assert.equal((await b.run(["id", "import", "me"], { input: `\ufeff${key}\r\n\r\n` })).lines[0], me);
  await b.run(["id", "import", "other"], { input: "nonsense", code: 3 });
  await b.run(["id", "import", "other"], { code: 2 });
  await b.run(["contact", "add", "boss", work]);
  assert.deepEqual((await b.run(["contact", "list"])).lines, [`${work}  boss`]);
  await b.run(["contact", "remove", "boss"]);
  await b.run(["contact", "remove", "boss"], { code: 1 });
});

test("the data folder is --data, ALDER_DATA, XDG_DATA_HOME or HOME, in that order", async (t) => {
  const world = new World(t);
  const env = { ALDER_DATA: join(world.path, "a"), XDG_DATA_HOME: join(world.path, "b"), HOME: join(world.path, "c") };
  for (const [name, made] of [["ALDER_DATA", "a"], ["XDG_DATA_HOME", "b/alder"], ["HOME", "c/.local/share/alder"]]) {
    assert.ok(!existsSync(join(world.path, made)));
    await world.run([ALDER, "id"], { env });
    assert.ok(existsSync(join(world.path, made)));
    Object.assign(env, { [name]: "" });
  }
  await world.run([ALDER, "id"], { env, code: 2 });
});

test("a topic's rules are made, changed and shown", async (t) => {
  const folder = await new World(t).node();
  const [me, bob] = [await folder.line("id"), await folder.line("id", "new", "bob")];
  const topic = await folder.line("topic", "create", "news", "--allow", "bob", "--requests", "anyone", "--retain", "7d");
  assert.equal(topic, `@${me}/news`);
  await folder.run(["topic", "create", "news"], { code: 1 });
  await folder.run(["topic", "create", "x", "--retain", "20m"], { code: 2 });
  await folder.run(["topic", "create", "x".repeat(201)], { code: 3 });
  await folder.run(["pub", "news", "by bob", "--as", "bob"]);

  const shown = await folder.show("news");
  assert.deepEqual([shown.topic, shown.events, shown.heads, shown.forks, shown.pending], [topic, 1, 1, 0, 0]);
  assert.ok(shown.descriptor.metadata.allowedPublishers.peers.includes(bob));
  assert.deepEqual(shown.retain, { seconds: 604_800 });
  assert.match((await folder.run(["topic", "show", "news"])).stdout, new RegExp(`${bob} {2}bob\n[^]*requests +anyone\n[^]*the last 7 d`));

  assert.match((await folder.run(["topic", "update", "news"], { code: 2 })).stderr, /nothing to change/);
  const removal = await folder.run(["topic", "update", "news", "--remove", "bob", "--requests", "none"]);
  assert.match(removal.stderr, /bob is removed; .* will be withdrawn/);
  await folder.run(["pub", "news", "again", "--as", "bob"], { code: 3 });
  const [first, second] = await folder.json("topic", "show", "news", "--versions");
  assert.equal(second.descriptor.parent, first.cid);
});

test("sub-topics, joining and leaving", async (t) => {
  const folder = await new World(t).node();
  const parent = await folder.line("topic", "create", "site");
  const child = await folder.line("topic", "create", "site.roof", "--under", "site");
  assert.deepEqual((await folder.show("site")).subtopics, [child]);
  await folder.publish(child, ["rain"]);
  assert.equal((await folder.json("sub", "site", "--recursive", "--count", "1"))[0].topic, child);

  await folder.run(["topic", "join", "@open/weather", "--retain", "20M"]);
  assert.deepEqual((await folder.show("weather")).retain, { bytes: 20 << 20 });
  assert.deepEqual((await folder.run(["topic", "list", "site.*"])).lines, [child]);
  assert.match((await folder.run(["topic", "leave", child])).stderr, /left @.*its history stays/);
  assert.match((await folder.run(["topic", "leave", child])).stderr, /no member of @.*its history stays/);
  assert.equal(await folder.line("log", child), "rain");
  await folder.run(["topic", "leave", child, "--purge"]);
  assert.deepEqual((await folder.json("topic", "list")).map(({ topic }) => topic), [parent, "@open/weather"]);
});

test("sub says so when its topic is left or purged, and a pattern reads on", async (t) => {
  const folder = await new World(t).node();
  const everything = await folder.start(["sub", "#"]).waitForNote(/following/);
  for (const [options, cause] of [[[], /has left @open\/news/], [["--purge"], /@open\/news was purged/]]) {
    await folder.publish("@open/news", ["before"]);
    const sub = await folder.start(["sub", "news"]).waitForNote(/following/);
    await folder.run(["topic", "leave", "news", ...options]);
    assert.match((await sub.exited(1)).stderr, cause);
  }
  await folder.publish("@open/other", ["after"]);
  await everything.waitFor("the last event", () => everything.lines.includes("after"));
});

test("a keeper does not claim to have left what it only keeps", async (t) => {
  const world = new World(t);
  const keeper = await world.node("--keep", "10M");
  await world.folder().publish("@open/news", ["hi"], "--peer", keeper.address, "--wait", "1", "--timeout", "60");
  assert.match((await keeper.run(["topic", "leave", "@open/news"])).stderr, /no member of @open\/news; it is kept for other nodes/);
  await keeper.run(["topic", "join", "news"]);
  assert.match((await keeper.run(["topic", "leave", "news"])).stderr, /left @open\/news; it is kept for other nodes/);
  assert.equal((await keeper.show("@open/news")).kept, true);
});

test("a topic that is only kept for others takes no bare name until it is joined", async (t) => {
  const world = new World(t);
  const [keeper, stranger] = [await world.node("--keep", "10M"), world.folder()];
  stranger.args = ["--peer", keeper.address];
  const theirs = {};
  const plant = async (name) => {
    theirs[name] = await stranger.line("topic", "create", name, "--allow", "anyone");
    await stranger.publish(theirs[name], ["theirs"], "--wait", "1", "--timeout", "60");
  };
  const own = await keeper.line("topic", "create", "diary");
  for (const name of ["diary", "news", "board"]) await plant(name);

  assert.equal((await keeper.show("diary")).topic, own);
  await keeper.run(["pub", "news", "mine", "--strict"], { code: 3 });
  assert.match((await keeper.run(["pub", "news", "mine"])).stderr, /using the open topic @open\/news/);
  assert.deepEqual((await keeper.run(["log", theirs.news])).lines, ["theirs"]);

  assert.match((await keeper.run(["log", "board"], { code: 1 })).stderr, new RegExp(`only kept for others.*write ${theirs.board}`));
  await keeper.run(["topic", "join", theirs.board]);
  assert.deepEqual((await keeper.run(["log", "board"])).lines, ["theirs"]);
});

test("export, import, verify and backup", async (t) => {
  const world = new World(t);
  const [a, b, c] = [await world.node(), world.folder(), world.folder()];
  const topic = await a.line("topic", "create", "news");
  await a.publish(topic, numbered("event", 300));
  const file = join(world.path, "news.car");
  assert.deepEqual(await a.json("export", "news", file), [{ topic, events: 300 }]);
  assert.deepEqual(await b.json("import", file), [{ topic, new: 300, known: 0, withdrawn: 0, refused: 0 }]);
  assert.match((await shell(b, `alder -d ${a.path} export news - | alder import -`)).stdout, /0 new, 300 known/);
  assert.deepEqual(await b.log(topic), await a.log(topic));
  assert.match(await b.line("verify"), /^checked 300 events .*: all is sound$/);

  const archive = readFileSync(file);
  await a.run(["export", "@open/absent", file], { code: 1 });
  assert.ok(readFileSync(file).equals(archive), "a failed export leaves the earlier file");
  assert.deepEqual(readdirSync(world.path).filter((name) => name.startsWith("news")), ["news.car"]);
  writeFileSync(file, archive.subarray(0, -10));
  assert.match((await c.run(["import", file], { code: 3 })).stderr, /news\.car: .*block/);
  await c.run(["import", join(world.path, "absent")], { code: 1 });

  const copy = world.folder();
  await a.run(["backup", copy.path]);
  assert.deepEqual(await copy.log(topic), await a.log(topic));
  assert.equal(await copy.line("id"), await a.line("id"));
  await a.run(["backup", copy.path], { code: 1 });
});

test("verify exits 3 on damage, and --repair drops it", async (t) => {
  const folder = new World(t).folder();
  await folder.run(["pub", "@open/news", "a payload to damage", "--offline"]);
  for (const name of readdirSync(folder.path).filter((each) => each.includes(".db"))) {
    const path = join(folder.path, name);
    writeFileSync(path, readFileSync(path, "latin1").replaceAll("to damage", "to dam4ge"), "latin1");
  }
  assert.match((await folder.run(["verify", "news"], { code: 3 })).stderr, /--repair.*bafy/);
  assert.equal((await folder.json("verify", "--repair"))[0].dropped, 1);
  assert.equal((await folder.json("verify"))[0].ok, true);
});

test("an export keeps an earlier archive's permissions and, if it fails, its content, also behind a link", async (t) => {
  const folder = await new World(t).node();
  await folder.publish("@open/news", ["first"]);
  await shell(folder, "alder export news real.car; chmod 640 real.car; cp real.car first.car; ln -s real.car latest.car");
  await folder.run(["pub", "@open/news"], { input: "x".repeat(2_000_000) });
  await shell(folder, "if prlimit --fsize=1000000 alder export news latest.car; then exit 1; fi; cmp real.car first.car");
  const { lines } = await shell(folder, "alder export news latest.car; test -L latest.car; stat -c %a real.car; stat -c %s real.car");
  assert.equal(lines[0], "640");
  assert.ok(Number(lines[1]) > 2_000_000);
  await shell(folder, "alder export news /dev/fd/3 3> opened.car; cmp opened.car real.car");
});

test("an export does not replace the node's own files, however they are named", async (t) => {
  const folder = await new World(t).node();
  await folder.publish("@open/news", ["first"]);
  const [key] = readdirSync(`${folder.path}/identities`).filter((name) => name.endsWith(".key"));
  const link = `${folder.path}/link.car`;
  symlinkSync("alder.db", link);
  for (const file of [`${folder.path}/alder.db`, `${folder.path}/identities/../identities/${key}`, link])
    assert.match((await folder.run(["export", "news", file], { code: 2 })).stderr, /is in the data folder/);
  for (const time of ["new", "again"]) assert.equal((await folder.json("export", "news", `${folder.path}/news.car`))[0].events, 1, time);
});

test("a folder that is missing or empty is neither backed up nor called sound", async (t) => {
  const world = new World(t);
  const [folder, copy] = [world.folder(), world.folder()];
  for (const prepare of [() => {}, () => mkdirSync(folder.path)]) {
    prepare();
    for (const args of [["backup", copy.path], ["verify"]]) assert.match((await folder.run(args, { code: 1 })).stderr, /no data folder at/);
  }
  assert.deepEqual([readdirSync(folder.path), existsSync(copy.path)], [[], false]);
});
