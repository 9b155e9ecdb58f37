// An accent means the same joined to its letter or after it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { offlineFolder } from "../support/alder.mjs";

const FORMS = ["caf\u00e9", "cafe\u0301"];
const [JOINED, APART] = FORMS;

test("a filter matches subjects in either form, which stay as they were written", async (t) => {
  const folder = offlineFolder(t);
  for (const form of [...FORMS, "cafe"]) await folder.run(["pub", "@open/menu", "x", "--subject", `${form}/1`]);
  const subjects = async (/** @type {string} */ filter) => (await folder.json("log", "menu", "--filter", filter)).map((event) => event.subject);
  for (const form of FORMS) assert.deepEqual(await subjects(`${form}/*`), [`${JOINED}/1`, `${APART}/1`]);
  assert.deepEqual(await subjects("cafe*/1"), ["cafe/1"]);
});

test("a template gives one subject and one bucket for either form of a name or a value", async (t) => {
  const folder = offlineFolder(t);
  const template = (/** @type {string} */ form) => ["--template", `${form}/{${form}}/{hash}`, "--hash", `${form}:1000`];
  for (const inTemplate of FORMS) {
    for (const inPayload of FORMS) await folder.run(["pub", "@open/menu", JSON.stringify({ [inPayload]: inPayload }), ...template(inTemplate)]);
  }
  const subjects = (await folder.json("log", "menu", ...template(JOINED), "--where", `${APART}=${APART}`)).map((event) => event.subject);
  assert.match(subjects[0], new RegExp(`^${JOINED}/${JOINED}/\\d{3}$`));
  assert.deepEqual(subjects, Array(4).fill(subjects[0]));
});

test("a group goes on under either form, also one that is stored with its accent apart", async (t) => {
  const folder = offlineFolder(t);
  await folder.publish("@open/menu", ["1", "2", "3", "4"]);
  const next = (/** @type {string} */ group) => folder.line("sub", "menu", "--group", group, "--count", "1");
  assert.deepEqual([await next(APART), await next(JOINED)], ["1", "2"]);
  const [joined, apart] = FORMS.map((form) => Buffer.from(form).toString("hex"));
  execFileSync("sqlite3", [join(folder.path, "alder.db"), `UPDATE cursor_groups SET k = CAST(x'${apart}' || substr(k, ${joined.length / 2 + 1}) AS BLOB)`]);
  assert.deepEqual([await next(JOINED), await next(APART)], ["3", "4"]);
  assert.deepEqual((await folder.json("group", "list")).map(({ group }) => group), [APART]);
  await folder.run(["group", "delete", JOINED]);
  assert.deepEqual(await folder.json("group", "list"), []);
});

test("a topic's name loses no letter", async (t) => {
  const folder = offlineFolder(t);
  assert.ok((await folder.line("topic", "create", "\uac00\u11a7")).endsWith("/\uac00\u11a7"));
});
