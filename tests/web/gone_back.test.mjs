import { cpSync, rmSync } from "node:fs";
import { numbered } from "../support/alder.mjs";
import { entry, HTTP, shows, showsEvents } from "./browser.mjs";
import { openPage, runScenarios, scenario } from "./scenarios.mjs";

scenario("a read mark hides nothing that is new after the folder has gone back", async (world) => {
  const node = world.folder();
  node.args = ["--offline"];
  await node.run(["id"]);
  await node.run(["id", "new", "other"]);
  const publish = (/** @type {string[]} */ texts) => node.publish("t", texts, "--as", "other");
  await publish(["old"]);
  cpSync(node.path, `${node.path}-copy`, { recursive: true });
  await publish(numbered("lost", 3));
  const server = await node.node(HTTP);
  const page = await openPage(world, node.ready.web);
  await entry(page, "t").getByRole("img", { name: "4 unread" }).click();
  await showsEvents(page, ["old", ...numbered("lost", 3)]);
  await shows(page.locator(".count"), []);
  await page.goto("about:blank");
  await server.stop();

  rmSync(node.path, { recursive: true });
  cpSync(`${node.path}-copy`, node.path, { recursive: true });
  await publish(numbered("new", 5));
  await node.node(["--http", node.ready.http]);
  await page.goto(node.ready.web);
  await shows(page.locator(".count"), ["5"]);
});

runScenarios("the web page, on a folder that has gone back");
