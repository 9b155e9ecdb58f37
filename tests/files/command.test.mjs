// pub --file and fetch, on one folder.
import assert from "node:assert/strict";
import { chmodSync, existsSync, lstatSync, readFileSync, readdirSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { onTerminal, shell } from "../cli/shell.mjs";
import { SANITIZED, offlineFolder, until } from "../support/alder.mjs";
import { DiskFaults, MIB, onSmallDisk } from "../support/disk.mjs";
import { LEAF, assertSame, sample, shelved, shelvedBytes } from "./samples.mjs";

const TOPIC = "@open/files";
const fails = async (folder, args, code, cause, options = {}) => assert.match((await folder.run(args, { code, ...options })).stderr, cause);

test("a file of any size comes back as it was, whole or in part", async (t) => {
  const folder = offlineFolder(t);
  const hidden = await folder.line("topic", "create", "hidden", "--private");
  for (const [topic, size] of [[TOPIC, 0], [TOPIC, LEAF], [hidden, 0], [hidden, 1], [hidden, LEAF + 1]]) {
    const { path, bytes } = sample(folder.world, size);
    assertSame((await folder.run(["fetch", await folder.line("pub", topic, "--file", path)])).bytes, bytes);
  }
  const { path, bytes } = sample(folder.world, 3 * LEAF + 5, "Holiday.JPG");
  const cid = await folder.line("pub", hidden, "look", "--file", path, "--subject", "a/b", "--header", "k=v");
  const file = { name: "Holiday.JPG", size: bytes.length, type: "image/jpeg" };
  const event = (await folder.log(hidden)).at(-1);
  assert.deepEqual([event.cid, event.text, event.subject, event.headers, event.file], [cid, "look", "a/b", { k: "v" }, file]);

  const ranges = { "0-0": [0, 1], [`${LEAF - 1}-${LEAF}`]: [LEAF - 1, LEAF + 1], "128K-": [2 * LEAF], "196612-1G": [3 * LEAF + 4] };
  for (const [range, ends] of Object.entries(ranges)) assertSame((await folder.run(["fetch", cid, "--range", range])).bytes, bytes.subarray(...ends));
  for (const range of ["5-4", "5", "-5", "a-b", "", "196613-196613"]) await fails(folder, ["fetch", cid, `--range=${range}`], 2, /range/);

  const output = join(folder.world.path, "out");
  assert.deepEqual(await folder.json("fetch", cid, "-o", output), [{ cid, output, bytes: bytes.length, file }]);
  assertSame(readFileSync(output), bytes);
  await fails(folder, ["fetch", cid, "--as", (await folder.run(["id", "new", "other"])) && "other"], 3, /private/);
});

test("stdin can be the file, and is otherwise not read", async (t) => {
  const folder = offlineFolder(t);
  const { path, bytes } = sample(folder.world, 300_000);
  const piped = await folder.run(["pub", TOPIC, "--file", "-", "--name", "a.png"], { input: bytes });
  assertSame((await folder.run(["fetch", piped.lines[0]])).bytes, bytes);
  await folder.run(["pub", TOPIC, "--file", "-"], { input: "x" });
  await folder.start(["pub", TOPIC, "--file", path, "--type", "x/y"]).exited();
  assert.deepEqual((await folder.log(TOPIC)).map(({ text, file }) => [text, file.name, file.type]), [["", "a.png", "image/png"], ["", null, null], ["", "sample.bin", "x/y"]]);
  await shell(folder, `echo x > $'caf\\xe9.txt'; alder --offline pub ${TOPIC} --file caf?.txt`);
  assert.equal((await folder.log(TOPIC)).at(-1).file.name, "caf_.txt");
});

test("what cannot be published is refused with its cause, and leaves nothing", async (t) => {
  const folder = offlineFolder(t);
  const { path } = sample(folder.world, 100_000);
  const passing = await folder.line("topic", "create", "passing", "--ephemeral");
  const owned = await folder.line("topic", "create", "owned");
  await folder.run(["id", "new", "other"]);
  await fails(folder, ["pub", TOPIC, "--file", `${path}.none`], 1, /cannot read .*none: No such file/);
  await fails(folder, ["pub", TOPIC, "--file", folder.world.path], 2, /is a folder/);
  await fails(folder, ["pub", TOPIC, "--file", path, "--lines"], 2, /--lines/);
  await fails(folder, ["pub", TOPIC, "x", "--name", "a"], 2, /--file/);
  await fails(folder, ["pub", TOPIC, "--file", path, "--name", "n".repeat(256)], 3, /name is 256 bytes/);
  await fails(folder, ["pub", passing, "--file", path], 2, /ephemeral/);
  await fails(folder, ["pub", owned, "--file", path, "--as", "other"], 3, /may not|not allowed|publish/);
  await fails(folder, ["pub", `@${await folder.world.folder().line("id")}/far`, "--file", path], 1, /no other node was reached/);
  await fails(folder, ["pub", TOPIC, "--jsonl"], 2, /"file": cannot be published/, { input: '{"text":"","file":{"size":1}}\n' });
  await fails(folder, ["pub", TOPIC, "--file", path, "--topic-quota", "50K"], 3, /quota/);
  const stopped = folder.start(["pub", TOPIC, "--file", "-"]);
  stopped.child.stdin.write(Buffer.alloc(MIB));
  await until("a part on disk", () => shelvedBytes(folder) > LEAF);
  await stopped.stop();
  assert.deepEqual(shelved(folder), []);
});

test("a retry by --id gives the first CID, and other bytes are a conflict", async (t) => {
  const folder = offlineFolder(t);
  const hidden = await folder.line("topic", "create", "hidden", "--private");
  const args = ["pub", hidden, "--file", sample(folder.world, 100_000).path, "--id", "k"];
  assert.equal(await folder.line(...args), await folder.line(...args));
  sample(folder.world, 100_000);
  await fails(folder, args, 3, /id/);
  assert.equal(shelved(folder).length, 1);
});

test("fetch says why there is no file", async (t) => {
  const folder = offlineFolder(t);
  const cid = await folder.line("pub", TOPIC, "--file", sample(folder.world, 10).path);
  const unknown = await offlineFolder(t).line("pub", TOPIC, "elsewhere");
  await fails(folder, ["fetch", "bafy"], 2, /whole CID/);
  await fails(folder, ["fetch", await folder.line("pub", TOPIC, "text")], 1, /names no file/);
  await fails(folder, ["fetch", (await folder.log(TOPIC))[0].seal], 1, /not an event/);
  await fails(folder, ["fetch", unknown], 1, /does not hold/);
  await fails(folder, ["fetch", unknown, "--timeout", SANITIZED ? "3" : "0.1"], 4, /timed out/);
  await folder.run(["delete", TOPIC, cid]);
  await fails(folder, ["fetch", cid, "--timeout", "1h"], 1, /deleted/);
});

test("the output is written whole or not at all, and only where the user says", async (t) => {
  const folder = offlineFolder(t);
  const { world } = folder;
  const { path, bytes } = sample(world, 5 * LEAF);
  const cid = await folder.line("pub", TOPIC, "--file", path, "--name", "../../escaped");
  const [earlier, link] = [join(world.path, "earlier"), join(world.path, "link")];
  writeFileSync(earlier, "earlier");
  chmodSync(earlier, 0o640);
  symlinkSync(earlier, link);
  const faults = new DiskFaults(world);
  const before = readdirSync(world.path);
  for (const [fault, calls, first] of [["full", "write", 2], ["error", "sync", 0], ["kill", "write", 2], ["kill", "sync", 0]]) {
    faults.inject(fault, { calls, first, file: "[#a]*" });
    const { code, stderr } = await folder.run(["fetch", cid, "--output", link], { ...faults.options, code: null });
    assert.equal(code, fault === "kill" ? null : 1, `${fault} ${calls}: ${stderr}`);
    assert.equal(readFileSync(earlier, "utf8"), "earlier");
    if (fault !== "kill") assert.deepEqual(readdirSync(world.path), before);
  }
  await folder.run(["fetch", cid, "--output", link]);
  assertSame(readFileSync(earlier), bytes);
  assert.ok(lstatSync(link).isSymbolicLink());
  assert.equal(statSync(earlier).mode & 0o777, 0o640);

  rmSync(earlier);
  const dangling = join(world.path, "dangling");
  symlinkSync("link", dangling);
  faults.inject("full", { calls: "write", first: 2, file: "[#ae]*" });
  await fails(folder, ["fetch", cid, "--output", dangling], 1, /No space/, faults.options);
  assert.ok(!existsSync(earlier));
  await folder.run(["fetch", cid, "--output", dangling]);
  assertSame(readFileSync(earlier), bytes);

  await folder.run(["fetch", cid, "--output", join(world.path, "n".repeat(255))]);
  await fails(folder, ["fetch", cid, "--output", world.path], 1, /Is a directory/);
  await fails(folder, ["fetch", cid, "--output", join(world.path, "no/such")], 1, /No such file/);
  symlinkSync(join(folder.path, "tokens.json"), join(world.path, "inward"));
  for (const output of [join(folder.path, "alder.db"), join(folder.path, "alder.ini"), join(world.path, "inward")])
    await fails(folder, ["fetch", cid, "--output", output], 2, /in the data folder/);
  await fails(folder, ["fetch", cid, "--output", "/dev/full"], 1, /cannot write \/dev\/full/);
  await shell(folder, `mkfifo pipe; alder fetch ${cid} -o pipe & cmp pipe ${path}; wait $!; test -p pipe; alder fetch ${cid} | head -c 1`);
  assert.ok(!existsSync(join(world.path, "../escaped")));
});

test("neither a file nor its name can steer a terminal", async (t) => {
  const folder = offlineFolder(t);
  const text = `${"a".repeat(LEAF - 1)}é\x1b[2J\n`;
  const cid = (await folder.run(["pub", TOPIC, "--file", "-", "--name", "\x1b]0;x\x07\u202egnp.exe"], { input: text })).lines[0];
  assert.equal((await onTerminal(folder, `alder fetch ${cid}`)).stdout, `${"a".repeat(LEAF - 1)}é\\x1b[2J\r\n`);
  assert.match((await onTerminal(folder, `alder fetch ${cid} -o /dev/stderr`, { code: 2 })).stdout, /is a terminal/);
  for (const command of ["log", "tree"]) {
    const { stdout } = await onTerminal(folder, `alder ${command} ${TOPIC}`);
    assert.ok(stdout.includes(`[\\x1b]0;x\\x07\\u202egnp.exe, 64.0 KiB: alder fetch ${cid}]`), stdout);
  }
  const { stdout } = await folder.run(["sub", TOPIC, "--count", "1", "--exec", 'echo "$ALDER_FILE_SIZE ${#ALDER_FILE_TYPE}"']);
  assert.equal(stdout, `${Buffer.byteLength(text)} 0\n`);
});

test("a file that does not fit the disk is refused, and the topic goes on", async (t) => {
  const { world } = offlineFolder(t);
  const small = onSmallDisk(t, world, 24 * MIB);
  if (!small) return;
  small.args = ["--offline"];
  const { path, bytes } = sample(world, 25 * MIB);
  await fails(small, ["pub", TOPIC, "--file", path], 1, /disk is full|no room/);
  await fails(small, ["pub", TOPIC, "--file", "-"], 1, /disk is full|no room/, { input: bytes });
  assert.deepEqual(shelved(small), []);
  await small.run(["pub", TOPIC, "--file", "-"], { input: bytes.subarray(0, MIB) });
  assert.equal((await small.log(TOPIC)).length, 1);
});
