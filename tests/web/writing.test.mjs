// What a user types reaches the people meant, once and in order, or comes back with the reason.
import assert from "node:assert/strict";
import { closedDesk } from "../support/desk.mjs";
import { until } from "../support/alder.mjs";
import { answer, composer, entry, HTTP, press, row, say, shows, showsEvents } from "./browser.mjs";
import { openPage, runScenarios, scenario, start } from "./scenarios.mjs";

const showsUnsent = (page, texts) => shows(page.locator(".unsent .text"), texts);
const showsStatus = (page, texts) => shows(page.locator(".unsent .status span"), texts);
const subject = (page) => page.getByRole("textbox", { name: "Subject" });
const textsOf = async (node, topic) => (await node.log(topic)).map(({ text }) => text);

async function anotherTab(page) {
  const tab = await page.context().newPage();
  await tab.goto(page.url());
  return tab;
}

scenario("a name with a space or a comma is one person", async (world) => {
  const [node, page] = await start(world);
  const ids = { me: await node.line("id") };
  for (const name of ["Mary", "Ann", "Mary Ann", "Mary, Ann"])
    await node.run(["contact", "add", name, (ids[name] = await world.folder().line("id"))]);
  const readers = async (topic) => (await node.show(topic)).descriptor.metadata.readers.peers.sort();

  await press(page, "New");
  await answer(page, { With: "Mary Ann", "Group name": "secret" });
  await page.getByRole("heading", { name: "secret" }).waitFor();
  assert.deepEqual(await readers("chat.group.secret"), [ids.me, ids["Mary Ann"]].sort());

  await press(page, "Create");
  await page.getByLabel("Access").selectOption("private");
  await answer(page, { Name: "plans", Members: "Mary, Ann" });
  await page.getByText('Write either "Mary, Ann" or "Mary", "Ann".').waitFor();
  await answer(page, { Members: '"Mary, Ann"' });
  await page.getByRole("heading", { name: "plans" }).waitFor();
  assert.deepEqual(await readers("plans"), [ids.me, ids["Mary, Ann"]].sort());
});

scenario("messages to a stalled node wait in view, and outlast tabs and a crash", async (world) => {
  const [node, page] = await start(world);
  await node.run(["topic", "join", "@open/square"]);
  await page.reload();
  await entry(page, "square").click();
  const tab = await anotherTab(page);
  await composer(tab).waitFor();

  await node.server.suspend();
  await say(page, "one");
  await say(page, "two");
  await showsUnsent(tab, ["one", "two"]);
  await say(tab, "one");
  await showsUnsent(page, ["one", "two", "one"]);
  const reloaded = page.reload();
  node.server.child.kill("SIGCONT");
  await reloaded;
  for (const each of [page, tab]) await showsEvents(each, ["one", "two", "one"]);
  await showsUnsent(page, []);
  assert.equal(await composer(page).inputValue(), "");

  // The node stores this one, and its answer is lost.
  await page.context().route(/square\/events/, (route) => route.fetch().then(() => route.abort(), () => route.abort()));
  await say(page, "three");
  await say(page, "four");
  await node.holds("square", 4);
  await node.server.stop("SIGKILL");
  await showsUnsent(tab, ["three", "four"]);
  await page.close();
  await tab.context().unrouteAll({ behavior: "ignoreErrors" });
  await node.node(["--http", node.ready.http]);
  await tab.getByRole("heading", { name: "Sign in to this node" }).waitFor();
  await tab.goto(node.ready.web);
  await entry(tab, "square").click();
  await showsEvents(tab, ["one", "two", "one", "three", "four"]);
  await showsUnsent(tab, []);
  assert.deepEqual(await textsOf(node, "square"), ["one", "two", "one", "three", "four"]);
});

scenario("five tabs on one node can all write", async (world) => {
  const [node, page] = await start(world);
  await node.run(["topic", "join", "@open/square"]);
  await page.reload();
  await entry(page, "square").click();
  const tabs = [page];
  while (tabs.length < 5) tabs.push(await anotherTab(page));
  const texts = tabs.map((_, i) => `tab ${i}`);
  for (const [i, tab] of tabs.entries()) {
    await say(tab, texts[i]);
    await showsEvents(tab, texts.slice(0, i + 1));
  }
  for (const tab of tabs) await showsEvents(tab, texts);
});

scenario("an ephemeral message whose answer is lost is not sent again", async (world) => {
  const [node, page] = await start(world);
  await node.run(["topic", "create", "passing", "--ephemeral"]);
  await page.reload();
  await entry(page, "passing").click();
  await page.route(/passing\/events/, (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await say(page, "once");
  await say(page, "after");
  await showsEvents(page, ["once", "after"]);
  await showsUnsent(page, ["once"]);
  await page.getByRole("alert").getByText("Not confirmed").waitFor();
  await press(page, "Discard");
  await showsUnsent(page, []);
});

scenario("requests wait for the publisher, and a refusal comes back even to a page that was closed", async (world) => {
  const { author, topic, root, open, close } = await closedDesk(world);
  await author.node(HTTP);
  const first = await openPage(world, author.ready.web);
  await entry(first, "desk").click();
  await say(first, "a");
  await row(first, root).hover();
  await press(first, "Reply");
  for (const text of ["spam b", "c", "spam d"]) await say(first, text);
  await first.reload();
  await showsUnsent(first, ["a", "spam b", "c", "spam d"]);
  await showsStatus(first, Array(4).fill("Waiting for a publisher"));
  assert.equal((await author.show(topic)).pending, 4);

  const [context, url] = [first.context(), first.url()];
  await first.close();
  await open("--peer", author.address);
  await until("every answer", async () => (await author.show(topic)).pending === 0);
  await close();
  const page = await context.newPage();
  await page.goto(url);
  await showsEvents(page, ["welcome", "a", "c"]);
  await showsUnsent(page, ["spam b", "spam d"]);
  await until("both reasons", async () => (await page.getByRole("alert").getByText(/refused the request: no spam here$/).count()) === 2);
  await entry(page, "desk").getByText("Not sent: spam b").waitFor();
  assert.equal((await author.show(topic)).pending, 0);

  await press(page.locator(".unsent li").first(), "Edit");
  assert.equal(await composer(page).inputValue(), "spam b");
  await shows(page.locator(".replying .words"), ["welcome"]);
  await press(page, "Edit");
  await page.getByText("First send or clear what you are writing.").waitFor();
  await press(page, "Discard");
  await say(page, "b");
  await say(page, "more spam");
  await showsStatus(page, Array(2).fill("Waiting for a publisher"));
  await open("--peer", author.address);
  await showsEvents(page, ["welcome", "a", "c", "b"]);
  await showsUnsent(page, ["more spam"]);
  await page.getByRole("alert").getByText("no spam here").waitFor();
  assert.equal((await author.log(topic)).at(-1).parent, root);
});

scenario("a draft keeps its reply, subject and identity", async (world) => {
  const [node, page] = await start(world);
  const work = await node.line("id", "new", "work");
  await node.run(["topic", "create", "forum", "--linking", "custom", "--allow", "work"]);
  await node.run(["topic", "create", "elsewhere"]);
  const question = await node.line("pub", "forum", "which port?");
  await page.reload();
  await entry(page, "forum").click();
  await row(page, question).hover();
  await press(page, "Reply");
  await press(page, "Add a subject");
  await subject(page).fill("ports/1");
  await page.getByLabel("Publish as").selectOption("work");
  await composer(page).fill("4817");

  await entry(page, "elsewhere").click();
  await shows(page.getByRole("heading", { level: 1 }), ["elsewhere"]);
  await shows(page.locator(".replying"), [""]);
  await entry(page, "forum").click();
  await shows(page.getByRole("heading", { level: 1 }), ["forum"]);
  await page.reload();
  await composer(page).press("Enter");
  await showsEvents(page, ["which port?", "4817"]);
  const { parent, subject: sent, author } = (await node.log("forum"))[1];
  assert.deepEqual([parent, sent, author], [question, "ports/1", work]);

  // An identity that loses its right is not swapped for another.
  await composer(page).fill("still at work");
  await node.run(["topic", "update", "forum", "--remove", "work"]);
  await page.reload();
  await composer(page).press("Enter");
  await shows(page.locator(".unsent .failed .text"), ["still at work"]);
  assert.deepEqual(await textsOf(node, "forum"), ["which port?", "4817"]);
});

runScenarios("writing on the web page");
