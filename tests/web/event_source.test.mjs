// A browser's own EventSource, through a refusal and a restart before its first event.
import assert from "node:assert/strict";
import { test } from "node:test";
import { gateway, topicPath } from "../gateway/support.mjs";
import { World, until } from "../support/alder.mjs";
import { NO_BROWSER, launch, openPage } from "./browser.mjs";

test("an EventSource misses nothing", { skip: NO_BROWSER }, async (t) => {
  const world = new World(t);
  const browser = await launch();
  world.onClose(() => browser.close());
  const node = await gateway(world, "[gateway]\nmax-subscriptions = 1\n");
  const path = topicPath("@open/news", "/events?from=now");
  await node.folder.publish("@open/news", ["before"]);
  await node.follow(path);

  const page = await openPage(browser, world, `http://${node.http}/health`);
  await page.evaluate((url) => {
    const source = (globalThis.source = Object.assign(new globalThis.EventSource(url), { texts: [], errors: 0 }));
    source.onmessage = ({ data }) => source.texts.push(JSON.parse(data).text);
    source.onerror = () => source.errors++;
  }, path);
  await until("the refusal", () => page.evaluate("source.errors"));
  assert.notEqual(await page.evaluate("source.readyState"), 2, "it has given up");
  await node.folder.publish("@open/news", ["while refused"]);
  await node.process.stop();
  await node.folder.publish("@open/news", ["while down"], "--offline");
  await node.folder.node(["--http", node.http]);
  await until("both events", () => page.evaluate("source.texts.length >= 2"));
  assert.deepEqual(await page.evaluate("source.texts"), ["while refused", "while down"]);
});
