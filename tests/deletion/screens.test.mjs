// Deleted and expired messages in `alder chat` and on the web page.
import assert from "node:assert/strict";
import { test } from "node:test";
import { direct, texts, town } from "../chat/people.mjs";
import { NO_TMUX, Terminal } from "../chat/terminal.mjs";
import { World } from "../support/alder.mjs";
import { entry, press, row, shows, showsEvents } from "../web/browser.mjs";
import { runScenarios, scenario, start } from "../web/scenarios.mjs";

test("in the terminal", { skip: NO_TMUX }, async (t) => {
  const { people: [alice, bob] } = await town(new World(t), 2);
  const [hers, his] = [new Terminal(alice, [bob.id]), new Terminal(bob, [alice.id])];
  await hers.shows(/No messages yet/);
  await hers.say("my password");
  await his.shows(/my password/);
  await his.say("/delete");
  await his.shows(/first choose the message/);
  await his.press("Up", "Enter");
  await his.shows(/only its author can delete/);
  await his.press("C-u");
  await his.say("really?");
  await hers.shows(/╭ me: my password\n.* really\?/);

  await hers.press("Up", "Up");
  await hers.say("/delete");
  for (const terminal of [hers, his]) assert.doesNotMatch(await terminal.shows(/╭ a message that is not here/), /password/);

  const topic = direct(alice, bob);
  await alice.publish(topic, ["for an hour"], "--ttl", "1h");
  await his.shows(/for an hour +60min left/);
  await his.say("/open @open/elsewhere");
  await his.shows(/No messages yet/);
  const [unread] = await alice.publish(topic, ["unread"]);
  await his.shows(/1 unread/);
  await alice.run(["delete", topic, unread]);
  await his.shows(/1 unread/, false);
  await alice.publish(topic, ["for a moment"], "--ttl", "3");
  await Promise.all([hers.shows(/for a moment +[123]s left/), his.shows(/1 unread/)]);
  await Promise.all([hers.shows(/for a moment/, false), his.shows(/1 unread/, false)]);
  assert.deepEqual(await texts(bob, topic), ["really?", "for an hour"]);
});

scenario("deleting and expiry", async (world) => {
  const [node, page] = await start(world);
  const other = await world.node("--peer", node.address);
  const topic = "@open/news";
  const [mine, second] = await node.publish(topic, ["my password", "second"]);
  const [theirs] = await other.publish(topic, ["really?"], "--header", `reply-to=${mine}`);
  await entry(page, "news").click();
  await showsEvents(page, ["my password", "second", "really?"]);
  const buttons = (cid) => row(page, cid).locator('[data-action="delete"]');
  assert.deepEqual([await buttons(mine).count(), await buttons(theirs).count()], [1, 0]);

  await row(page, second).press("Delete");
  await press(page.getByRole("dialog"), "Cancel");
  await row(page, mine).press("r");
  await row(page, mine).press("Enter");
  await press(page.locator(".panel"), "Delete");
  await press(page.getByRole("dialog"), "Delete");
  await showsEvents(page, ["second", "really?"]);
  await shows(page.getByText("my password"), []);
  await other.holds(topic, 2);
  assert.deepEqual(await texts(other, topic), ["second", "really?"]);

  await other.publish(topic, ["for a moment"], "--ttl", "4");
  await page.getByText(/^[12] seconds? left$/).waitFor();
  await shows(page.getByText("for a moment"), []);

  await page.getByRole("link", { name: "Peers" }).click();
  const unread = entry(page, "news").locator(".count");
  const [, , last] = await other.publish(topic, ["one", "two", "three"]);
  await shows(unread, ["3"]);
  await other.run(["delete", topic, theirs]);
  await other.run(["delete", topic, last]);
  await entry(page, "news").getByText(/: two$/).waitFor();
  await shows(unread, ["2"]);
});

runScenarios("on the page");
