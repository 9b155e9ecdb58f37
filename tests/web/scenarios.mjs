// A test file's scenarios share one browser, and each has a world of its own.
import test from "node:test";
import { World } from "../support/alder.mjs";
import { HTTP, launch, NO_BROWSER, openPage as openPageIn } from "./browser.mjs";

let browser;
const scenarios = [];

export const scenario = (name, run) => scenarios.push({ name, run });
export const openPage = (world, link, device) => openPageIn(browser, world, link, device);

/** A node, and a signed-in page on it. */
export async function start(world, device) {
  const node = await world.node(...HTTP);
  return [node, await openPage(world, node.ready.web, device)];
}

export function runScenarios(title) {
  test(title, { skip: NO_BROWSER, concurrency: 2 }, async (t) => {
    browser = await launch();
    try {
      await Promise.all(
        scenarios.map(({ name, run }) => t.test(name, { timeout: 240_000 }, (each) => run(new World(each)))),
      );
    } finally {
      await browser.close();
    }
  });
}
