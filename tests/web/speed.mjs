// Times the page on a long history: node tests/web/speed.mjs [EVENTS]
import { numbered, World } from "../support/alder.mjs";
import { entry, HTTP, launch, openPage } from "./browser.mjs";

const EVENTS = Number(process.argv[2] ?? 100_000);
const ROUNDS = 5;

const lines = (prefix) => numbered(`${"some words ".repeat(16)}${prefix}`, EVENTS);

/** In the page: milliseconds from a click or a key until a frame has been drawn that matches the selector. */
async function timeInPage({ click, key, selector, ending }) {
  const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const start = performance.now();
  if (click) document.querySelector(click).click();
  if (key)
    document
      .querySelector(".events li[tabindex='0']")
      .dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  while (!document.querySelector(selector)?.textContent.endsWith(ending)) await frame();
  await frame();
  return performance.now() - start;
}

const atEnd = (prefix, layout = "thread") => ({
  selector: `.${layout} li:last-child .text`,
  ending: `${prefix} ${EVENTS - 1}`,
});
const STEPS = {
  "open the topic": { click: "#lists a", ...atEnd("old") },
  "go to the oldest event": { key: "Home", selector: ".thread li:first-child .text", ending: "old 0" },
  "go to the newest event": { key: "End", ...atEnd("old") },
  "switch to the tree": { key: "t", ...atEnd("old", "tree") },
  "switch to the thread": { key: "t", ...atEnd("old") },
  "leave the topic": { click: "#account a", selector: "h1", ending: "Peers" },
};

function report(name, rounds) {
  const sorted = (figure) => rounds.map((round) => round[figure]).sort((a, b) => a - b);
  const median = (figure) => sorted(figure)[rounds.length >> 1].toFixed(0);
  console.log(`${name}: ${median("waitMs")} ms, with ${median("cpuMs")} ms of CPU on the page's thread`);
}

const world = new World();
const browser = await launch();
try {
  const node = await world.node(...HTTP);
  await node.publish("@open/long", lines("old"));
  const page = await openPage(browser, world, node.ready.web);
  await entry(page, "long").waitFor();
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  const busyMs = async () =>
    (await session.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value * 1000;
  const timed = async (step) => {
    const before = await busyMs();
    return { waitMs: await page.evaluate(timeInPage, step), cpuMs: (await busyMs()) - before };
  };
  const times = Object.fromEntries(Object.keys(STEPS).map((name) => [name, []]));
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, step] of Object.entries(STEPS)) times[name].push(await timed(step));
  }
  for (const [name, all] of Object.entries(times)) report(name, all);

  await timed(STEPS["open the topic"]);
  const [flood] = await Promise.all([timed(atEnd("new")), node.publish("@open/long", lines("new"))]);
  report(`publish and follow ${EVENTS} more`, [flood]);
  await session.send("HeapProfiler.collectGarbage");
  console.log(
    `script heap afterwards: ${((await session.send("Runtime.getHeapUsage")).usedSize / 2 ** 20).toFixed(1)} MiB`,
  );
} finally {
  await world.close();
  await browser.close();
}
