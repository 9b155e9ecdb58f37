import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { pathToFileURL } from "node:url";

import { World } from "../support/alder.mjs";

const SMALL = ["--nodes", "12", "--events", "20", "--warmup", "5", "--duration", "10"];
const CHROMIUM = "/usr/bin/chromium";

test("a seed repeats its run, and no data folder is made", async (t) => {
  const folder = new World(t).folder();
  const [first] = await folder.json("sim", ...SMALL, "--seed", "7");
  assert.equal(first.held, true);
  assert.equal(first.deliveries, 12 * 25);
  assert.equal(first.plan.duration, 10000);
  assert.deepEqual(await folder.json(...first.command.split(" ").slice(1)), [first]);
  assert.notEqual((await folder.json("sim", ...SMALL, "--seed", "8"))[0].bytes, first.bytes);
  assert.ok(!existsSync(folder.path));
});

test("a broken promise exits 3 with the command that repeats it", async (t) => {
  const args = ["sim", "reunion", "--history", "0", "--patience", "0"];
  const { stdout, stderr } = await new World(t).folder().run(args, { code: 3 });
  assert.match(stdout, /coverage +50%/);
  assert.match(stdout, /gets every event +BROKEN/);
  assert.match(stdout, /no Noise encryption/);
  assert.match(stderr, /holds \d+ of the 10 events.*alder sim reunion --history 0 --patience 0/);
});

test("what cannot be run is refused at once, with the cause", async (t) => {
  const folder = new World(t).folder();
  /** @type {[string[], number, RegExp][]} */
  const cases = [
    [["scale-up"], 2, /no scenario is called "scale-up"; there are basic, /],
    [["--nodes", "0"], 2, /nodes is 0, and must be from 1 to 100000/],
    [["--nodes", "100001"], 2, /nodes is 100001/],
    [["--nodes", "5", "--members", "6"], 2, /members is 6, and must be from 0 to 5/],
    [["--churn", "0.1"], 2, /not a whole percentage, such as 10 or 10%/],
    [["pulsarcast", "--publishers", "1"], 2, /publishers must be 0: in the pulsarcast workload/],
    [["--history", "5", "--members", "6"], 2, /members must be 0: with a history/],
    [["--silent", "60%", "--flooding", "41 %"], 2, /silent, withholding and flooding is 101/],
    [["scale", "--report", "/no/such/folder/run.html"], 1, /cannot write .*No such file/],
  ];
  for (const [args, code, cause] of cases) assert.match((await folder.run(["sim", ...args], { code })).stderr, cause);
  await folder.run(["sim", "--nodes", "1", "--silent", "60", "--flooding", "40"]);
});

test("the report draws every chart, fetches nothing, and fits a phone", async (t) => {
  if (!existsSync(CHROMIUM)) return t.skip("there is no Chromium");
  const world = new World(t);
  const path = join(world.path, "run.html");
  await world.folder().run(["sim", ...SMALL, "--report", path]);
  const { chromium } = await import("playwright-core");
  const browser = await chromium.launch({ executablePath: CHROMIUM });
  world.onClose(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 360, height: 700 } });
  /** @type {string[]} */
  const heard = [];
  page.on("console", (message) => heard.push(message.text()));
  page.on("request", (request) => heard.push(request.url()));
  await page.goto(pathToFileURL(path).href);
  assert.deepEqual(heard, [page.url()]);
  assert.equal(await page.textContent("h1"), "12 simulated alder nodes: no promise was broken");
  for (const name of ["Delivery over time", "Latency distribution", "Load per node", "Broadcast tree"])
    assert.ok(await page.getByRole("img", { name }).isVisible(), name);
  assert.match((await page.textContent(".tree figcaption")) ?? "", /reaches 11 other members/);
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 360);
});
