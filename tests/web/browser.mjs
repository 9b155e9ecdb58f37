// Real Chromium on the pages of real nodes. A page's script errors and policy violations fail its test.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { chromium } from "playwright-core";
import { until } from "../support/alder.mjs";

const CHROMIUM = (process.env.PATH ?? "")
  .split(delimiter)
  .flatMap((folder) => ["chromium", "chromium-browser"].map((name) => join(folder, name)))
  .find(existsSync);

/** For a test's `skip` option. */
export const NO_BROWSER = !CHROMIUM && "there is no chromium on PATH";
const DESKTOP = { viewport: { width: 1280, height: 800 } };
export const PHONE = { viewport: { width: 360, height: 720 }, isMobile: true, hasTouch: true };
export const HTTP = ["--http", "127.0.0.1:0"];

/** Only a bound on a test that is already failing. */
const PATIENCE_MS = 60_000;

export function launch() {
  const loopbackOnly = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
  return chromium.launch({
    executablePath: CHROMIUM,
    args: ["--disable-gpu", "--disable-quic", "--disable-sync", loopbackOnly],
  });
}

/** Opens a link in a browser profile of its own, which ends with the world. */
export async function openPage(browser, world, link, device = DESKTOP) {
  const context = await browser.newContext({ locale: "en-GB", timezoneId: "UTC", ...device });
  context.setDefaultTimeout(PATIENCE_MS);
  const faults = [];
  context.on("weberror", (error) => faults.push(error.error().stack));
  context.on("console", (line) => /Content Security Policy/i.test(line.text()) && faults.push(line.text()));
  context.on(
    "request",
    (request) => new URL(request.url()).origin === new URL(link).origin || faults.push(request.url()),
  );
  world.onClose(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  const page = await context.newPage();
  await page.goto(link);
  return page;
}

export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
export const entry = (page, title) => page.locator("#lists a").filter({ has: page.getByText(title, { exact: true }) });
export const row = (page, cid) => page.locator(`li[data-cid="${cid}"]`);
export const composer = (page) => page.getByRole("textbox", { name: "Message" });
export const fact = (page, term) => page.locator(`.facts > div:has(> dt:text-is("${term}")) dd`);

export async function say(page, text) {
  await composer(page).fill(text);
  await composer(page).press("Enter");
}

/** Fills the open dialog's fields, by label, and submits it. */
export async function answer(page, values) {
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(values)) await dialog.getByLabel(label, { exact: true }).fill(value);
  await dialog.locator(".primary").click();
}

/** Waits until the elements' texts are exactly these. */
export async function shows(locator, expected) {
  let texts;
  const matches = async () => isDeepStrictEqual((texts = await locator.allTextContents()), expected);
  await until(() => `${JSON.stringify(expected)} in ${locator}, not ${JSON.stringify(texts)}`, matches, PATIENCE_MS);
}

export const showsEvents = (page, expected) => shows(page.locator(".events .text"), expected);
export const focusesOn = (page, text) => shows(page.locator("li:focus .text"), [text]);
