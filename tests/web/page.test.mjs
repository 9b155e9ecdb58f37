import assert from "node:assert/strict";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { awayTooLong } from "../offline/behind.mjs";
import { numbered, until } from "../support/alder.mjs";
import { answer, composer, entry, fact, focusesOn, HTTP, PHONE } from "./browser.mjs";
import { press, row, say, shows, showsEvents } from "./browser.mjs";
import { openPage, runScenarios, scenario, start } from "./scenarios.mjs";

const MARKUP = `<img src=x onerror="document.title='run'"><b>&amp;`;

scenario("two pages on two nodes converse", async (world) => {
  const [[ann, annPage], [bob, bobPage]] = await Promise.all([start(world), start(world)]);
  const [annId, bobId] = await Promise.all([ann.line("id"), bob.line("id")]);

  await annPage.getByRole("link", { name: "Peers" }).click();
  assert.ok(!annPage.url().includes("key="));
  await press(annPage, "Connect to a node");
  await answer(annPage, { Address: bob.address });
  await annPage.locator("li", { hasText: bob.address }).getByText("Outbound").waitFor();
  await press(annPage, "Add a contact");
  await answer(annPage, { Name: "bob", "Peer id": "12D3" });
  await annPage
    .getByRole("dialog")
    .getByRole("alert")
    .getByText(/peer id/)
    .waitFor();
  await answer(annPage, { "Peer id": ` ${bobId} ` });
  await press(annPage, "New");
  await answer(annPage, { With: "bob" });
  await annPage.getByText("No messages yet").waitFor();
  await say(annPage, "lunch?");
  await say(annPage, "at one");

  // Bob has never heard of Ann.
  const stranger = entry(bobPage, `…${annId.slice(-8)}`);
  await stranger.getByRole("img", { name: "2 unread" }).click();
  await showsEvents(bobPage, ["lunch?", "at one"]);
  await shows(bobPage.locator(".count"), []);
  await press(bobPage, "Rules and state");
  await press(bobPage, "Add as contact");
  await answer(bobPage, { Name: "ann" });
  await bobPage.getByRole("region", { name: "Conversations" }).getByText("ann", { exact: true }).waitFor();
  await bobPage.locator(".events").getByText("lunch?").hover();
  await press(bobPage, "Reply");
  await annPage.getByText("Here now").waitFor();
  await until("Bob to be seen typing", async () => {
    await composer(bobPage).press("g");
    return annPage.getByText("bob is typing…").isVisible();
  });
  await say(bobPage, "gladly");
  await showsEvents(annPage, ["lunch?", "at one", "gladly"]);
  await shows(annPage.locator(".quote .words"), ["lunch?"]);

  await press(annPage, "New");
  await answer(annPage, { With: "bob", "Group name": "picnic" });
  await annPage.getByRole("heading", { name: "picnic" }).waitFor();
  await say(annPage, "who brings what?");
  await say(annPage, "and when?");
  await entry(bobPage, "picnic").click();
  await showsEvents(bobPage, ["who brings what?", "and when?"]);
  await press(annPage, "Tree");
  await bobPage.locator(".events").getByText("who brings what?").hover();
  await press(bobPage, "Reply");
  await say(bobPage, "bread");
  await showsEvents(annPage, ["who brings what?", "and when?", "bread"]);
  const [question, , reply] = await ann.log("chat.group.picnic");
  assert.equal(await annPage.locator(".graph .edge").count(), 1);
  assert.equal(await annPage.locator(`.edge[data-child="${reply.cid}"]`).getAttribute("data-parent"), question.cid);
});

scenario("markup stays text, and details and rules are true", async (world) => {
  const [node, page] = await start(world);
  await press(page, "Create");
  await page.getByLabel("Access").selectOption("asking");
  await answer(page, { Name: MARKUP });
  await shows(page.getByRole("heading", { level: 1 }), [MARKUP]);
  await press(page, "Add a subject");
  await page.getByRole("textbox", { name: "Subject" }).fill(MARKUP);
  await say(page, MARKUP);
  await showsEvents(page, [MARKUP]);
  await shows(page.locator(".events .subject"), [MARKUP]);

  const asker = await node.line("id", "new", "asker");
  const asked = await node.line("pub", MARKUP, "a\x1b[2J\u202eb", "--as", "asker", "--header", `<i>=${MARKUP}`);
  const bytes = Buffer.from([0xff, 0x00, 0xfe, 0x80]);
  const [binary] = (await node.run(["pub", MARKUP], { input: bytes })).lines;
  await showsEvents(page, [MARKUP, "a␛[2J\ufffdb", "4 B that are not text"]);
  await press(page, "Tree");
  await row(page, asked).click();
  await shows(fact(page, "Author").locator("code"), [asker]);
  await shows(fact(page, "Publisher").locator("code"), [await node.line("id")]);
  await shows(fact(page, "CID").locator("code"), [asked, (await node.log(MARKUP))[1].seal]);
  await shows(fact(page, "Signed by"), ["You"]);
  await shows(fact(page, "<i>"), [MARKUP]);
  assert.equal(await page.locator("main :is(img, b, i), #lists :is(img, b, i)").count(), 0);
  assert.equal(await page.title(), "alder");

  await row(page, binary).click();
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Save")]);
  assert.deepEqual(readFileSync(await download.path()), bytes);
  await press(page, "Rules and state");
  await shows(fact(page, "Who publishes"), ["You"]);
  await shows(fact(page, "Who may ask"), ["Anyone"]);
  await node.run(["topic", "update", MARKUP, "--requests", "none"]);
  await shows(fact(page, "Who may ask"), ["Nobody"]);
});

scenario("forks and withdrawals show as they happen", async (world) => {
  const [owner, copy] = [world.folder(), world.folder()];
  await owner.run(["id", "new", "guest"]);
  await owner.run(["--offline", "topic", "create", "ledger", "--allow", "guest"]);
  await owner.run(["--offline", "pub", "ledger", "opening"]);
  cpSync(owner.path, copy.path, { recursive: true });
  await owner.run(["--offline", "pub", "ledger", "kept"]);
  await copy.run(["--offline", "topic", "update", "ledger", "--remove", "guest"]);
  const unheard = await owner.line("--offline", "pub", "ledger", "unheard", "--as", "guest");
  const apart = await copy.line("--offline", "pub", "ledger", "apart");
  const archive = join(world.path, "ledger.car");
  await copy.run(["export", "ledger", archive]);

  await owner.node(HTTP);
  const page = await openPage(world, owner.ready.web);
  await entry(page, "ledger").click();
  await showsEvents(page, ["opening", "kept", "unheard"]);
  await shows(page.locator(".badge"), []);
  await owner.run(["import", archive]);
  for (const next of [() => press(page, "Tree"), () => page.reload(), () => {}]) {
    await showsEvents(page, ["opening", "kept", "unheard", "apart"]);
    await shows(page.locator(".badge"), ["Withdrawn", "Fork"]);
    await shows(row(page, unheard).locator(".badge"), ["Withdrawn"]);
    await shows(row(page, apart).locator(".badge"), ["Fork"]);
    await next();
  }
  await page.getByText("This history has forked").waitFor();
  assert.equal(await page.locator(".dot.withdrawn").count(), 1);
  await owner.run(["topic", "update", "ledger", "--allow", "guest"]);
  await shows(page.locator(".badge"), ["Fork"]);
});

scenario("a topic with nothing to show says why", async (world) => {
  const [node, page] = await start(world);
  const reason = page.locator(".empty h2");
  const absent = await world.folder().line("id");
  await node.run(["topic", "join", `@${absent}/distant`]);
  await node.run(["topic", "create", "passing", "--ephemeral"]);
  await page.reload();
  await entry(page, "distant").click();
  await shows(reason, ["Looking for a member"]);
  assert.equal(await composer(page).count(), 0);
  await press(page, "Rules and state");
  await press(page, "Invite");
  await shows(page.locator("dialog code"), [await node.line("topic", "invite", "distant")]);
  await answer(page, {});

  await entry(page, "passing").click();
  await shows(reason, ["Listening"]);
  await say(page, "now");
  await say(page, "and gone");
  await showsEvents(page, ["now", "and gone"]);
  await press(page, "Rules and state");
  await press(page, "Leave");
  await answer(page, {});
  await page.getByText("This node is not a member").waitFor();
  await page.reload();
  await shows(reason, ["Listening"]);
  assert.equal((await node.show("passing")).joined, false);
});

scenario("what retention dropped, and what it left behind, is said", async (world) => {
  const { away, outliveAnAge } = await awayTooLong(world);
  await outliveAnAge();
  await away.node(HTTP);
  const page = await openPage(world, away.ready.web);
  await entry(page, "sensors").click();
  await shows(page.locator(".activity"), ["3 events left behind, too old for the others to take"]);
  await page.getByText("Retention has dropped the events before").waitFor();
});

scenario("a long history is walked by keyboard through a bounded window", async (world) => {
  const [node, page] = await start(world);
  const held = () => page.locator(".events .text").allTextContents();
  await node.run(["id", "new", "other"]);
  await node.run(["topic", "create", "long", "--linking", "custom", "--allow", "other"]);
  const cids = await node.publish("long", numbered("line", 3000));
  await node.run(["pub", "long", "answer", "--parent", cids[1500]]);
  await entry(page, "long").getByText("answer").waitFor();
  await page.keyboard.type("/lon\n");
  await page.locator(".events").getByText("answer").waitFor();
  await page.keyboard.press("ArrowUp");
  await focusesOn(page, "answer");
  await page.keyboard.press("p");
  await focusesOn(page, "line 1500");

  // Each step must land ten lines up, also where a page is added above and rows are dropped below.
  for (let line = 1490; line >= 1280; line -= 10) {
    await page.locator(".events").getByText(`line ${line}`, { exact: true }).waitFor();
    await page.keyboard.press("PageUp");
    await focusesOn(page, `line ${line}`);
  }
  const texts = await held();
  const first = Number(texts[0].slice("line ".length));
  assert.deepEqual(texts, numbered("line", 3000).slice(first, first + 240));

  // Found and measured in one step, since a redraw may replace the row; and within the list, which a notice may move.
  const place = () =>
    page.locator(".events").evaluate((list) => list.querySelector("li:focus").getBoundingClientRect().top - list.getBoundingClientRect().top);
  const before = await place();
  await node.publish("long", numbered("flood", 2000), "--as", "other");
  await entry(page, "long").getByRole("img", { name: "2000 unread" }).waitFor();
  await focusesOn(page, "line 1280");
  const moved = (await place()) - before;
  assert.ok(Math.abs(moved) <= 2, `the row moved by ${moved} px`);

  await page.keyboard.press("Home");
  await focusesOn(page, "line 0");
  await page.keyboard.press("Enter");
  await shows(page.locator(".payload"), ["line 0"]);
  await page.keyboard.press("Escape");
  await page.keyboard.press("End");
  await focusesOn(page, "flood 1999");
  await page.keyboard.type("rnoted\n");
  await shows(page.locator(".events li:last-child :is(.words, .text)"), ["flood 1999", "noted"]);
  await node.publish("long", numbered("more", 2000));
  await until("the last line in view", async () => (await held()).at(-1) === "more 1999");
  const last = await held();
  assert.ok(last.length <= 240);
  assert.deepEqual(last, numbered("more", 2000).slice(-last.length));
});

scenario("on a phone, a guest loses nothing when the node restarts, and a stale link says so", async (world) => {
  const node = await world.node(...HTTP);
  const staleLink = node.ready.web;
  await node.run(["topic", "create", "owned"]);
  const page = await openPage(world, new URL(staleLink).origin, { ...PHONE, colorScheme: "dark" });
  await page.getByText("You see open topics only").waitFor();
  await press(page, "Join");
  await answer(page, { Topic: "square" });
  const unbroken = "w".repeat(300);
  await say(page, unbroken);
  await showsEvents(page, [unbroken]);
  const overflows = (element) => element.scrollWidth > element.clientWidth;
  for (const part of ["html", ".events", ".events .text"])
    assert.equal(await page.locator(part).evaluate(overflows), false);
  assert.equal(
    await page.locator("body").evaluate((body) => getComputedStyle(body).backgroundColor),
    "rgb(22, 26, 24)",
  );

  await node.server.stop();
  await page.getByText("Reconnecting").waitFor();
  await say(page, "written in the dark");
  await shows(page.locator(".unsent .text"), ["written in the dark"]);
  await shows(page.locator(".unsent .status"), ["Not sent yet, and tried again until it is: The node does not answer."]);
  await node.run(["--offline", "pub", "square", "meanwhile"]);
  await node.node(["--http", node.ready.http]);
  await shows(page.locator("#connection"), [""]);
  await showsEvents(page, [unbroken, "meanwhile", "written in the dark"]);
  await page.getByRole("link", { name: "Back to the list" }).tap();
  await shows(page.locator("#lists .title"), ["square"]);

  await page.goto(staleLink);
  await page.getByRole("heading", { name: "Sign in to this node" }).waitFor();
  await page.goto(node.ready.web);
  await entry(page, "owned").waitFor();
  await shows(page.locator("#lists .title"), ["owned", "square"]);
});

runScenarios("the web page");
