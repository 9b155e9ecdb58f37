// Files on the page, in a real browser.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { assertSame } from "../files/samples.mjs";
import { gateway } from "../gateway/support.mjs";
import { SOURCE, World, until } from "../support/alder.mjs";
import { NO_BROWSER, composer, entry, launch, openPage, press, row } from "./browser.mjs";

const TOPIC = "@open/files";
const [RATE, SECONDS] = [96_000, 250];

/** Uncompressed sound, in which a time is a place that the player has to ask for. */
function recording() {
  const bytes = Buffer.alloc(44 + RATE * SECONDS, 128);
  bytes.write("RIFF....WAVEfmt ");
  bytes.write("data", 36);
  const words = { 4: bytes.length - 8, 16: 16, 20: 0x10001, 24: RATE, 28: RATE, 32: 0x80001, 40: bytes.length - 44 };
  for (const [at, word] of Object.entries(words)) bytes.writeUInt32LE(word, Number(at));
  return bytes;
}

test("files on the page", { skip: NO_BROWSER }, async (t) => {
  const world = new World(t);
  const browser = await launch();
  world.onClose(() => browser.close());
  const node = await gateway(world);
  await node.folder.run(["token", "create"]); // From now on, nothing is served without signing in.
  const send = async (input, ...args) => (await node.folder.run(["pub", TOPIC, "--file", "-", ...args], { input })).lines[0];
  const clip = await send(recording(), "--type", "video/webm");
  const page = await openPage(browser, world, node.link);
  await entry(page, "files").click();

  await t.test("a video seeks by asking for a range", async () => {
    const starts = [];
    page.on("response", (answer) => answer.status() === 206 && starts.push(Number(answer.headers()["content-range"].match(/\d+/))));
    const video = row(page, clip).locator("video[src]");
    const seek = async (player, time) => {
      const next = (name) => new Promise((resolve, reject) => Object.assign(player, { [`on${name}`]: resolve, onerror: reject }));
      Object.assign(player, { preload: "metadata" }).load();
      await next("loadedmetadata");
      player.currentTime = time;
      await next("seeked");
      return [player.duration, player.currentTime];
    };
    assert.deepEqual(await video.evaluate(seek, SECONDS - 10), [SECONDS, SECONDS - 10]);
    await until("a range near the end", () => starts.some((start) => start > RATE * (SECONDS - 20)));
  });

  await t.test("a picture is attached, shown and saved", async () => {
    const path = join(SOURCE, "docs/web.png");
    await composer(page).fill("look");
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, "Attach a file")]);
    await chooser.setFiles(path);
    await until("the picture", () => page.locator(".file img").evaluate((picture) => picture.naturalWidth > 0));
    const { cid, text, file } = (await node.folder.log(TOPIC)).at(-1);
    assert.deepEqual([text, file.name, file.type], ["look", "web.png", "image/png"]);
    const [saved] = await Promise.all([page.waitForEvent("download"), press(row(page, cid), "Save")]);
    assert.equal(saved.suggestedFilename(), "web.png");
    assertSame(readFileSync(await saved.path()), readFileSync(path));
  });

  await t.test("a file that is opened does not run", async () => {
    const script = "<script>localStorage.setItem('ran', 1)</script>";
    const context = await browser.newContext();
    const tab = await context.newPage();
    for (const type of ["text/html", "image/svg+xml", "text/plain"]) {
      const body = type.endsWith("xml") ? `<svg xmlns="http://www.w3.org/2000/svg">${script}</svg>` : `<!doctype html>${script}`;
      const { url } = await node.ok(`/api/v1/files/${await send(body, "--type", type)}/link`, node.owner);
      const outcome = await tab.goto(`http://${node.http}${url}`).then(() => tab.evaluate("document.contentType"), () => "a download");
      assert.equal(outcome, /html|xml/.test(type) ? "a download" : type);
    }
    assert.deepEqual((await context.storageState()).origins, []);
    await context.close();
  });
});
