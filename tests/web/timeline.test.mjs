// The page's window on a topic, against a real gateway and with no browser.
import assert from "node:assert/strict";
import test from "node:test";
import { Timeline } from "../../src/gateway/web/timeline.js";
import { numbered, World } from "../support/alder.mjs";
import { gateway } from "../gateway/support.mjs";

test("a reload that waited behind a jump leaves the window where it jumped to", async (t) => {
  const node = await gateway(new World(t));
  await node.folder.publish("@open/long", numbered("line", 1000));
  // What a browser would supply: storage, and the address that a relative one starts from.
  const { fetch } = globalThis;
  Object.assign(globalThis, {
    localStorage: { getItem: () => null },
    fetch: (path, options) => fetch(`http://${node.http}/${path}`, options),
  });
  const timeline = new Timeline("@open/long");
  await timeline.showNewest();
  for (const reading of [timeline.events[0], null]) {
    await Promise.all([timeline.showOldest(), timeline.reload(reading)]);
    assert.equal(timeline.events[0].text, "line 0");
  }
  await Promise.all([timeline.showNewest(), timeline.reload(timeline.events[0])]);
  assert.equal(timeline.events.at(-1).text, "line 999");
});
