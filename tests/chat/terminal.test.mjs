import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { assertSame, sample } from "../files/samples.mjs";
import { awayTooLong } from "../offline/behind.mjs";
import { numbered, until, World } from "../support/alder.mjs";
import { direct, texts, town } from "./people.mjs";
import { NO_TMUX, Terminal } from "./terminal.mjs";

const CLEAN = { code: 0, stderr: "" };
const options = { skip: NO_TMUX };

test("two strangers converse with one command each", options, async (t) => {
  const world = new World(t);
  const [alice, bob] = [world.folder(), world.folder()];
  const his = new Terminal(bob, []);
  const [, id, address] = /alder chat (\w+) \\\s+--peer (\S+)/.exec(await his.shows(/--peer/)) ?? [];
  const hers = new Terminal(alice, [id, "--peer", address]);
  await hers.shows(/No messages yet/);
  await hers.say("hello, stranger");
  await his.shows(/~\w+ +hello, stranger/);
  await hers.shows(/me +hello, stranger +✓/);
  await his.say("/name alice");
  await his.shows(/alice +hello, stranger/);
  await his.shows(/here: alice/);

  await his.type("half a thou");
  await hers.shows(/is typing/);
  await hers.say("an interruption");
  assert.match(await his.shows(/an interruption/), /^> half a thou$/m);
  await his.press("Up", "Up");
  await his.shows(/answering alice/);
  await his.say("ght");
  await hers.shows(/╭ me: hello, stranger\n.* half a thought/);
  await hers.shows(/is typing/, false);
  const [first, , reply] = await alice.log(`chat.direct.me:${id}`);
  assert.deepEqual(reply.headers, { "reply-to": first.cid });

  await hers.say("/status at lunch");
  await his.shows(/here: alice \(at lunch\)/);
  assert.deepEqual(await hers.quit(), CLEAN);
  await his.shows(/nobody else here/);
  await his.say("are you still there?");
  await his.shows(/are you still there\? +○/);
  assert.match((await his.quit()).stderr, /stored here only/);
});

test("escape sequences in a message, a status or a name show as text", options, async (t) => {
  const { people: [mallory, bob] } = await town(new World(t), 2);
  const name = "\x1b[2J\x1b]2;x\x07";
  const group = `chat.group.${name}`;
  await mallory.run(["topic", "create", group, "--allow", bob.id]);
  await mallory.node();
  await mallory.run(["pub", group], { input: Buffer.from("\x1b]2;owned\x07\x1b[31mred\r\xc2\x9b\xe2\x80\xae\xff\0\n12:00 me  forged", "latin1") });
  const terminal = new Terminal(bob, []);
  const screen = await terminal.shows(/forged/);
  assert.ok(screen.includes(String.raw`\x1b]2;owned\x07\x1b[31mred\r\u009b\u202e\xff\x00`), screen);
  assert.ok(screen.includes(String.raw`#\x1b[2J\x1b]2;x\x07`), screen);
  assert.match(screen, /^ {12,}12:00 me {2}forged/m);

  await terminal.tmux("resize-window", "-x", "140", "-y", "24");
  const present = ["pub", "presence.me", "", "--header", "present=true", "--header", "lasts=60000", "--header", "status=\x1b[5m"];
  await until("the status", async () => (await mallory.run(present)) && (await terminal.screen()).includes(String.raw`(\x1b[5m)`));
  assert.doesNotMatch(await terminal.tmux("display-message", "-p", "#{pane_title}"), /^(owned|x)\n/);
  assert.deepEqual(await terminal.quit(), CLEAN);
});

test("the input line edits wide text, takes pastes whole and outlasts resizing", options, async (t) => {
  const { people: [alice, bob] } = await town(new World(t), 2);
  const terminal = new Terminal(alice, [bob.id]);
  await terminal.shows(/No messages yet/);
  await terminal.type("日本語 cafe\u0301 wrong");
  await terminal.press("C-w", "Left", "BSpace", "Home", "Right");
  await terminal.shows(/^> 日本語 caf$/m);
  assert.equal(await terminal.tmux("display-message", "-p", "#{cursor_x}"), "4\n");
  await terminal.type("🙂");
  for (const [columns, rows] of [[3, 2], [17, 4], [40, 10]]) await terminal.tmux("resize-window", "-x", `${columns}`, "-y", `${rows}`);
  await terminal.shows(/^(.*\n){8}─.*\n> 日🙂本語 caf\n$/);
  await terminal.press("Enter");
  await terminal.tmux("set-buffer", "two\nlines");
  await terminal.tmux("paste-buffer", "-p");
  await terminal.shows(/> two↵lines/);
  await terminal.press("Enter");
  await terminal.say("//slash");
  await terminal.say("/nonsense");
  await terminal.shows(/there is no \/nonsense/);
  assert.deepEqual(await terminal.quit(), CLEAN);
  assert.deepEqual(await texts(alice, direct(alice, bob)), ["日🙂本語 caf ", "two\nlines", "/slash"]);
});

test("unread conversations are counted until they are opened, and history scrolls back to its start", options, async (t) => {
  const { people: [alice, bob, carol] } = await town(new World(t), 3);
  await bob.run(["contact", "add", "alice", alice.id]);
  await bob.run(["contact", "add", "carol", carol.id]);
  await alice.publish(direct(alice, bob), numbered("line", 450));
  await bob.run(["sync", "chat.inbox.me"]);
  await bob.run(["sync", direct(alice, bob)]);
  const terminal = new Terminal(bob, ["alice"]);
  await terminal.shows(/line 449/);
  await until("the first line", async () => {
    await terminal.press("PPage", "PPage", "PPage", "PPage");
    return /line 0$/m.test(await terminal.screen());
  });
  await alice.run(["pub", direct(alice, bob), "the newest"]);
  await carol.publish(direct(carol, bob), ["psst", "over here"]);
  await terminal.shows(/carol +2 /);
  assert.match(await terminal.shows(/alice +1 /), /line 0$/m);
  await terminal.press("Escape");
  await terminal.shows(/the newest/);
  await terminal.press("Tab");
  await terminal.shows(/carol +psst/);
  await terminal.press("C-n");
  assert.doesNotMatch(await terminal.shows(/the newest/), /(carol|alice) +\d+ │/);
  assert.deepEqual(await terminal.quit(), CLEAN);
});

test("presence and typing lapse by themselves, and many keys send few signals", options, async (t) => {
  const { people: [alice, bob] } = await town(new World(t), 2);
  await alice.node();
  const typing = `typing.me:${bob.id}`;
  const signals = alice.start(["--json", "sub", typing]);
  await signals.waitForNote(/following/);
  const terminal = new Terminal(bob, [alice.id]);
  for (const [topic, header, shown] of /** @type {const} */ ([["presence.me", "present", /here: ~/], [typing, "typing", /is typing/]])) {
    const signal = ["pub", topic, "", "--header", `${header}=true`, "--header", "lasts=700"];
    await until(`${shown}`, async () => (await alice.run(signal)) && shown.test(await terminal.screen()));
    await terminal.shows(shown, false);
  }

  const start = performance.now();
  for (let i = 0; i < 20; i++) await terminal.press("x", "BSpace", "y");
  await terminal.shows(/> y{20}$/m);
  const his = () => signals.json.filter((each) => each.author === bob.id && each.headers.typing === "true");
  await signals.waitFor("a typing signal", () => his().length > 0);
  assert.ok(his().length <= 1 + (performance.now() - start) / 500, `${his().length} signals`);
  assert.deepEqual(await terminal.quit(), CLEAN);
});

test("a group is made, joined and talked in from the terminal", options, async (t) => {
  const { people: [alice, bob] } = await town(new World(t), 2);
  const [hers, his] = [new Terminal(alice, []), new Terminal(bob, [])];
  await hers.shows(/Others reach you/);
  await hers.say(`/group crew ${bob.id}`);
  await his.shows(/#crew by ~\w+ · private, 2 in all · here: /);
  await until("typing in the group", async () => {
    await his.type("a");
    return /is typing/.test(await hers.screen());
  });
  await his.press("C-u");
  await his.say("aye");
  await hers.shows(/~\w+ +aye/);
  await hers.say(`/remove ${bob.id}`);
  await his.shows(/you are not among its readers/);
  await his.say("wait");
  assert.match(await his.shows(/not sent/), /^> wait$/m);
  assert.deepEqual(await hers.quit(), CLEAN);
  assert.equal((await his.quit()).code, 0);
});

test("without a terminal, chat says what to use instead", async (t) => {
  assert.match((await new World(t).folder().run(["chat"], { code: 2 })).stderr, /needs a terminal/);
});

test("a chat goes on when a node takes its folder over, and can block and leave", options, async (t) => {
  const { people: [mallory, bob] } = await town(new World(t), 2);
  const terminal = new Terminal(bob, ["@open/lobby"]);
  await terminal.shows(/lobby · anyone can read this/);
  await bob.node();
  await terminal.say("anyone about?");
  await terminal.shows(/anyone about\? +✓/);
  await mallory.run(["pub", "@open/lobby", "buy my coins"]);
  await mallory.run(["pub", direct(mallory, bob), "buy them now"]);
  await terminal.shows(/Tab: 1 unread/);
  await terminal.shows(/buy my coins/);
  await terminal.press("Up");
  await terminal.say("/block");
  await terminal.shows(/buy my coins|unread/, false);
  assert.match(await bob.line("contact", "blocked"), new RegExp(mallory.id));
  await terminal.say("/leave");
  await terminal.shows(/Others reach you/);
  await terminal.say("/open bbo");
  await terminal.shows(/'bbo' is no contact/);
  assert.deepEqual(await terminal.quit(), CLEAN);
});

test("messages that were left behind get no tick, and a retained history shows where it starts", options, async (t) => {
  const { home, away, topic, outliveAnAge } = await awayTooLong(new World(t));
  const tall = { columns: 200, rows: 1600 };
  const retained = new Terminal(home, [topic], tall);
  await retained.shows(/^.*\n\s+─+ retention dropped earlier messages/);
  assert.deepEqual(await retained.quit(), CLEAN);

  await outliveAnAge();
  await away.run(["topic", "join", topic, "--retain", "all", "--offline"]);
  const gap = /me +one +\?\n.*two +\?\n.*three +\?\n\s+─+ retention dropped earlier messages/;
  const first = new Terminal(away, [topic], tall);
  await first.shows(/3 messages of yours left behind/);
  await first.shows(/me +one +\?\n.*two +\?\n.*three +\?\n/);
  await first.say("back");
  await first.shows(/back +✓/);
  await first.quit();
  const terminal = new Terminal(away, [topic], tall);
  await terminal.shows(gap);
  await terminal.say("in time");
  await terminal.shows(/in time +✓/);
  await away.run(["topic", "leave", topic]);
  await terminal.shows(/this node has left/);
  assert.equal((await terminal.quit()).code, 0);
});

test("a file is sent and saved", options, async (t) => {
  const world = new World(t);
  const [alice, bob] = [world.folder(), await world.node()];
  const { path, bytes } = sample(world, 2 << 20, "a photo.jpg");
  const hers = new Terminal(alice, [await bob.line("id"), "--peer", bob.address]);
  const his = new Terminal(bob, [await alice.line("id")]);
  await hers.shows(/No messages yet/);
  await hers.say(`/file ${path}`);
  await his.shows(/a photo\.jpg, 2\.0 MiB/);
  assert.match((await hers.quit()).stderr, /1 file is only here/);

  await his.press("Up");
  await his.say(`/save ${path}.copy`);
  await his.shows(/waiting for someone who has it/);
  await his.say("/cancel");
  await his.shows(/cancelled/);
  await alice.node();
  await his.press("Up");
  await his.say(`/save ${path}.copy`);
  await his.shows(/saved /);
  assertSame(readFileSync(`${path}.copy`), bytes);
  await his.press("Up");
  await his.say(`/save ${path}`);
  await his.shows(/exists; name a new file/);
});
