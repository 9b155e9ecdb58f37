// What the table of commands yields: help, examples that run, the manual page and completions.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ALDER, SOURCE, World } from "../support/alder.mjs";
import { shell } from "./shell.mjs";

const print = (/** @type {string[]} */ ...args) => spawnSync(ALDER, args, { encoding: "utf8" }).stdout;
const section = (/** @type {string} */ help, /** @type {string} */ heading) =>
  help.split("\n\n").find((part) => part.startsWith(`${heading}:\n`)) ?? "";
const COMMANDS = [...section(print("--help"), "Commands").matchAll(/^ {2}([a-z-]+(?: [a-z]+)?)/gm)].map(([, name]) => name);
const exampleOf = (/** @type {string} */ name) => section(print("help", ...name.split(" ")), "Example").slice("Example:\n".length);
const needing = (/** @type {string} */ program) => ({ skip: Boolean(spawnSync(program, ["--version"]).error) && `${program} is not installed` });

test("every command has help that fits a terminal, and is in the manual page and the reference", async (t) => {
  const folder = new World(t).folder();
  const manual = (await folder.run(["manual"])).stdout.replaceAll("\\&", "").replaceAll("\\-", "-");
  const reference = readFileSync(join(SOURCE, "docs/cli.md"), "utf8");
  assert.ok(COMMANDS.length >= 40);
  for (const name of COMMANDS) {
    const help = await folder.run([...name.split(" "), "--help"]);
    assert.ok(help.stdout.startsWith(`Usage: alder ${name} `), name);
    assert.match(exampleOf(name), new RegExp(`alder .*${name}`));
    for (const line of help.lines) assert.ok(line.length <= 80, `${name}: ${line}`);
    assert.ok(manual.includes(`.SS alder ${name} `), name);
    assert.ok(reference.includes(`\`${name}`), `docs/cli.md lacks ${name}`);
    for (const [option] of section(help.stdout, "Options").matchAll(/(?<=^ {2})--[a-z-]+/gm)) assert.ok(manual.includes(option), option);
  }
  assert.ok(!existsSync(folder.path), "help makes no data folder");
});

test("the examples in the help run", async (t) => {
  const world = new World(t);
  const keeper = await world.node("--keep", "10M");
  const folder = world.folder();
  await shell(folder, section(print("--help"), "Example").replace("Example:", ""));
  await folder.run(["sync", "news", "--peer", keeper.address]);
  // These run until they are stopped, or need a terminal or minutes; their own tests start them.
  const endless = ["node", "reply", "chat", "sim"];
  const handler = keeper.start(["reply", "shout", "--exec", "tr a-z A-Z"]);
  await handler.waitForNote(/handling/);
  const last = ["peers forget", "topic leave"];
  for (const name of [...COMMANDS.filter((each) => ![...endless, ...last].includes(each)), ...last]) {
    await shell(folder, `rm -rf laptop\n${exampleOf(name).replaceAll("127.0.0.1:4817", keeper.address)}`);
  }
});

test("wrong usage exits 2, says why on stderr, and points at the help", async (t) => {
  const folder = new World(t).folder();
  const wrong = await folder.run(["log", "news", "--tial", "3"], { code: 2 });
  assert.equal(wrong.stderr, "alder: unknown option '--tial'; did you mean '--tail'?\nSee 'alder log --help'.\n");
  assert.equal(wrong.stdout, "");
  assert.match((await folder.run(["\x1b[2J"], { code: 2 })).stderr, /unknown command '\\x1b\[2J'/);
  assert.match((await folder.run(["topic", "--help"])).stdout, /topic create NAME/);
  assert.match(await folder.line("--version"), /^alder \d+\.\d+\.\d+$/);
});

test("groff takes the manual page without a warning", needing("groff"), async (t) => {
  const page = await shell(new World(t).folder(), "alder manual | groff -man -ww -Tascii -P-cbou");
  assert.equal(page.stderr, "");
  assert.match(page.stdout, /alder pub news 'hello, world'/);
});

test("bash completes commands, options and choices", async (t) => {
  const folder = new World(t).folder();
  const complete = async (/** @type {string} */ words) => {
    const script = `source <(alder completions bash); COMP_WORDS=(alder ${words}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1))
      _alder alder; echo "\${COMPREPLY[@]}"`;
    return (await shell(folder, script)).lines[0];
  };
  assert.equal(await complete("top"), "topic");
  assert.equal(await complete("-d log topic l"), "list leave");
  assert.equal(await complete("log news --ta"), "--tail");
  assert.equal(await complete("topic create x --linking ''"), "last-seen custom");
  assert.equal(await complete("topic create x --linking = c"), "custom");
});

test("fish completes", needing("fish"), async (t) => {
  const world = new World(t);
  const script = `fish -c 'alder completions fish | source; complete -C "alder topic cr"'`;
  assert.match((await shell(world.folder(), script, { env: { HOME: world.path } })).stdout, /^create\tmake a topic/);
});

test("zsh completes", needing("zsh"), async (t) => {
  const script = `zsh -fc 'compdef() { :; }; _describe() { print -l \${(P)2}; }; source <(alder completions zsh)
    words=(alder topic cr); CURRENT=3; _alder'`;
  assert.match((await shell(new World(t).folder(), script)).stdout, /^create:make a topic/);
});
