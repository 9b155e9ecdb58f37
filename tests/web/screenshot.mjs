// Stages an invented conversation on two nodes and takes its picture: node tests/web/screenshot.mjs docs/web.png
import { World } from "../support/alder.mjs";
import { entry, HTTP, launch, openPage } from "./browser.mjs";

const FRIENDS = ["ines", "omar", "tove"];

/** Who, what, and which earlier line it answers. */
const SURVEY = [
  ["ines", "The gauge at the weir reads 1.84 m. That is up 30 cm since dawn."],
  ["omar", "No signal at the upper ford, so I am logging offline. It syncs when I pass the hut."],
  ["me", "Is the footbridge still clear?", 0],
  ["tove", "Two otter tracks below the mill, both fresh."],
  ["ines", "Clear, but the far bank is soft. Keep to the boards.", 2],
  ["omar", "Heading upstream or down?", 3],
  ["tove", "Upstream, towards the alders.", 5],
  ["me", "Then I will move the camera there. Meet at the hut at four?", 6],
];

async function stage(world) {
  const [home, away] = [world.folder(), world.folder()];
  await away.node();
  await home.node([...HTTP, "--peer", away.address]);
  const me = await home.line("id");
  for (const name of FRIENDS) await home.run(["contact", "add", name, await away.line("id", "new", name)]);
  const members = FRIENDS.flatMap((name) => ["--reader", name, "--allow", name]);
  const group = await home.line("topic", "create", "chat.group.river-survey", "--linking", "custom", ...members);
  await home.run(["topic", "create", "gauges"]);
  await home.run(["pub", "gauges", "weir 1.84 m"]);
  await home.run(["pub", "@open/weather", "Rain easing by noon"]);
  for (const [name, text] of [
    ["tove", "I have the spare batteries"],
    ["omar", "Photos are on their way"],
  ]) {
    await home.run(["topic", "join", `chat.direct.me:${name}`]);
    await away.run(["pub", `chat.direct.${name}:${me}`, text, "--as", name, "--wait", "1"]);
  }
  await away.run(["sync", group]);
  const cids = [];
  for (const [name, text, answers] of SURVEY) {
    const parent = answers === undefined ? [] : ["--parent", cids[answers]];
    cids.push(await (name === "me" ? home : away).line("pub", group, text, "--as", name, "--wait", "1", ...parent));
  }
  return home;
}

const [output] = process.argv.slice(2);
if (!output) throw new Error("name the PNG file to write");
const world = new World();
const browser = await launch();
try {
  const home = await stage(world);
  const page = await openPage(browser, world, home.ready.web, { viewport: { width: 1000, height: 720 } });
  await entry(page, "river-survey").click();
  await page.getByText("Stored by").waitFor();
  await entry(page, "river-survey").locator(".count").waitFor({ state: "detached" });
  await page.mouse.move(0, 0);
  await page.screenshot({ path: output });
} finally {
  await world.close();
  await browser.close();
}
