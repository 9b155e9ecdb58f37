// A name means one person, or is refused.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { until, World } from "../support/alder.mjs";
import { NO_TMUX, Terminal } from "./terminal.mjs";

test("/group, /add and /remove take names with spaces and commas", { skip: NO_TMUX }, async (t) => {
  const world = new World(t);
  const folder = world.folder();
  const ids = { me: await folder.line("id") };
  for (const name of ["Mary", "Ann", "Mary Ann", "Lee, Kim"])
    await folder.run(["contact", "add", name, (ids[name] = await world.folder().line("id"))]);
  const terminal = new Terminal(folder, []);
  await terminal.shows(/Others reach you/);
  const refuses = async (line, cause) => {
    await terminal.say(line);
    await terminal.shows(cause);
    await terminal.press("C-u");
  };
  const gives = async (line, group, names) => {
    await terminal.say(line);
    const wanted = `${["me", ...names].map((name) => ids[name]).sort()}`;
    const shown = async () => (await folder.run(["--json", "topic", "show", `chat.group.${group}`], { code: null })).json[0];
    await until(`${names} after ${line}`, async () => `${(await shown())?.descriptor?.metadata.readers.peers.sort()}` === wanted);
  };

  await refuses("/group crew Mary Ann", /different people/);
  await refuses("/group Mary Ann", /Mary Ann is a person/);
  await refuses("/group crew Ann mary", /"mary" is not a peer id/);
  await gives('/group crew "Mary Ann" Lee, Kim', "crew", ["Mary Ann", "Lee, Kim"]);
  await gives(`/group ids  ${ids.Mary}  ${ids.Ann}, "Lee, Kim"`, "ids", ["Mary", "Ann", "Lee, Kim"]);
  await gives("/group pair Mary, Ann", "pair", ["Mary", "Ann"]);
  await gives("/add Mary Ann", "pair", ["Mary", "Ann", "Mary Ann"]);
  await gives('/remove "Mary Ann"', "pair", ["Mary", "Ann"]);
  await refuses("/remove Ann Mary", /one person at a time/);
  await refuses(`/group big ${"Ann ".repeat(64)}`, /at most 63 people/);
  await gives(`/group big ${"Ann ".repeat(63)}`, "big", ["Ann"]);
});

test("a name that is both an identity's and a contact's is refused", async (t) => {
  const world = new World(t);
  const folder = Object.assign(world.folder(), { args: ["--offline"] });
  const other = await world.folder().line("id");
  await folder.run(["id", "new", "sam"]);
  await folder.run(["contact", "add", "sam", other], { code: 1 });
  await folder.run(["contact", "add", "kim", other]);
  await folder.run(["id", "new", "kim"], { code: 1 });

  writeFileSync(join(folder.path, "contacts", "sam.peer"), `${other}\n`);
  assert.match((await folder.run(["topic", "create", "t", "--allow", "sam"], { code: 2 })).stderr, /both an identity and/);
  assert.deepEqual((await folder.json("contact", "list")).map(({ id }) => id), [other, other]);
  await folder.run(["contact", "remove", "sam"]);
  await folder.run(["topic", "create", "t", "--allow", "sam"]);
});
