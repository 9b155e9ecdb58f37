// Options that only the folder's host can put in force.
import assert from "node:assert/strict";
import { test } from "node:test";
import { World } from "../support/alder.mjs";
import { furnish } from "./support.mjs";

test("a limit that the running host does not have is refused, and nothing is published", async (t) => {
  const folder = await new World(t).node();
  const pub = ["pub", "@open/news", "hi"];
  assert.match((await folder.run([...pub, "--topic-quota", "1M"], { code: 2 })).stderr, /has no topic quota/);
  assert.match((await folder.run([...pub, "--fanout-on-write-limit", "5"], { code: 2 })).stderr, /has another fan-out limit/);
  await folder.run([...pub, "--fanout-on-write-limit", "64"]);
  assert.equal((await folder.log("news")).length, 1);
});

test("the host's own limit is no conflict, nor is the one in alder.ini that it overrode", async (t) => {
  const folder = furnish(new World(t).folder(), { "alder.ini": "topic-quota = 1M\n" });
  await folder.node(["--topic-quota", "2M"]);
  await folder.run(["pub", "@open/news", "hi"]);
  await folder.run(["pub", "@open/news", "hi", "--topic-quota", "2M"]);
  assert.match((await folder.run(["pub", "@open/news", "hi", "--topic-quota", "1M"], { code: 2 })).stderr, /has another topic quota/);
});
